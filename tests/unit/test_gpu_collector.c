/* The collector's contract: who is admitted, what is held back, and how a recording ends. */
#include <errno.h>
#include <poll.h>

#include "tests/unit/gpu_job.h"

static void job_clock(struct protocol_memory *job, uint64_t gpu_time)
{
	const struct protocol_clock clock = { clock_now(), clock_now() + 1000000, gpu_time, 0 };

	job_write(protocol_ring(job, PROTOCOL_RING_ACTIVITY), PROTOCOL_CLOCK, &clock, sizeof(clock),
		  "");
}

static void job_call(struct protocol_memory *job, const char *name)
{
	const struct protocol_call call = { .start = 1, .end = 2 };

	job_write(protocol_ring(job, PROTOCOL_RING_ACTIVITY), PROTOCOL_CALL, &call, sizeof(call),
		  name);
}

static void job_notice(struct protocol_memory *job, enum protocol_problem problem)
{
	const struct protocol_notice notice = { clock_now(), problem, 0 };

	job_write(protocol_ring(job, PROTOCOL_RING_NOTICES), PROTOCOL_NOTICE, &notice,
		  sizeof(notice), "two\nlines");
}

static bool becomes_readable(int timeout_ms)
{
	struct pollfd wait = { gpu_collector_fd(collector), POLLIN, 0 };

	return poll(&wait, 1, timeout_ms) == 1;
}

static void a_job_that_is_gone_before_the_first_poll_loses_nothing(void **state)
{
	struct protocol_memory *const job = job_start();

	(void)state;
	job_kernel(job, "k");
	job_exit(job);
	assert_poll_gives("client(1) op(k) end ");
}

static void polls_are_asked_for_only_while_there_is_a_job(void **state)
{
	struct protocol_memory *job;

	(void)state;
	assert_false(becomes_readable(0));
	job = job_start();
	assert_true(becomes_readable(0));
	assert_poll_gives("client(1) ");
	assert_true(becomes_readable(10000));
	job_exit(job);
	assert_poll_gives("end ");
	assert_false(becomes_readable(30));
}

static void a_hello_may_come_late_and_silent_callers_are_in_nobodys_way(void **state)
{
	struct protocol_hello hello;
	int callers[100];
	const size_t count = sizeof(callers) / sizeof(callers[0]);

	(void)state;
	for (size_t i = 0; i < count; i++)
		callers[i] = job_connect(&hello);
	assert_poll_gives("");
	job_exit(job_greet(callers[count - 1], &hello));
	assert_poll_gives("client(1) end ");
	for (size_t i = 0; i + 1 < count; i++)
		close(callers[i]);
	assert_poll_gives("");
}

static void assert_sent_away(int connection, struct protocol_hello *hello, const char *expected)
{
	struct protocol_memory *const job = job_greet(connection, hello);

	job_kernel(job, "k");
	assert_poll_gives(expected);
	assert_int_equal(job->orders, PROTOCOL_ORDER_QUIET);
	job_exit(job);
}

static void a_wrong_token_leaves_no_trace(void **state)
{
	struct protocol_hello hello;
	const int connection = job_connect(&hello);

	(void)state;
	hello.token[PROTOCOL_TOKEN_LENGTH - 1] ^= 1;
	assert_sent_away(connection, &hello, "");
}

static void another_version_is_named(void **state)
{
	struct protocol_hello hello;
	const int connection = job_connect(&hello);

	(void)state;
	hello.version++;
	assert_sent_away(connection, &hello, "client(1) injection-mismatch(1,0) end ");
}

static void only_cuptis_suffix_is_taken_off_a_call(void **state)
{
	struct protocol_memory *const job = job_start();

	(void)state;
	job_call(job, "cudaMemcpy_ptds_v7000");
	job_call(job, "__cudaLaunchKernel_v13000");
	job_call(job, "cuMemAlloc_v2");
	job_call(job, "");
	assert_poll_gives("client(1) call(cudaMemcpy_ptds) call(__cudaLaunchKernel) "
			  "call(cuMemAlloc_v2) call([unknown]) ");
	job_exit(job);
}

