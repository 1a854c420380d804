#include "correlate/transitions.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 1024
/* 128 MB with the scratch space: a tenth of a second of 20 M transitions a second. */
#define COUNT_MAX (1 << 21)

static int grow(struct transition_queue *queue)
{
	const size_t capacity = queue->capacity ? 2 * queue->capacity : FIRST_CAPACITY;
	struct transition *const items = reallocarray(queue->items, capacity, sizeof(*items));

	if (!items)
		return -ENOMEM;
	queue->items = items;

	struct transition *const scratch = reallocarray(queue->scratch, capacity, sizeof(*items));

	if (!scratch)
		return -ENOMEM;
	queue->scratch = scratch;
	queue->capacity = capacity;
	return 0;
}

int transition_queue_add(struct transition_queue *queue, const struct transition *transition)
{
	if (queue->count == queue->capacity && grow(queue))
		return -ENOMEM;
	queue->items[queue->count++] = *transition;
	return 0;
}

bool transition_queue_is_full(const struct transition_queue *queue)
{
	return queue->count >= COUNT_MAX;
}

static size_t run_end(const struct transition_queue *queue, size_t start)
{
	size_t end = start < queue->count ? start + 1 : start;

	while (end < queue->count && queue->items[end - 1].time <= queue->items[end].time)
		end++;
	return end;
}

static void merge(struct transition_queue *queue, size_t start, size_t middle, size_t end)
{
	const struct transition *const items = queue->items;
	size_t left = start;
	size_t right = middle;

	for (size_t out = start; out < end; out++) {
		const bool take_left =
			right == end || (left < middle && items[left].time <= items[right].time);

		queue->scratch[out] = items[take_left ? left++ : right++];
	}
}

/* The queue is about one sorted run for each CPU, and merging those beats a general sort. */
static void sort(struct transition_queue *queue)
{
	while (run_end(queue, 0) < queue->count) {
		for (size_t start = 0; start < queue->count;) {
			const size_t middle = run_end(queue, start);
			const size_t end = run_end(queue, middle);

			merge(queue, start, middle, end);
			start = end;
		}

		struct transition *const merged = queue->scratch;

		queue->scratch = queue->items;
		queue->items = merged;
	}
}

void transition_queue_release(struct transition_queue *queue, int64_t time,
			      void (*apply)(void *context, const struct transition *transition),
			      void *context)
{
	size_t released = 0;

	sort(queue);
	while (released < queue->count && queue->items[released].time <= time)
		apply(context, &queue->items[released++]);
	if (!released)
		return;
	queue->count -= released;
	memmove(queue->items, queue->items + released, queue->count * sizeof(*queue->items));
}

void transition_queue_free(struct transition_queue *queue)
{
	free(queue->items);
	free(queue->scratch);
	*queue = (struct transition_queue){ 0 };
}
