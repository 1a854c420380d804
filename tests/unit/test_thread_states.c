/* Orders and losses of scheduler records that a real kernel produces only now and then. */
#include "tests/unit/timeline.h"

#define STATES "SELECT state, start_ns, end_ns FROM thread_states WHERE tid = 7 ORDER BY start_ns"

static void switch_in(const struct timeline *timeline, int64_t time, enum coverage coverage)
{
	PUT(timeline, RECORD_SWITCH,
	    .context_switch = { .time = AT(time), .next = 7, .next_coverage = coverage });
}

static void switch_out(const struct timeline *timeline, int64_t time, enum thread_state state)
{
	PUT(timeline, RECORD_SWITCH,
	    .context_switch = { AT(time), 0, 7, COVERAGE_FULL, state, 0, COVERAGE_NONE });
}

static void wake(const struct timeline *timeline, int64_t time, enum thread_state from)
{
	PUT(timeline, RECORD_WAKE, .wake = { AT(time), 7, COVERAGE_FULL, from, 8, WAKE_TASK });
}

static void records_of_several_cpus_are_put_in_order(void **state)
{
	switch_in(*state, 50, COVERAGE_FULL);
	switch_out(*state, 60, STATE_DEAD);
	wake(*state, 40, STATE_BLOCKED);
	switch_in(*state, 20, COVERAGE_FULL);
	switch_out(*state, 30, STATE_BLOCKED);
	timeline_add_thread(*state, 10, 7, 7, ORIGIN_FORKED);
	PUT(*state, RECORD_WATERMARK, .watermark = { AT(45) });
	timeline_stop(*state, 100);
	assert_rows(
		*state, STATES,
		"runnable 10 20; running 20 30; blocked 30 40; runnable 40 50; running 50 60; ");
	assert_rows(*state, "SELECT start_ns, end_ns, unfinished FROM processes", "10 60 0; ");
}

static void a_wakeup_that_overtakes_the_sleep_leaves_no_sleep(void **state)
{
	timeline_add_thread(*state, 10, 7, 7, ORIGIN_LAUNCHED);
	wake(*state, 19, STATE_RUNNING);
	switch_out(*state, 20, STATE_SLEEPING);
	switch_in(*state, 30, COVERAGE_FULL);
	timeline_stop(*state, 40);
	assert_rows(*state, "SELECT state, wake_source FROM thread_states ORDER BY start_ns",
		    "running -; runnable task; running -; ");
}

static void a_long_wait_names_its_own_holder_and_a_short_one_the_last(void **state)
{
	const struct record_switch arrival = { .prev = 8,
					       .next = 7,
					       .next_coverage = COVERAGE_FULL };
	struct record_switch first = arrival;
	struct record_switch second = arrival;

	first.time = AT(20);
	second.time = AT(90);
	timeline_add_thread(*state, 10, 7, 7, ORIGIN_FORKED);
	timeline_add_thread(*state, 0, 8, 8, ORIGIN_BYSTANDER);
	timeline_add_thread(*state, 0, 9, 9, ORIGIN_BYSTANDER);
	PUT(*state, RECORD_SWITCH, .context_switch = first);
	switch_out(*state, 30, STATE_RUNNABLE);
	PUT(*state, RECORD_CPU_WAIT, .cpu_wait = { AT(90), 7, 3, 9, 1000 });
	PUT(*state, RECORD_SWITCH, .context_switch = second);
	timeline_stop(*state, 100);
	assert_rows(*state,
		    "SELECT cpu, b.tid, throttled_ns FROM thread_states s"
		    " JOIN threads b ON b.thread_id = behind_thread_id ORDER BY s.start_ns",
		    "0 8 -; 3 9 60; ");
}

static void a_stall_keeps_its_longest_report_and_is_cut_at_the_end(void **state)
{
	PUT(*state, RECORD_MEMORY_STALL, .memory_stall = { AT(10), 30, 7, STALL_LIMIT });
	PUT(*state, RECORD_MEMORY_STALL, .memory_stall = { AT(10), 20, 7, STALL_LIMIT });
	PUT(*state, RECORD_MEMORY_STALL, .memory_stall = { AT(90), 50, 7, STALL_OTHER });
	PUT(*state, RECORD_MEMORY_STALL, .memory_stall = { AT(150), 5, 7, STALL_OTHER });
	timeline_stop(*state, 100);
	assert_rows(*state, "SELECT kind, start_ns, end_ns FROM memory_stalls ORDER BY start_ns",
		    "cgroup-limit 10 40; other 90 100; ");
}

static void an_existing_thread_was_in_the_state_that_it_leaves(void **state)
{
	wake(*state, 10, STATE_STOPPED);
	timeline_add_thread(*state, 0, 7, 7, ORIGIN_EXISTING);
	PUT(*state, RECORD_STATE, .state = { AT(11), 7, COVERAGE_FULL, STATE_STOPPED, 0 });
	timeline_stop(*state, 20);
	assert_rows(*state, STATES, "stopped 0 10; runnable 10 20; ");
	assert_rows(*state, "SELECT unfinished FROM thread_states ORDER BY start_ns", "2; 1; ");
}

static void time_before_a_gap_is_unknown(void **state)
{
	timeline_add_thread(*state, 10, 7, 7, ORIGIN_LAUNCHED);
	switch_out(*state, 20, STATE_RUNNABLE);
	switch_in(*state, 90, COVERAGE_AFTER_GAP);
	timeline_stop(*state, 100);
	assert_rows(*state, STATES, "running 10 20; unknown 20 90; running 90 100; ");
}