static void begin_sends_what_still_matters(void **state)
{
	const struct protocol_device device = { 0 };
	struct protocol_memory *const job = job_start();

	(void)state;
	job_notice(job, PROTOCOL_CUPTI_UNTESTED);
	job_clock(job, 1);
	job_write(protocol_ring(job, PROTOCOL_RING_ACTIVITY), PROTOCOL_DEVICE, &device,
		  sizeof(device), "gpu");
	job_kernel(job, "early");
	job_clock(job, 2);
	job_range(job, 7, 0, "outer");
	job_range(job, 8, 0, "pop lost");
	job_range(job, 7, 1, "closed");
	job_range(job, 8, 1, "pop lost too");
	job_range(job, 7, 1, NULL);
	job_range(job, 8, 0, "other");
	job_range(job, 7, 1, "inner");
	job->cupti_dropped = 5;
	assert_poll_gives("");
	assert_int_equal(record_count, 0);

	assert_int_equal(gpu_collector_begin(collector), 0);
	job_kernel(job, "late");
	job->cupti_dropped = 7;
	job_exit(job);
	assert_poll_gives("client(1) cupti-untested(1,0) device(gpu) push(outer) push(other) "
			  "push(inner) clock(2) op(late) cupti-lost(1,2) end ");
}

static void a_job_that_ends_before_begin_leaves_only_its_diagnostics(void **state)
{
	struct protocol_memory *const job = job_start();

	(void)state;
	job_notice(job, PROTOCOL_CUPTI_MISSING);
	job_range(job, 7, 0, "open");
	job_exit(job);
	assert_poll_gives("");
	assert_int_equal(gpu_collector_begin(collector), 0);
	assert_poll_gives("cupti-missing(0,0) ");
}

static void open_ranges_beyond_the_backlog_are_counted(void **state)
{
	struct protocol_memory *const job = job_start();

	(void)state;
	for (uint16_t depth = 0; depth < 1030; depth++)
		job_range(job, 7, depth, "r");
	job_range(job, 7, 1029, NULL);
	assert_poll_gives("");
	assert_int_equal(gpu_collector_begin(collector), 0);
	assert_non_null(strstr(transcript, "nvtx-lost(1,5)"));
	job_exit(job);
}

static void a_poll_is_bounded_and_a_busy_job_starves_nobody(void **state)
{
	enum {
		KERNELS = 2000
	};
	static char long_name[8000];
	struct protocol_memory *const busy = job_start();
	struct protocol_memory *const calm = job_start();

	(void)state;
	memset(long_name, 'k', sizeof(long_name) - 1);
	for (int i = 0; i < KERNELS; i++)
		job_kernel(busy, long_name);
	job_range(busy, 7, 0, "same job");
	job_range(calm, 8, 0, "other job");
	for (int i = 0; i < 3; i++)
		assert_int_equal(gpu_collector_poll(collector), 0);
	assert_in_range(record_count, 1, KERNELS / 2);
	assert_non_null(strstr(transcript, "push(same job)"));
	assert_non_null(strstr(transcript, "push(other job)"));

	assert_int_equal(gpu_collector_finish(collector), 0);
	/* The missing library, two ranges, and each client's start and end. */
	assert_int_equal(record_count, KERNELS + 1 + 2 + 4);
	job_exit(busy);
	job_exit(calm);
}

static void finish_gives_up_on_a_job_that_does_not_flush(void **state)
{
	struct protocol_memory *const job = job_start();

	(void)state;
	job->cupti_holds_records = 1;
	job->cursors[PROTOCOL_RING_ACTIVITY].dropped = 3;
	job->cursors[PROTOCOL_RING_COMMON].dropped = 10;
	job->cursors[PROTOCOL_RINGS - 1].dropped = 20;
	assert_int_equal(gpu_collector_finish(collector), 0);
	assert_string_equal(transcript,
			    "client(1) cuda-lost(1,3) nvtx-lost(1,30) cupti-timeout(1,0) cut ");
	assert_int_equal(job->orders, PROTOCOL_ORDER_FINISH | PROTOCOL_ORDER_QUIET);
	job_exit(job);
}

