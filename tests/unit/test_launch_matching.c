/* GPU records on their way into the timeline: clocks, launches, devices and NVTX ranges. */
#include "tests/unit/timeline.h"

#define MS         1000000LL
#define SECOND     (1000 * MS)
#define GPU_ORIGIN 1700000000000000000
#define GPU(ns)    ((uint64_t)(GPU_ORIGIN + (ns)))

#define WARNINGS "SELECT code, count FROM diagnostics WHERE severity = 'warning' ORDER BY code"

/* Client N is process N, whose main thread is N. */
static void connect_client(const struct timeline *timeline, uint64_t client)
{
	timeline_add_thread(timeline, 0, client, client, ORIGIN_LAUNCHED);
	PUT(timeline, RECORD_GPU_CLIENT, .gpu_client = { AT(1), client, client, "job" });
}

static void read_clock(const struct timeline *timeline, uint64_t client, int64_t time,
		       int64_t offset)
{
	PUT(timeline, RECORD_GPU_CLOCK,
	    .gpu_clock = { AT(time - 50), AT(time + 50), client, GPU(time + offset), 0 });
}

static void call(const struct timeline *timeline, uint64_t client, int64_t start, uint64_t id,
		 enum cuda_api api)
{
	PUT(timeline, RECORD_CUDA_CALL,
	    .cuda_call = { GPU(start), GPU(start + 10), client, client, id, api, "launch", 0 });
}

static void kernel(const struct timeline *timeline, uint64_t client, int64_t start, int64_t end,
		   uint64_t id)
{
	PUT(timeline, RECORD_GPU_OP,
	    .gpu_op = { .start = GPU(start),
			.end = GPU(end),
			.client = client,
			.correlation = id,
			.name = "_Z5saxpyIfEvPT_" });
}

static void stop(const struct timeline *timeline, uint64_t clients, int64_t end)
{
	for (uint64_t client = 1; client <= clients; client++)
		PUT(timeline, RECORD_GPU_CLIENT_END, .gpu_client_end = { AT(end), client, 1 });
	timeline_stop(timeline, end);
}

static void drift_is_interpolated(void **state)
{
	connect_client(*state, 1);
	read_clock(*state, 1, 0, 0);
	read_clock(*state, 1, SECOND, 100000);
	kernel(*state, 1, 250 * MS + 25000, 500 * MS + 50000, 0);
	stop(*state, 1, SECOND);
	assert_rows(*state, "SELECT start_ns, end_ns, name FROM gpu_ops",
		    "250000000 500000000 void saxpy<float>(float*); ");
	assert_rows(*state, "SELECT bracket_error_ns FROM gpus", "100; ");
}

static void an_interrupted_reading_is_not_used(void **state)
{
	connect_client(*state, 1);
	read_clock(*state, 1, 0, 0);
	PUT(*state, RECORD_GPU_CLOCK,
	    .gpu_clock = { AT(100 * MS), AT(110 * MS), 1, GPU(100 * MS), 0 });
	kernel(*state, 1, 50 * MS, 60 * MS, 0);
	stop(*state, 1, SECOND);
	assert_rows(*state, "SELECT start_ns, end_ns FROM gpu_ops", "50000000 60000000; ");
}

static void check_step(const struct timeline *timeline, int64_t step)
{
	connect_client(timeline, 1);
	read_clock(timeline, 1, 0, 0);
	read_clock(timeline, 1, 100 * MS, 0);
	read_clock(timeline, 1, 200 * MS, step);
	kernel(timeline, 1, 110 * MS, 120 * MS, 0);
	kernel(timeline, 1, 130 * MS, 170 * MS + step, 0);
	kernel(timeline, 1, 180 * MS + step, 190 * MS + step, 0);
	stop(timeline, 1, SECOND);
	assert_rows(timeline, "SELECT start_ns / 1000000, end_ns / 1000000 FROM gpu_ops ORDER BY 1",
		    "110 120; 130 170; 180 190; ");
	assert_rows(timeline, WARNINGS, "gpu-clock-step 1; gpu-unmatched 3; ");
}

static void a_step_forward_is_undone(void **state)
{
	check_step(*state, 3600 * SECOND);
}

static void a_step_back_is_undone(void **state)
{
	check_step(*state, -3600 * SECOND);
}

static void a_step_too_small_to_place_keeps_work_after_its_launch(void **state)
{
	connect_client(*state, 1);
	read_clock(*state, 1, 100 * MS, 0);
	read_clock(*state, 1, 200 * MS, -5 * MS);
	call(*state, 1, 149 * MS, 1, CUDA_API_RUNTIME);
	kernel(*state, 1, 146 * MS, 147 * MS, 1);
	stop(*state, 1, SECOND);
	assert_rows(*state, "SELECT causality_error_ns FROM gpus", "0; ");
	assert_rows(*state, WARNINGS, "gpu-clock-doubt 2; gpu-clock-step 1; ");
}

