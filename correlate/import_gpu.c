#include "correlate/import_gpu.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/hash.h"
#include "correlate/import_event.h"

/* Ranges that nest deeper all get this depth. */
#define DEPTH_MAX 4096

struct sender {
	struct import *import;
	uint64_t free_ranges;
	/* The ranges around the next one, which are those of one thread and domain. */
	uint64_t owner;
	size_t depth;
	uint64_t ends[DEPTH_MAX];
};

static void send_device(struct sender *sender, const struct import_event *event)
{
	const struct record_gpu_device device = {
		.client = import_task_client(event->task),
		.device = import_event_number(event, 0),
		.uuid = import_event_text(event, 1),
		.name = import_event_text(event, 2),
		.memory = import_event_number(event, 3),
		.multiprocessors = import_event_number(event, 4),
		.compute_major = import_event_number(event, 5),
		.compute_minor = import_event_number(event, 6),
	};

	import_put(sender->import, (struct record){ RECORD_GPU_DEVICE, .gpu_device = device });
}

static void send_stream(struct sender *sender, const struct import_event *event)
{
	const struct record_gpu_stream stream = {
		.client = import_task_client(event->task),
		.context = import_event_number(event, 0),
		.stream = import_event_number(event, 1),
		.priority = (int32_t)import_event_number(event, 2),
		.kind = import_event_text(event, 3),
	};

	import_put(sender->import, (struct record){ RECORD_GPU_STREAM, .gpu_stream = stream });
}

static void send_label(struct sender *sender, const struct import_event *event)
{
	const struct record_nvtx_thread_name name = { import_task_client(event->task),
						      event->task->tid,
						      import_event_text(event, 0) };

	import_put(sender->import,
		   (struct record){ RECORD_NVTX_THREAD_NAME, .nvtx_thread_name = name });
}

static void send_call(struct sender *sender, const struct import_event *event)
{
	const struct record_cuda_call call = {
		.start = event->start,
		.end = event->end,
		.client = import_task_client(event->task),
		.own_tid = event->task->tid,
		.name = import_event_text(event, 0),
		.api = import_event_number(event, 1),
		.correlation = import_event_number(event, 2),
		.result = import_event_number(event, 3),
	};

	import_put(sender->import, (struct record){ RECORD_CUDA_CALL, .cuda_call = call });
}

static void send_op(struct sender *sender, const struct import_event *event)
{
	struct record_gpu_op op = {
		.start = event->start,
		.end = event->end,
		.client = import_task_client(event->task),
		.name = import_event_text(event, 0),
		.kind = import_event_number(event, 1),
		.correlation = import_event_number(event, 2),
		.device = import_event_number(event, 3),
		.context = import_event_number(event, 4),
		.stream = import_event_number(event, 5),
		.bytes = import_event_number(event, 6),
		.source_memory = import_event_number(event, 7),
		.destination_memory = import_event_number(event, 8),
		.graph = import_event_number(event, 9),
		.graph_node = import_event_number(event, 10),
		.registers = import_event_number(event, 11),
		.static_shared = import_event_number(event, 12),
		.dynamic_shared = import_event_number(event, 13),
	};

	for (int axis = 0; axis < 3; axis++) {
		op.grid[axis] = import_event_number(event, 14 + axis);
		op.block[axis] = import_event_number(event, 17 + axis);
	}
	import_put(sender->import, (struct record){ RECORD_GPU_OP, .gpu_op = op });
}

static void send_sync(struct sender *sender, const struct import_event *event)
{
	const struct record_gpu_sync sync = {
		.start = event->start,
		.end = event->end,
		.client = import_task_client(event->task),
		.kind = import_event_number(event, 0),
		.correlation = import_event_number(event, 1),
		.context = import_event_number(event, 2),
		/* This makes GPU_NO_ID of -1. */
		.stream = (uint32_t)import_event_number(event, 3),
		.event = (uint32_t)import_event_number(event, 4),
	};

	import_put(sender->import, (struct record){ RECORD_GPU_SYNC, .gpu_sync = sync });
}

static void send_overhead(struct sender *sender, const struct import_event *event)
{
	const struct record_gpu_overhead overhead = { event->start, event->end,
						      import_task_client(event->task),
						      event->task->tid,
						      import_event_text(event, 0) };

	import_put(sender->import,
		   (struct record){ RECORD_GPU_OVERHEAD, .gpu_overhead = overhead });
}

static void send_mark(struct sender *sender, const struct import_event *event)
{
	const struct record_nvtx_mark mark = {
		.time = event->start,
		.client = import_task_client(event->task),
		.own_tid = event->task->tid,
		.name = import_event_text(event, 0),
		.domain = import_event_text(event, 1),
	};

	import_put(sender->import, (struct record){ RECORD_NVTX_MARK, .nvtx_mark = mark });
}