static void the_sinks_error_is_returned(void **state)
{
	struct protocol_memory *const job = job_start();

	(void)state;
	assert_poll_gives("client(1) ");
	job_kernel(job, "first");
	job_kernel(job, "second");
	sink_error = -ENOSPC;
	assert_int_equal(gpu_collector_poll(collector), -ENOSPC);
	assert_string_equal(transcript, "op(first) ");
	job_exit(job);
}

static bool is_traced;
static int questions;

static bool wakes(void *context, pid_t pid)
{
	(void)context;
	questions += pid == getpid();
	return is_traced;
}

static struct protocol_memory *job_offer(void)
{
	struct protocol_hello hello;
	const int connection = job_connect(&hello);

	memset(hello.token, 0, sizeof(hello.token));
	return job_greet(connection, &hello);
}

static void assert_answer(struct protocol_memory *job, uint32_t welcome, uint32_t orders)
{
	assert_int_equal(job->welcome, welcome);
	assert_int_equal(job->orders, orders);
	job_exit(job);
}

static void a_dormant_job_is_woken_only_if_traced_and_never_at_the_end(void **state)
{
	const struct gpu_options options = { .stacks = true,
					     .launches_nothing = true,
					     .wakes = wakes };
	const struct record_sink sink = { take_record, NULL };
	struct protocol_memory *job = job_offer();

	(void)state;
	assert_poll_gives("");
	assert_answer(job, 0, PROTOCOL_ORDER_QUIET);

	gpu_collector_close(collector);
	assert_int_equal(gpu_collector_open(&sink, &options, geteuid(), &collector), 0);
	assert_int_equal(gpu_collector_export(collector) || gpu_collector_begin(collector), 0);
	job = job_offer();
	assert_poll_gives("");
	assert_answer(job, 0, PROTOCOL_ORDER_QUIET);

	is_traced = true;
	job = job_offer();
	assert_poll_gives("client(1) ");
	assert_answer(job, PROTOCOL_WELCOME | PROTOCOL_WANT_STACKS, 0);

	job = job_offer();
	assert_int_equal(gpu_collector_finish(collector), 0);
	assert_answer(job, 0, PROTOCOL_ORDER_QUIET);
	assert_int_equal(questions, 2);
}

#define BEFORE_BEGIN(test) cmocka_unit_test_setup_teardown(test, open_collector, close_collector)
#define AFTER_BEGIN(test)  cmocka_unit_test_setup_teardown(test, begin_collector, close_collector)

int main(void)
{
	const struct CMUnitTest tests[] = {
		AFTER_BEGIN(a_job_that_is_gone_before_the_first_poll_loses_nothing),
		AFTER_BEGIN(polls_are_asked_for_only_while_there_is_a_job),
		AFTER_BEGIN(a_hello_may_come_late_and_silent_callers_are_in_nobodys_way),
		AFTER_BEGIN(a_wrong_token_leaves_no_trace),
		AFTER_BEGIN(another_version_is_named),
		AFTER_BEGIN(only_cuptis_suffix_is_taken_off_a_call),
		BEFORE_BEGIN(begin_sends_what_still_matters),
		BEFORE_BEGIN(a_job_that_ends_before_begin_leaves_only_its_diagnostics),
		BEFORE_BEGIN(open_ranges_beyond_the_backlog_are_counted),
		AFTER_BEGIN(a_poll_is_bounded_and_a_busy_job_starves_nobody),
		AFTER_BEGIN(finish_gives_up_on_a_job_that_does_not_flush),
		AFTER_BEGIN(the_sinks_error_is_returned),
		AFTER_BEGIN(a_dormant_job_is_woken_only_if_traced_and_never_at_the_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
