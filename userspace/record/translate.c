#include "userspace/record/translate.h"

#include <assert.h>

#include "bpf/events.h"
#include "userspace/record/cpu_list.h"
#include "userspace/record/file_names.h"
#include "userspace/record/syscall_classes.h"
#include "userspace/record/syscall_names.h"

/* These are copied as they are. */
#define SAME(name) static_assert((int)EVENT_##name == (int)(name), #name)
SAME(STATE_UNKNOWN);
SAME(STATE_RUNNING);
SAME(STATE_RUNNABLE);
SAME(STATE_SLEEPING);
SAME(STATE_BLOCKED);
SAME(STATE_STOPPED);
SAME(STATE_DEAD);
SAME(ORIGIN_BYSTANDER);
SAME(ORIGIN_FORKED);
SAME(ORIGIN_LAUNCHED);
SAME(ORIGIN_EXISTING);
SAME(ORIGIN_FOUND_LATE);
SAME(ORIGIN_SEEN);
SAME(COVERAGE_NONE);
SAME(COVERAGE_FULL);
SAME(COVERAGE_AFTER_GAP);
SAME(WAKE_UNKNOWN);
SAME(WAKE_TASK);
SAME(WAKE_SOFTIRQ);
SAME(WAKE_HARDIRQ);
SAME(STALL_RECLAIM);
SAME(STALL_LIMIT);
SAME(STALL_COMPACTION);
SAME(STALL_OTHER);
SAME(SYSCALL_OPEN_AT_END);
SAME(SYSCALL_OPEN_AT_START);
SAME(SYSCALL_FAILED);
SAME(SYSCALL_NO_RESULT);
static_assert(SYSCALL_BUCKETS == HISTOGRAM_BUCKETS, "histograms are copied bucket by bucket");

static int translate_lifecycle(const struct record_sink *sink, const void *raw)
{
	const struct lifecycle_event *const event = raw;
	struct record record;

	if (event->kind == EVENT_THREAD)
		record = (struct record){ RECORD_THREAD,
					  .thread = { .time = event->time,
						      .thread = event->thread,
						      .process = event->process,
						      .origin = event->origin,
						      .pid = event->pid,
						      .tid = event->tid,
						      .ppid = event->ppid,
						      .own_tid = event->own_tid,
						      .cpu = event->cpu,
						      .comm = event->comm,
						      .process_comm = event->process_comm,
						      .creator = event->creator,
						      .is_kernel = event->is_kernel } };
	else if (event->kind == EVENT_RENAME)
		record = (struct record){ RECORD_RENAME,
					  .rename = { event->time, event->thread, event->comm } };
	else if (event->kind == EVENT_EXEC)
		record = (struct record){ RECORD_EXEC,
					  .exec = { event->time, event->thread, event->tid,
						    event->own_tid, event->comm } };
	else
		record = (struct record){ RECORD_EXIT,
					  .exit = { event->time, event->thread, event->ends_process,
						    event->exit_status, event->coverage } };
	return record_put(sink, &record);
}

static int translate_switch(const struct record_sink *sink, const void *raw)
{
	const struct switch_event *const event = raw;
	const struct record_switch change = {
		.time = event->time,
		.cpu = event->cpu,
		.prev = event->prev,
		.prev_coverage = event->prev_coverage,
		.prev_state = event->prev_state,
		.next = event->next,
		.next_coverage = event->next_coverage,
	};

	return record_put(sink, &(struct record){ RECORD_SWITCH, .context_switch = change });
}

static int translate_wake(const struct record_sink *sink, const void *raw)
{
	const struct wake_event *const event = raw;
	const struct record_wake wake = {
		.time = event->time,
		.thread = event->thread,
		.coverage = event->coverage,
		.from_state = event->from_state,
		.waker = event->waker,
		.source = event->source,
	};

	return record_put(sink, &(struct record){ RECORD_WAKE, .wake = wake });
}

static int translate_state(const struct record_sink *sink, const void *raw)
{
	const struct state_event *const event = raw;
	const struct record_state state = {
		.time = event->time,
		.thread = event->thread,
		.coverage = event->coverage,
		.state = event->state,
		.cpu = event->cpu,
	};

	return record_put(sink, &(struct record){ RECORD_STATE, .state = state });
}

static int translate_cpu_wait(const struct record_sink *sink, const void *raw)
{
	const struct cpu_wait_event *const event = raw;
	const struct record_cpu_wait wait = { event->time, event->thread, event->cpu, event->behind,
					      event->throttled };

	return record_put(sink, &(struct record){ RECORD_CPU_WAIT, .cpu_wait = wait });
}

static int translate_affinity(const struct record_sink *sink, const void *raw)
{
	const struct affinity_event *const event = raw;
	char list[CPU_LIST_SIZE];
	const struct record_affinity affinity = { event->time, event->thread,
						  cpu_list_format(event->mask, event->words, list),
						  list };

	return record_put(sink, &(struct record){ RECORD_AFFINITY, .affinity = affinity });
}

