#include "userspace/record/gpu_backlog.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "userspace/record/gpu_diagnostics.h"

/* Pushes and pops search the open ranges, so this limits time as well as memory. */
#define LIST_CAPACITY 1024

struct kept {
	struct record record;
	char strings[];
};

struct list {
	size_t count;
	struct kept *items[LIST_CAPACITY];
};

struct gpu_backlog {
	struct list facts;
	struct list
		descriptions; /* apart, since a job may create streams and threads without end */
	struct list open_ranges;
	struct list started_ranges;
	struct record clock;            /* for the rest of a batch that straddles the beginning */
	struct gpu_diagnostic overflow; /* counts the open ranges that were not kept */
};

struct gpu_backlog *gpu_backlog_new(void)
{
	struct gpu_backlog *const backlog = calloc(1, sizeof(*backlog));

	if (backlog)
		backlog->overflow.problem = GPU_NVTX_LOST;
	return backlog;
}

static size_t string_size(const char *const *field)
{
	return field && *field ? strlen(*field) + 1 : 0;
}

/* Keeps a copy of `record`, whose string fields, if it has any, are changed on the way. */
static bool keep(struct list *list, struct record *record, const char **first, const char **second)
{
	const size_t first_size = string_size(first);
	const size_t second_size = string_size(second);
	struct kept *kept;

	if (list->count == LIST_CAPACITY)
		return false;
	kept = malloc(sizeof(*kept) + first_size + second_size);
	if (!kept)
		return false;
	if (first_size)
		*first = memcpy(kept->strings, *first, first_size);
	if (second_size)
		*second = memcpy(kept->strings + first_size, *second, second_size);
	kept->record = *record;
	list->items[list->count++] = kept;
	return true;
}

static void forget(struct list *list, size_t index)
{
	free(list->items[index]);
	list->count--;
	memmove(&list->items[index], &list->items[index + 1],
		(list->count - index) * sizeof(struct kept *));
}

/* The latest streams and threads are the most likely to be still in use. */
static void describe(struct gpu_backlog *backlog, struct record *record, const char **string)
{
	if (backlog->descriptions.count == LIST_CAPACITY)
		forget(&backlog->descriptions, 0);
	keep(&backlog->descriptions, record, string, NULL);
}

