#include "correlate/merge/tables.h"

#include <string.h>

#define AS(role, name)             \
	{                          \
#name, ROLE_##role \
	}
#define PLAIN(name) AS(NUMBER, name)

/* The summaries are not listed, since they are made anew from these. */
/* clang-format off */
const struct merge_table merge_tables[] = {
	{ "property", .treatment = TREAT_BY_HAND },
	{ "input", .treatment = TREAT_BY_HAND },
	{ "string", .treatment = TREAT_BY_HAND },
	{ "process", .treatment = TREAT_BY_HAND },
	{ "thread", .treatment = TREAT_BY_HAND },
	{ "gpu", .treatment = TREAT_BY_HAND },
	{ "memory_kind", .treatment = TREAT_REDERIVE },
	{ "gpu_stall", .treatment = TREAT_REDERIVE },
	{ "rank_total", .treatment = TREAT_REDERIVE },
	{ "gpu_answer", .treatment = TREAT_REDERIVE },
	{
		"file", .treatment = TREAT_SHARED,
		{ AS(FILE, id), AS(TEXT, path) },
	}, {
		"frame", .treatment = TREAT_SHARED,
		{ AS(FRAME, id), PLAIN(kind), AS(STRING, function_id), AS(STRING, module_id),
		  AS(STRING, file_id), PLAIN(line), PLAIN(address), PLAIN(inlined) },
	}, {
		"stack", .treatment = TREAT_SHARED,
		{ AS(STACK, id), AS(FRAMES, frames) },
	}, {
		"shape", .treatment = TREAT_SHARED,
		{ AS(SHAPE, id), PLAIN(grid_x), PLAIN(grid_y), PLAIN(grid_z), PLAIN(block_x),
		  PLAIN(block_y), PLAIN(block_z), PLAIN(registers), PLAIN(static_shared_bytes),
		  PLAIN(dynamic_shared_bytes) },
	}, {
		"thread_total", .treatment = TREAT_EVENTS,
		{ AS(THREAD, thread_id), PLAIN(unknown_ns), PLAIN(running_ns), PLAIN(runnable_ns),
		  PLAIN(sleeping_ns), PLAIN(blocked_ns), PLAIN(stopped_ns), PLAIN(switches),
		  PLAIN(max_runnable_ns) },
		.owner = "thread_id",
	}, {
		"thread_event", .treatment = TREAT_EVENTS,
		{ AS(THREAD, thread_id), AS(TIME, time_ns), AS(TEXT, event), AS(TEXT, comm) },
		.owner = "thread_id", .time = "time_ns",
	}, {
		"thread_state", .treatment = TREAT_EVENTS,
		{ AS(THREAD, thread_id), AS(TIME, start_ns), AS(DURATION, duration_ns),
		  PLAIN(state), PLAIN(cpu), AS(THREAD, waker_id), PLAIN(wake_source),
		  AS(THREAD, preempted_by_id), AS(DURATION, off_cpu_ns), PLAIN(unfinished),
		  AS(THREAD, behind_id), AS(DURATION, throttled_ns) },
		.owner = "thread_id", .time = "start_ns", STRADDLING_JOINED, "state",
	}, {
		"thread_affinity", .treatment = TREAT_EVENTS,
		{ AS(THREAD, thread_id), AS(TIME, time_ns), PLAIN(cpu_count), AS(TEXT, cpus) },
		.owner = "thread_id", .time = "time_ns",
	}, {
		"memory_stall", .treatment = TREAT_EVENTS,
		{ AS(THREAD, thread_id), AS(TIME, start_ns), AS(DURATION, duration_ns),
		  PLAIN(kind) },
		.owner = "thread_id", .time = "start_ns", STRADDLING_JOINED, "kind",
	}, {
		"syscall", .treatment = TREAT_EVENTS,
		{ AS(THREAD, thread_id), AS(TIME, start_ns), PLAIN(tie), AS(DURATION, duration_ns),
		  AS(STRING, name_id), PLAIN(ret), PLAIN(failed), AS(FILE, file_id), PLAIN(futex),
		  PLAIN(unfinished) },
		.owner = "thread_id", .time = "start_ns", STRADDLING_CALL, "name_id",
	}, {
		"syscall_total", .treatment = TREAT_EVENTS,
		{ AS(THREAD, thread_id), AS(STRING, name_id), AS(TIME, start_ns),
		  AS(DURATION, duration_ns), PLAIN(kept), PLAIN(count), PLAIN(errors),
		  PLAIN(unfinished), PLAIN(total_ns), PLAIN(min_ns), PLAIN(max_ns),
		  AS(REAL, sum_squares), AS(TEXT, histogram), AS(FILE, file_id), PLAIN(read_bytes),
		  PLAIN(written_bytes) },
		.owner = "thread_id", .time = "start_ns", STRADDLING_COUNT,
	}, {
		"wait_stack", .treatment = TREAT_EVENTS,
		{ AS(THREAD, thread_id), AS(TIME, start_ns), AS(DURATION, duration_ns),
		  AS(STACK, stack_id), AS(STRING, function_id) },
		.owner = "thread_id", .time = "start_ns", STRADDLING_JOINED, "thread_id",
	}, {
		"major_fault", .treatment = TREAT_EVENTS,
		{ AS(THREAD, thread_id), AS(TIME, end_ns), AS(DURATION, waited_ns),
		  AS(FILE, file_id) },
		.owner = "thread_id", .time = "end_ns",
	}, {
		"sample", .treatment = TREAT_EVENTS,
		{ AS(THREAD, thread_id), AS(TIME, time_ns), PLAIN(cpu), AS(STACK, stack_id) },
		.owner = "thread_id", .time = "time_ns",
	}, {
		"cuda_call", .treatment = TREAT_EVENTS,
		{ AS(CALL, id), AS(THREAD, thread_id), AS(TIME, start_ns),
		  AS(DURATION, duration_ns), AS(STRING, name_id), PLAIN(api), PLAIN(correlation_id),
		  PLAIN(ret), AS(STACK, stack_id) },
		.owner = "thread_id", .time = "start_ns",
	}, {
		"gpu_op", .treatment = TREAT_EVENTS,
		{ AS(GPU, gpu_id), AS(TIME, start_ns), AS(TIE, tie), AS(DURATION, duration_ns),
		  AS(PROCESS, process_id), AS(CALL, call_id), PLAIN(context), PLAIN(stream),
		  PLAIN(kind), AS(STRING, name_id), AS(STRING, symbol_id), PLAIN(bytes),
		  PLAIN(source_memory), PLAIN(destination_memory), PLAIN(graph_id),
		  PLAIN(graph_node_id), AS(SHAPE, shape_id) },
		.owner = "process_id", .time = "start_ns",
	}, {
		"gpu_stream", .treatment = TREAT_EVENTS,
		{ AS(PROCESS, process_id), AS(GPU, gpu_id), PLAIN(context), PLAIN(stream),
		  PLAIN(priority), AS(TEXT, kind) },
	}, {
		"gpu_sync", .treatment = TREAT_EVENTS,
		{ AS(PROCESS, process_id), AS(GPU, gpu_id), PLAIN(context), PLAIN(stream),
		  PLAIN(event), PLAIN(kind), AS(TIME, start_ns), AS(DURATION, duration_ns),
		  AS(CALL, call_id) },
		.owner = "process_id", .time = "start_ns",
	}, {
		"gpu_overhead", .treatment = TREAT_EVENTS,
		{ AS(PROCESS, process_id), AS(THREAD, thread_id), AS(TIME, start_ns),
		  AS(DURATION, duration_ns), AS(STRING, name_id) },
		.owner = "process_id", .time = "start_ns",
	}, {
		"gpu_allocation", .treatment = TREAT_EVENTS,
		{ AS(PROCESS, process_id), AS(GPU, gpu_id), AS(TIME, time_ns), PLAIN(is_release),
		  PLAIN(memory), PLAIN(address), PLAIN(bytes), AS(CALL, call_id) },
		.owner = "process_id", .time = "time_ns",
	}, {
		"nvtx_range", .treatment = TREAT_EVENTS,
		{ AS(THREAD, thread_id), AS(TIME, start_ns), AS(DURATION, duration_ns),
		  AS(STRING, name_id), AS(STRING, domain_id), PLAIN(depth), PLAIN(unfinished),
		  AS(THREAD, end_thread_id) },
		.owner = "thread_id", .time = "start_ns", STRADDLING_JOINED, "name_id",
	}, {
		"nvtx_mark", .treatment = TREAT_EVENTS,
		{ AS(THREAD, thread_id), AS(TIME, time_ns), AS(STRING, name_id),
		  AS(STRING, domain_id) },
		.owner = "thread_id", .time = "time_ns",
	}, {
		"diagnostic", .treatment = TREAT_EVENTS,
		{ PLAIN(severity), AS(TEXT, code), AS(PROCESS, process_id), AS(TIME, start_ns),
		  AS(TIME, end_ns), PLAIN(count), AS(TEXT, message), AS(INPUT, input_id) },
	},
	{ 0 },
};
/* clang-format on */

size_t merge_column_count(const struct merge_table *table)
{
	size_t count = 0;

	while (table->columns[count].name)
		count++;
	return count;
}

int merge_column_find(const struct merge_table *table, const char *name)
{
	for (int i = 0; name && table->columns[i].name; i++) {
		if (strcmp(table->columns[i].name, name) == 0)
			return i;
	}
	return -1;
}