/* Ranges come by thread and domain, each before those inside it. */
static size_t depth_of(struct sender *sender, const struct import_event *event, const char *domain,
		       uint64_t end)
{
	const uint64_t owner =
		hash_number(event->task->key) ^ (domain ? hash_bytes(domain, strlen(domain)) : 0);
	size_t depth = owner == sender->owner ? sender->depth : 0;

	while (depth && (sender->ends[depth - 1] <= event->start || sender->ends[depth - 1] < end))
		depth--;
	sender->owner = owner;
	sender->depth = depth;
	if (depth < DEPTH_MAX)
		sender->ends[sender->depth++] = end;
	return depth;
}

/* The depth pairs a pop with its push, so it need not wait for the ranges inside. */
static void send_nested_range(struct sender *sender, const struct import_event *event)
{
	const char *const domain = import_event_text(event, 1);
	const bool is_open = import_event_number(event, 2);
	const struct record_nvtx_push push = {
		.time = event->start,
		.client = import_task_client(event->task),
		.own_tid = event->task->tid,
		.depth = depth_of(sender, event, domain, is_open ? UINT64_MAX : event->end),
		.domain = domain,
		.name = import_event_text(event, 0),
	};
	const struct record_nvtx_pop pop = { event->end, push.client, push.own_tid, push.depth,
					     .domain = domain };

	import_put(sender->import, (struct record){ RECORD_NVTX_PUSH, .nvtx_push = push });
	if (!is_open)
		import_put(sender->import, (struct record){ RECORD_NVTX_POP, .nvtx_pop = pop });
}

static void send_free_range(struct sender *sender, const struct import_event *event)
{
	const struct record_nvtx_start start = {
		.time = event->start,
		.client = import_task_client(event->task),
		.own_tid = event->task->tid,
		.range = ++sender->free_ranges,
		.name = import_event_text(event, 0),
		.domain = import_event_text(event, 1),
	};
	const struct record_nvtx_end end = { event->end, start.client,
					     import_event_number(event, 3), start.range };

	import_put(sender->import, (struct record){ RECORD_NVTX_START, .nvtx_start = start });
	if (!import_event_number(event, 2))
		import_put(sender->import, (struct record){ RECORD_NVTX_END, .nvtx_end = end });
}

/* clang-format off */

/* CUPTI's version suffix has exactly four digits: cuGetProcAddress_v2 is a function's own name. */
#define SQL_CALL_NAME \
	"iif(name GLOB '*_v[0-9][0-9][0-9][0-9]', substr(name, 1, length(name) - 6), name)"

/* Rows that describe a task are read as events that have no time. */
#define SELECT_TIMELESS(tid) "SELECT 0, 0, pid, " tid

static const struct pass {
	void (*send)(struct sender *sender, const struct import_event *event);
	const char *sql;
} passes[] = {
	{ send_device, SELECT_TIMELESS("NULL") ", device, uuid, name, memory, multiprocessors,"
		" compute_major, compute_minor FROM import_devices ORDER BY pid, device" },
	{ send_stream, SELECT_TIMELESS("NULL") ", context, stream, priority, kind"
		" FROM import_streams" },
	{ send_label, SELECT_TIMELESS("tid") ", name FROM import_labels" },
	{ send_call, IMPORT_SELECT ", " SQL_CALL_NAME ", api, correlation, result"
		" FROM import_calls" },
	{ send_op, IMPORT_SELECT ", name, kind, correlation, device, context, stream, bytes,"
		" source_memory, destination_memory, graph, graph_node, registers, static_shared,"
		" dynamic_shared, grid_x, grid_y, grid_z, block_x, block_y, block_z FROM import_ops" },
	{ send_sync, IMPORT_SELECT ", kind, correlation, context, ifnull(stream, -1),"
		" ifnull(event, -1) FROM import_syncs" },
	{ send_overhead, IMPORT_SELECT ", name FROM import_overheads" },
	{ send_mark, IMPORT_SELECT ", name, domain FROM import_marks" },
	{ send_nested_range, IMPORT_SELECT ", name, domain, is_open FROM import_nested_ranges"
		" ORDER BY pid, tid, domain, start, is_open DESC, stop DESC, sequence" },
	{ send_free_range, IMPORT_SELECT ", name, domain, is_open, ifnull(end_tid, tid)"
		" FROM import_free_ranges" },
};
/* clang-format on */

void import_gpu_send(struct import *import, const struct import_tasks *tasks)
{
	struct sender *const sender = calloc(1, sizeof(*sender));

	if (!sender) {
		import_fail(import, -ENOMEM);
		return;
	}
	sender->import = import;
	for (size_t i = 0; i < ARRAY_SIZE(passes); i++) {
		struct import_event event = { .row = import_prepare(import, passes[i].sql) };

		while (import_event_next(import, tasks, &event))
			passes[i].send(sender, &event);
		(void)sqlite3_finalize(event.row);
	}
	free(sender);
}
