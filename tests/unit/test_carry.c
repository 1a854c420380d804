/* What a flight recorder carries from expired records into a window. */
#include <string.h>

#include "correlate/carry.h"
#include "correlate/carry_rules.h"
#include "correlate/record_layout.h"
#include "tests/unit/unit.h"

#define SECOND 1000000000ULL
#define ORIGIN (1000 * SECOND)

static struct carry *carry;

static void put(struct record record)
{
	assert_int_equal(carry_put(carry, &record), 0);
}

static int put_in(void *other, const struct record *record)
{
	return carry_put(other, record);
}

static int count_record(void *count, const struct record *record)
{
	*(size_t *)count += record->kind != RECORD_SEAL;
	return 0;
}

static size_t count_of(enum record_kind kind)
{
	size_t count = 0;

	assert_int_equal(carry_each(carry, kind, &(struct record_sink){ count_record, &count }), 0);
	return count;
}

static size_t count_all(void)
{
	size_t count = 0;

	assert_int_equal(carry_save(carry, &(struct record_sink){ count_record, &count }), 0);
	return count;
}

/* As each expiry does, this goes by way of a saved head. */
static void pass_second(uint64_t second)
{
	struct carry *const next = carry_new();

	put((struct record){ RECORD_SEAL, .seal = { ORIGIN + second * SECOND } });
	assert_int_equal(carry_save(carry, &(struct record_sink){ put_in, next }), 0);
	carry_free(carry);
	carry = next;
}

static struct record birth(uint64_t thread, uint64_t time)
{
	return (struct record){ RECORD_THREAD,
				.thread = { ORIGIN + time, thread, 1, ORIGIN_FORKED, .pid = 1,
					    .own_tid = thread, .comm = "born" } };
}

static struct record leaving(uint64_t thread, uint64_t time, enum thread_state state)
{
	return (struct record){ RECORD_SWITCH, .context_switch = { ORIGIN + time, .prev = thread,
								   .prev_coverage = COVERAGE_FULL,
								   .prev_state = state } };
}

static struct record push(uint64_t own_tid, uint64_t depth, uint64_t time, const char *name)
{
	return (struct record){ RECORD_NVTX_PUSH,
				.nvtx_push = { ORIGIN + time, 1, own_tid, depth, NULL, name } };
}

static int set_up(void **state)
{
	(void)state;
	carry = carry_new();
	put((struct record){ RECORD_START, .start.time = ORIGIN });
	put(birth(1, 1));
	put((struct record){ RECORD_GPU_CLIENT, .gpu_client = { ORIGIN + 1, 1, 1, "job" } });
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	carry_free(carry);
	return 0;
}

static void every_kind_has_a_rule_and_a_timed_one_is_cut_by_its_time(void **state)
{
	(void)state;
	for (enum record_kind kind = RECORD_START; kind < RECORD_KIND_LIMIT; kind++) {
		const struct carry_rule *const rule =
			carry_rule_of(&(struct record){ .kind = kind });

		if (rule->role == CARRY_UNLISTED)
			fail_msg("record kind %d needs a row in carry_rules.c", kind);
		assert_int_equal(rule->time != 0, record_layouts[kind][0].type == FIELD_TIME);
	}
}

static void what_has_ended_leaves_nothing_behind(void **state)
{
	const size_t before = count_all();

	(void)state;
	for (uint64_t second = 1; second <= 60; second++) {
		for (uint64_t key = 100 * second; second <= 40 && key < 100 * second + 50; key++) {
			const uint64_t time = second * SECOND - 2;

			put(birth(key, time));
			put((struct record){ RECORD_LABEL, .label = { key, "label" } });
			put((struct record){ RECORD_FILE, .file = { ~key, "path" } });
			put(push(key, 0, time, "never popped"));
			put((struct record){ RECORD_GPU_CLIENT,
					     .gpu_client = { time, key, 7, "" } });
			put((struct record){ RECORD_GPU_CONTEXT, .gpu_context = { key, 1, 0 } });
			put((struct record){ RECORD_GPU_CLIENT_END,
					     .gpu_client_end = { time, key, 1 } });
			put((struct record){ RECORD_EXIT, .exit = { ORIGIN + time, key,
								    .coverage = COVERAGE_FULL } });
			/* Half lose their last switch. */
			if (key % 2)
				put(leaving(key, time + 1, STATE_DEAD));
		}
		pass_second(second);
	}
	assert_int_equal(count_all(), before);
}