static bool same_domain(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Forgets a stack's ranges from `depth` inwards. Returns whether one was at that very depth. */
static bool close_ranges(struct list *list, uint64_t tid, const char *domain, uint64_t depth)
{
	for (size_t i = list->count; i > 0; i--) {
		const struct record_nvtx_push *const push = &list->items[i - 1]->record.nvtx_push;
		const uint64_t found_depth = push->depth;

		if (push->own_tid != tid || !same_domain(push->domain, domain))
			continue;
		if (found_depth < depth)
			break;
		forget(list, i - 1);
		if (found_depth == depth)
			return true;
	}
	return false;
}

static void on_push(struct gpu_backlog *backlog, struct record *record)
{
	struct record_nvtx_push *const push = &record->nvtx_push;

	/* Whatever is still open at this depth has lost its pop. */
	close_ranges(&backlog->open_ranges, push->own_tid, push->domain, push->depth);
	if (!keep(&backlog->open_ranges, record, &push->domain, &push->name)) {
		backlog->overflow.client = push->client;
		backlog->overflow.count++;
	}
}

static void on_pop(struct gpu_backlog *backlog, const struct record_nvtx_pop *pop)
{
	if (!close_ranges(&backlog->open_ranges, pop->own_tid, pop->domain, pop->depth) &&
	    !pop->after_gap && backlog->overflow.count)
		backlog->overflow.count--;
}

/* An end that another thread wrote may be read first. It is then kept to cancel its start. */
static void on_start_or_end(struct gpu_backlog *backlog, struct record *record)
{
	struct list *const list = &backlog->started_ranges;
	struct record_nvtx_start *const start = &record->nvtx_start;
	const bool is_start = record->kind == RECORD_NVTX_START;
	const uint64_t range = is_start ? start->range : record->nvtx_end.range;

	for (size_t i = list->count; i > 0; i--) {
		const struct record *const other = &list->items[i - 1]->record;

		if (other->kind != record->kind &&
		    range == (is_start ? other->nvtx_end.range : other->nvtx_start.range)) {
			forget(list, i - 1);
			return;
		}
	}
	if (!is_start) {
		keep(list, record, NULL, NULL);
	} else if (!keep(list, record, &start->domain, &start->name)) {
		backlog->overflow.client = start->client;
		backlog->overflow.count++;
	}
}

static int put(void *context, const struct record *borrowed)
{
	struct gpu_backlog *const backlog = context;
	struct record record = *borrowed;

	/* Only repetition, as of one diagnostic by many processes, fills the list of facts. */
	if (record.kind == RECORD_DIAGNOSTIC && record.diagnostic.severity != SEVERITY_INFO)
		keep(&backlog->facts, &record, &record.diagnostic.code, &record.diagnostic.message);
	else if (record.kind == RECORD_GPU_DEVICE)
		keep(&backlog->facts, &record, &record.gpu_device.uuid, &record.gpu_device.name);
	else if (record.kind == RECORD_GPU_CONTEXT)
		keep(&backlog->facts, &record, NULL, NULL);
	else if (record.kind == RECORD_GPU_STREAM)
		describe(backlog, &record, &record.gpu_stream.kind);
	else if (record.kind == RECORD_NVTX_THREAD_NAME)
		describe(backlog, &record, &record.nvtx_thread_name.name);
	else if (record.kind == RECORD_NVTX_START || record.kind == RECORD_NVTX_END)
		on_start_or_end(backlog, &record);
	else if (record.kind == RECORD_GPU_CLOCK)
		backlog->clock = record;
	else if (record.kind == RECORD_NVTX_PUSH)
		on_push(backlog, &record);
	else if (record.kind == RECORD_NVTX_POP)
		on_pop(backlog, &record.nvtx_pop);
	return 0;
}

struct record_sink gpu_backlog_sink(struct gpu_backlog *backlog)
{
	return (struct record_sink){ put, backlog };
}

static int replay_list(const struct list *list, const struct record_sink *sink)
{
	int err = 0;

	for (size_t i = 0; !err && i < list->count; i++)
		err = record_put(sink, &list->items[i]->record);
	return err;
}

int gpu_backlog_replay(const struct gpu_backlog *backlog, const struct record_sink *sink)
{
	int err = replay_list(&backlog->facts, sink);

	if (!err)
		err = replay_list(&backlog->descriptions, sink);
	if (!err)
		err = replay_list(&backlog->open_ranges, sink);
	if (!err)
		err = replay_list(&backlog->started_ranges, sink);
	if (!err && backlog->clock.kind == RECORD_GPU_CLOCK)
		err = record_put(sink, &backlog->clock);
	if (!err && backlog->overflow.count)
		err = gpu_diagnostics_put(sink, backlog->overflow);
	return err;
}

int gpu_backlog_replay_diagnostics(const struct gpu_backlog *backlog,
				   const struct record_sink *sink)
{
	int err = 0;

	for (size_t i = 0; !err && i < backlog->facts.count; i++) {
		struct record record = backlog->facts.items[i]->record;

		if (record.kind != RECORD_DIAGNOSTIC)
			continue;
		record.diagnostic.client = 0;
		record.diagnostic.start = 0;
		record.diagnostic.end = 0;
		err = record_put(sink, &record);
	}
	return err;
}

static void free_list(struct list *list)
{
	while (list->count)
		free(list->items[--list->count]);
}

void gpu_backlog_free(struct gpu_backlog *backlog)
{
	if (!backlog)
		return;
	free_list(&backlog->facts);
	free_list(&backlog->descriptions);
	free_list(&backlog->open_ranges);
	free_list(&backlog->started_ranges);
	free(backlog);
}