static void work_before_its_launch_is_measured_and_left_alone(void **state)
{
	connect_client(*state, 1);
	read_clock(*state, 1, MS, 0);
	call(*state, 1, 5000, 1, CUDA_API_RUNTIME);
	kernel(*state, 1, 3000, 4000, 1);
	stop(*state, 1, MS);
	assert_rows(*state, "SELECT start_ns, call_id FROM gpu_ops", "3000 1; ");
	assert_rows(*state, "SELECT causality_error_ns FROM gpus", "2000; ");
	assert_rows(*state, WARNINGS, "gpu-causality 1; ");
}

static void unusable_times_are_counted(void **state)
{
	connect_client(*state, 1);
	read_clock(*state, 1, MS, 0);
	kernel(*state, 1, -GPU_ORIGIN, -GPU_ORIGIN, 0);
	kernel(*state, 1, 2000, 1000, 0);
	kernel(*state, 1, 1000, GPU_ORIGIN, 0);
	stop(*state, 1, MS);
	assert_rows(*state, "SELECT count(*) FROM gpu_ops", "0; ");
	assert_rows(*state, WARNINGS, "gpu-reversed-time 1; gpu-wild-time 1; gpu-zero-time 1; ");
}

static void an_operation_joins_the_right_call(void **state)
{
	const int64_t wrapped = 20000 * SECOND;

	for (uint64_t client = 1; client <= 2; client++) {
		connect_client(*state, client);
		read_clock(*state, client, 2 * wrapped, 0);
	}
	kernel(*state, 1, 500, 600, 9);
	kernel(*state, 2, 700, 800, 9);
	kernel(*state, 1, wrapped + 500, wrapped + 600, 9);
	call(*state, 1, 102, 9, CUDA_API_DRIVER);
	call(*state, 1, 100, 9, CUDA_API_RUNTIME);
	call(*state, 2, 200, 9, CUDA_API_RUNTIME);
	call(*state, 1, wrapped, 9, CUDA_API_DRIVER);
	stop(*state, 2, 2 * wrapped);
	assert_rows(
		*state,
		"SELECT c.tid, c.api, c.start_ns FROM gpu_ops o JOIN cuda_calls c USING (call_id)"
		" ORDER BY o.start_ns",
		"1 runtime 100; 2 runtime 200; 1 driver 20000000000000; ");
}

/* More than are sorted at once, from two clients that take turns, and each before its call. */
static void many_operations_each_join_their_own_call(void **state)
{
	const int64_t count = 40000;

	connect_client(*state, 1);
	connect_client(*state, 2);
	read_clock(*state, 1, SECOND, 0);
	read_clock(*state, 2, SECOND, 0);
	for (int64_t i = count; i; i--) {
		const uint64_t client = 1 + (uint64_t)i % 2;
		const uint64_t id = 1 + (uint64_t)i / 2;

		kernel(*state, client, 100 * i + 50, 100 * i + 60, id);
		call(*state, client, 100 * i + 1, id, CUDA_API_DRIVER);
		call(*state, client, 100 * i, id, CUDA_API_RUNTIME);
	}
	stop(*state, 2, SECOND);
	assert_rows(*state,
		    "SELECT count(*), sum(o.start_ns - c.start_ns = 50 AND o.pid = c.pid)"
		    " FROM gpu_ops o LEFT JOIN cuda_calls c USING (call_id)",
		    "40000 40000; ");
}

static void a_gpu_is_its_uuid(void **state)
{
	static const char *const uuids[] = { "GPU-b", "GPU-a", "GPU-b" };

	for (uint64_t client = 1; client <= 3; client++) {
		connect_client(*state, client);
		read_clock(*state, client, MS, 0);
		kernel(*state, client, 100, 200, 0);
		PUT(*state, RECORD_GPU_DEVICE,
		    .gpu_device = { client, 0, uuids[client - 1], .name = "name" });
	}
	stop(*state, 3, MS);
	assert_rows(*state,
		    "SELECT pid, gpu_id, uuid FROM gpu_ops JOIN gpus USING (gpu_id) ORDER BY 1",
		    "1 0 GPU-b; 2 1 GPU-a; 3 0 GPU-b; ");
}

static void a_client_that_the_kernel_never_reported_keeps_its_rows(void **state)
{
	PUT(*state, RECORD_GPU_CLIENT, .gpu_client = { AT(1), 1, 44, "job" });
	read_clock(*state, 1, MS, 0);
	call(*state, 1, 100, 1, CUDA_API_RUNTIME);
	PUT(*state, RECORD_GPU_FLUSHED, .gpu_flushed = { AT(MS), 1 });
	timeline_stop(*state, 2 * MS);
	assert_rows(*state, "SELECT pid, name FROM cuda_calls", "44 launch; ");
	assert_rows(*state, "SELECT code, pid, start_ns, end_ns FROM diagnostics",
		    "gpu-tail-missing 44 1000000 2000000; ");
}