static void a_birth_that_is_heard_of_after_the_death_revives_nobody(void **state)
{
	(void)state;
	pass_second(1);
	put(leaving(2, SECOND + 20, STATE_DEAD));
	put((struct record){ RECORD_SEAL, .seal = { ORIGIN + SECOND * 3 / 2 } });
	put(birth(2, SECOND + 10));
	pass_second(2);
	assert_null(carry_find(carry, RECORD_THREAD, 2));
}

static void the_latest_name_and_state_hold_in_any_order(void **state)
{
	(void)state;
	put((struct record){ RECORD_RENAME, .rename = { ORIGIN + 30, 1, "latest" } });
	put((struct record){ RECORD_EXEC, .exec = { ORIGIN + 20, 1, 9, 9, "exec" } });
	put((struct record){ RECORD_RENAME, .rename = { ORIGIN + 10, 1, "early" } });
	put((struct record){ RECORD_WAKE, .wake = { ORIGIN + 60, 1, .coverage = COVERAGE_FULL } });
	put(leaving(1, 50, STATE_BLOCKED));
	put(leaving(1, 40, STATE_RUNNABLE));
	pass_second(1);

	const struct carried_thread now =
		carry_thread(carry, &carry_find(carry, RECORD_THREAD, 1)->thread);

	assert_string_equal(now.identity.comm, "latest");
	assert_int_equal(now.identity.tid, 9);
	assert_int_equal(now.state.state, STATE_RUNNABLE);
	assert_int_equal(now.state.time, ORIGIN + 60);
}

static void a_stack_and_its_frames_last_as_long_as_their_wait(void **state)
{
	static const struct key_list frames = { 2, { 11, 12 } };
	const struct record wait = { RECORD_WAIT_STACK,
				     .wait_stack = { ORIGIN + 5, 0, 1, 10, "read", true } };
	size_t sent = 0;

	(void)state;
	for (uint64_t frame = 11; frame <= 13; frame++)
		put((struct record){ RECORD_FRAME, .frame = { frame, .function = "f" } });
	put((struct record){ RECORD_STACK, .stack = { 10, &frames } });
	put(wait);
	for (uint64_t second = 1; second <= 30; second++)
		pass_second(second);
	assert_int_equal(count_all(), 3 + 4);
	for (int i = 0; i < 2; i++)
		assert_int_equal(carry_send_defined(carry, &wait,
						    &(struct record_sink){ count_record, &sent }),
				 0);
	assert_int_equal(sent, 3 + 2);
}

static void a_pop_also_ends_the_ranges_inside_it(void **state)
{
	(void)state;
	for (uint64_t depth = 0; depth < 4; depth++)
		put(push(1, depth, 10 + depth, "range"));
	put((struct record){ RECORD_NVTX_POP, .nvtx_pop = { ORIGIN + 20, 1, 1, .depth = 1 } });
	assert_int_equal(count_of(RECORD_NVTX_PUSH), 1);
}

static void ranges_that_never_close_are_capped_and_that_is_said(void **state)
{
	static char name[16000];

	(void)state;
	memset(name, 'n', sizeof(name) - 1);
	for (uint64_t depth = 0; depth < 5000; depth++)
		put(push(1, depth, 10 + depth, name));
	assert_int_equal(carry_settle(carry), 0);
	assert_in_range(count_of(RECORD_NVTX_PUSH), 3000, (64 << 20) / sizeof(name));
	assert_int_equal(count_of(RECORD_DIAGNOSTIC), 1);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_kind_has_a_rule_and_a_timed_one_is_cut_by_its_time),
		TEST(what_has_ended_leaves_nothing_behind),
		TEST(a_birth_that_is_heard_of_after_the_death_revives_nobody),
		TEST(the_latest_name_and_state_hold_in_any_order),
		TEST(a_stack_and_its_frames_last_as_long_as_their_wait),
		TEST(a_pop_also_ends_the_ranges_inside_it),
		TEST(ranges_that_never_close_are_capped_and_that_is_said),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