static int translate_stall(const struct record_sink *sink, const void *raw)
{
	const struct stall_event *const event = raw;
	const struct record_memory_stall stall = { event->start, event->duration, event->thread,
						   event->stall };

	return record_put(sink, &(struct record){ RECORD_MEMORY_STALL, .memory_stall = stall });
}

static int translate_rank(const struct record_sink *sink, const void *raw)
{
	const struct rank_event *const event = raw;
	const struct record_rank rank = { event->time, event->process, event->rank };

	return record_put(sink, &(struct record){ RECORD_RANK, .rank = rank });
}

static const char *name_of(__u32 number, char fallback[SYSCALL_NAME_SIZE])
{
	return syscall_name(number & ~SYSCALL_COMPAT, number & SYSCALL_COMPAT, fallback);
}

static uint64_t direction_of(enum syscall_class class)
{
	if (class == CLASS_READ || class == CLASS_SENDFILE)
		return SYSCALL_READS;
	return class == CLASS_WRITE ? SYSCALL_WRITES : 0;
}

static int translate_syscall(const struct record_sink *sink, const void *raw)
{
	const struct syscall_event *const event = raw;
	const enum syscall_class class = syscall_class(event->number);
	char fallback[SYSCALL_NAME_SIZE];
	const struct record_syscall call = {
		.start = event->start,
		.duration = event->duration,
		.thread = event->thread,
		.name = name_of(event->number, fallback),
		.result = event->flags & EVENT_SYSCALL_NO_RESULT ? 0 : event->result,
		.flags = event->flags | direction_of(class),
		.file = is_futex_class(class) ? 0 : event->object,
		.futex = is_futex_class(class) ? event->object : 0,
	};

	return record_put(sink, &(struct record){ RECORD_SYSCALL, .syscall = call });
}

static int translate_totals(const struct record_sink *sink, const void *raw)
{
	const struct syscall_totals_event *const event = raw;
	const struct syscall_counters *const counters = &event->counters;
	const uint64_t direction = direction_of(syscall_class(event->number));
	char fallback[SYSCALL_NAME_SIZE];
	struct histogram histogram;
	const struct record_syscall_totals totals = {
		.start = counters->start,
		.end = counters->end,
		.thread = event->thread,
		.name = name_of(event->number, fallback),
		.count = counters->count,
		.errors = counters->errors,
		.total = counters->total,
		.min = counters->min,
		.max = counters->max,
		.sum_squares =
			(double)counters->squares_high * 0x1p64 + (double)counters->squares_low,
		.histogram = &histogram,
		.file = event->file,
		.read_bytes = direction == SYSCALL_READS ? counters->results : 0,
		.written_bytes = direction == SYSCALL_WRITES ? counters->results : 0,
	};

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		histogram.counts[i] = counters->buckets[i];
	return record_put(sink,
			  &(struct record){ RECORD_SYSCALL_TOTALS, .syscall_totals = totals });
}

static int translate_file(const struct record_sink *sink, const void *raw)
{
	const struct file_event *const event = raw;
	char name[FILE_NAME_SIZE];

	file_name_of_event(event, name);
	return record_put(sink, &(struct record){ RECORD_FILE, .file = { event->file, name } });
}

static int translate_fault(const struct record_sink *sink, const void *raw)
{
	const struct fault_event *const event = raw;
	const struct record_major_fault fault = { event->time, event->thread, event->waited,
						  event->file };

	return record_put(sink, &(struct record){ RECORD_MAJOR_FAULT, .major_fault = fault });
}

static int (*const translators[EVENT_KINDS])(const struct record_sink *sink, const void *raw) = {
	[EVENT_THREAD] = translate_lifecycle,
	[EVENT_RENAME] = translate_lifecycle,
	[EVENT_EXEC] = translate_lifecycle,
	[EVENT_EXIT] = translate_lifecycle,
	[EVENT_SWITCH] = translate_switch,
	[EVENT_WAKE] = translate_wake,
	[EVENT_STATE] = translate_state,
	[EVENT_SYSCALL] = translate_syscall,
	[EVENT_SYSCALL_TOTALS] = translate_totals,
	[EVENT_FILE] = translate_file,
	[EVENT_MAJOR_FAULT] = translate_fault,
	[EVENT_CPU_WAIT] = translate_cpu_wait,
	[EVENT_AFFINITY] = translate_affinity,
	[EVENT_MEMORY_STALL] = translate_stall,
	[EVENT_RANK] = translate_rank,
};

int translate_event(const struct record_sink *sink, const void *event)
{
	const __u8 kind = *(const __u8 *)event;

	assert(kind < EVENT_KINDS);
	return translators[kind](sink, event);
}