static void ranges_pair_by_domain_and_depth(void **state)
{
	connect_client(*state, 1);
	PUT(*state, RECORD_NVTX_PUSH, .nvtx_push = { AT(-5), 1, 1, 0, NULL, "before" });
	PUT(*state, RECORD_NVTX_PUSH, .nvtx_push = { AT(10), 1, 1, 0, "lib", "open" });
	PUT(*state, RECORD_NVTX_PUSH, .nvtx_push = { AT(20), 1, 1, 1, NULL, "pop lost" });
	PUT(*state, RECORD_NVTX_PUSH, .nvtx_push = { AT(30), 1, 1, 1, NULL, "inner" });
	PUT(*state, RECORD_NVTX_POP, .nvtx_pop = { AT(40), 1, 1, 1, NULL, 0 });
	PUT(*state, RECORD_NVTX_POP, .nvtx_pop = { AT(50), 1, 1, 0, NULL, 0 });
	stop(*state, 1, 100);
	assert_rows(*state,
		    "SELECT name, domain, depth, start_ns, end_ns, unfinished FROM nvtx_ranges"
		    " ORDER BY start_ns",
		    "before - 0 0 50 2; open lib 0 10 100 1; inner - 1 30 40 0; ");
	assert_rows(*state, WARNINGS, "nvtx-unpaired 1; ");
}

static void a_repeated_record_is_counted_once(void **state)
{
	connect_client(*state, 1);
	for (int copy = 0; copy < 2; copy++) {
		read_clock(*state, 1, (copy + 1) * MS, copy * 100);
		call(*state, 1, 1000, 1, CUDA_API_RUNTIME);
		kernel(*state, 1, 2000, 3000, 1);
		kernel(*state, 1, 3000, 4000, 1);
	}
	stop(*state, 1, 2 * MS);
	assert_rows(*state, "SELECT count(*), count(DISTINCT call_id) FROM gpu_ops", "2 1; ");
	assert_rows(*state, WARNINGS, "gpu-repeated 3; ");
}

static void a_launch_that_never_completes_is_reported(void **state)
{
	connect_client(*state, 1);
	read_clock(*state, 1, MS, 0);
	call(*state, 1, 100, 1, CUDA_API_RUNTIME);
	call(*state, 1, 200, 2, CUDA_API_RUNTIME);
	kernel(*state, 1, 150, 160, 1);
	PUT(*state, RECORD_GPU_OP, .gpu_op = { .client = 1, .correlation = 2 });
	stop(*state, 1, MS);
	assert_rows(*state,
		    "SELECT count, start_ns, end_ns FROM diagnostics WHERE code = 'gpu-unfinished'",
		    "1 200 1000000; ");
}

static void a_range_may_end_on_another_thread_and_before_it_starts(void **state)
{
	connect_client(*state, 1);
	timeline_add_thread(*state, 0, 2, 1, ORIGIN_FORKED);
	PUT(*state, RECORD_NVTX_END, .nvtx_end = { AT(30), 1, 2, 7 });
	PUT(*state, RECORD_NVTX_START, .nvtx_start = { AT(10), 1, 1, 7, NULL, "handed over" });
	PUT(*state, RECORD_NVTX_START, .nvtx_start = { AT(20), 1, 1, 8, NULL, "open" });
	PUT(*state, RECORD_NVTX_THREAD_NAME, .nvtx_thread_name = { 1, 2, "loader" });
	stop(*state, 1, 100);
	assert_rows(*state,
		    "SELECT name, style, r.tid, label, r.end_ns, r.unfinished FROM nvtx_ranges r"
		    " LEFT JOIN threads t ON t.thread_id = end_thread_id ORDER BY r.start_ns",
		    "handed over start-end 1 loader 30 0; open start-end 1 - 100 1; ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TIMELINE_TEST(drift_is_interpolated),
		TIMELINE_TEST(an_interrupted_reading_is_not_used),
		TIMELINE_TEST(a_step_forward_is_undone),
		TIMELINE_TEST(a_step_back_is_undone),
		TIMELINE_TEST(a_step_too_small_to_place_keeps_work_after_its_launch),
		TIMELINE_TEST(work_before_its_launch_is_measured_and_left_alone),
		TIMELINE_TEST(unusable_times_are_counted),
		TIMELINE_TEST(an_operation_joins_the_right_call),
		TIMELINE_TEST(many_operations_each_join_their_own_call),
		TIMELINE_TEST(a_gpu_is_its_uuid),
		TIMELINE_TEST(a_client_that_the_kernel_never_reported_keeps_its_rows),
		TIMELINE_TEST(a_repeated_record_is_counted_once),
		TIMELINE_TEST(a_launch_that_never_completes_is_reported),
		TIMELINE_TEST(a_range_may_end_on_another_thread_and_before_it_starts),
		TIMELINE_TEST(ranges_pair_by_domain_and_depth),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