static void a_contradiction_is_unknown_and_reported(void **state)
{
	timeline_add_thread(*state, 10, 7, 7, ORIGIN_LAUNCHED);
	switch_out(*state, 20, STATE_SLEEPING);
	switch_out(*state, 30, STATE_SLEEPING);
	timeline_stop(*state, 40);
	assert_rows(*state, STATES, "running 10 20; unknown 20 30; sleeping 30 40; ");
	assert_rows(*state, "SELECT code, count FROM diagnostics WHERE severity = 'warning'",
		    "state-contradiction 1; ");
}

static void damage_leaves_unknown_time_from_the_last_watermark(void **state)
{
	const struct timeline *const timeline = *state;

	timeline_add_thread(timeline, 10, 7, 7, ORIGIN_LAUNCHED);
	switch_out(timeline, 20, STATE_SLEEPING);
	PUT(timeline, RECORD_WATERMARK, .watermark = { AT(50) });
	assert_int_equal(timeline_writer_damage(timeline->writer, 2), 0);
	wake(timeline, 80, STATE_SLEEPING);
	timeline_stop(timeline, 100);
	assert_rows(timeline, STATES,
		    "running 10 20; sleeping 20 50; unknown 50 80; runnable 80 100; ");
}

static void a_thread_whose_last_switch_was_lost_ends_at_its_exit(void **state)
{
	timeline_add_thread(*state, 10, 7, 7, ORIGIN_LAUNCHED);
	PUT(*state, RECORD_EXIT, .exit = { AT(30), 7, 1, 3, COVERAGE_AFTER_GAP });
	timeline_stop(*state, 100);
	assert_rows(*state, STATES, "unknown 10 30; ");
	assert_rows(*state, "SELECT end_ns, unfinished, exit_status FROM processes", "30 0 3; ");
}

static void a_wakeup_of_an_untraced_task_is_ignored(void **state)
{
	PUT(*state, RECORD_WAKE,
	    .wake = { AT(5), 7, COVERAGE_NONE, STATE_SLEEPING, 0, WAKE_HARDIRQ });
	timeline_stop(*state, 10);
	assert_rows(*state, "SELECT count(*) FROM threads", "0; ");
}

static void open_calls_give_way_to_their_ends_in_either_order(void **state)
{
	const uint64_t open = SYSCALL_OPEN_AT_END | SYSCALL_NO_RESULT;

	timeline_add_thread(*state, 0, 7, 7, ORIGIN_LAUNCHED);
	PUT(*state, RECORD_SYSCALL, .syscall = { AT(10), 0, 7, "read", 0, open });
	PUT(*state, RECORD_SYSCALL, .syscall = { AT(10), 5, 7, "read", 1, 0 });
	PUT(*state, RECORD_SYSCALL, .syscall = { AT(20), 5, 7, "poll", 2, 0 });
	PUT(*state, RECORD_SYSCALL, .syscall = { AT(30), 0, 7, "futex", 0, open });
	PUT(*state, RECORD_SYSCALL, .syscall = { AT(20), 0, 7, "poll", 0, open });
	timeline_stop(*state, 100);
	assert_rows(*state, "SELECT name, end_ns, ret, unfinished FROM syscalls ORDER BY start_ns",
		    "read 15 1 0; poll 25 2 0; futex 100 - 1; ");
}

static void calls_that_share_a_start_are_all_kept(void **state)
{
	for (int i = 0; i < 6; i++)
		PUT(*state, RECORD_SYSCALL, .syscall = { AT(i % 2), 0, 7, "getpid", i, 0 });
	timeline_stop(*state, 10);
	assert_rows(*state, "SELECT ret FROM syscalls ORDER BY ret", "0; 1; 2; 3; 4; 5; ");
}

static void names_become_valid_text(void **state)
{
	timeline_add_thread(*state, 0, 7, 7, ORIGIN_LAUNCHED);
	PUT(*state, RECORD_RENAME, .rename = { AT(6), 7, "caf\xc3\xa9 \xff\xc3" });
	PUT(*state, RECORD_RENAME, .rename = { AT(5), 7, "earlier" });
	timeline_stop(*state, 10);
	assert_rows(*state, "SELECT comm FROM processes", "caf\xc3\xa9 \\xff\\xc3; ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TIMELINE_TEST(records_of_several_cpus_are_put_in_order),
		TIMELINE_TEST(a_wakeup_that_overtakes_the_sleep_leaves_no_sleep),
		TIMELINE_TEST(a_long_wait_names_its_own_holder_and_a_short_one_the_last),
		TIMELINE_TEST(a_stall_keeps_its_longest_report_and_is_cut_at_the_end),
		TIMELINE_TEST(an_existing_thread_was_in_the_state_that_it_leaves),
		TIMELINE_TEST(time_before_a_gap_is_unknown),
		TIMELINE_TEST(a_contradiction_is_unknown_and_reported),
		TIMELINE_TEST(damage_leaves_unknown_time_from_the_last_watermark),
		TIMELINE_TEST(a_thread_whose_last_switch_was_lost_ends_at_its_exit),
		TIMELINE_TEST(a_wakeup_of_an_untraced_task_is_ignored),
		TIMELINE_TEST(open_calls_give_way_to_their_ends_in_either_order),
		TIMELINE_TEST(calls_that_share_a_start_are_all_kept),
		TIMELINE_TEST(names_become_valid_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
