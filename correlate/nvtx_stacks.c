#include "correlate/nvtx_stacks.h"

#include <errno.h>
#include <stdlib.h>

/* A program that pushes and never pops must not grow the correlator. */
#define HELD_RANGES_MAX 4096

struct open_range {
	struct open_range *outer;
	size_t held; /* this one and those around it */
	int64_t start;
	int64_t name_id;
	int64_t domain_id;
	uint64_t own_tid;
	uint64_t depth;
};

static uint64_t stack_key(uint64_t own_tid, int64_t domain_id)
{
	return (uint64_t)domain_id << 32 | (uint32_t)own_tid;
}

static void write_range(const struct nvtx_stacks *stacks, const struct open_range *range,
			int64_t end, enum unfinished unfinished)
{
	row_sorter_add(stacks->ranges, CELLS(INTEGER(stacks->client), INTEGER(range->own_tid),
					     INTEGER(range->start), INTEGER(MAX(end, range->start)),
					     NONZERO(range->name_id), NONZERO(range->domain_id),
					     INTEGER(range->depth), INTEGER(unfinished), NO_VALUE));
}

static struct open_range *drop(struct open_range *range)
{
	struct open_range *const outer = range->outer;

	free(range);
	return outer;
}

/* Takes the stack out of the map, less the ranges from `depth` on, whose pops must be lost. */
static struct open_range *take_stack(struct nvtx_stacks *stacks, uint64_t key, uint64_t depth)
{
	struct open_range *range = key_map_get(&stacks->innermost, key);

	key_map_remove(&stacks->innermost, key);
	for (; range && range->depth >= depth; range = drop(range))
		stacks->unpaired++;
	return range;
}

static void return_stack(struct nvtx_stacks *stacks, uint64_t key, struct open_range *range)
{
	if (!range || key_map_put(&stacks->innermost, key, range) == 0)
		return;
	store_fail(stacks->store, -ENOMEM);
	while (range)
		range = drop(range);
}

void nvtx_stacks_push(struct nvtx_stacks *stacks, const struct record_nvtx_push *push)
{
	const int64_t domain_id = ids_string(stacks->ids, push->domain);
	const uint64_t key = stack_key(push->own_tid, domain_id);
	struct open_range *const outer = take_stack(stacks, key, push->depth);
	const size_t held = outer ? outer->held + 1 : 1;
	struct open_range *const range = held <= HELD_RANGES_MAX ? malloc(sizeof(*range)) : NULL;

	if (range)
		*range = (struct open_range){ .outer = outer,
					      .held = held,
					      .start = store_time(stacks->store, push->time),
					      .name_id = ids_string(stacks->ids, push->name),
					      .domain_id = domain_id,
					      .own_tid = push->own_tid,
					      .depth = push->depth };
	else if (held <= HELD_RANGES_MAX)
		store_fail(stacks->store, -ENOMEM);
	else
		stacks->unpaired++;
	return_stack(stacks, key, range ? range : outer);
}

void nvtx_stacks_pop(struct nvtx_stacks *stacks, const struct record_nvtx_pop *pop)
{
	const uint64_t key = stack_key(pop->own_tid, ids_string(stacks->ids, pop->domain));
	struct open_range *range = take_stack(stacks, key, pop->depth + 1);
	const bool found = range && range->depth == pop->depth;

	/* After a gap, the push at this depth may be an earlier range's. */
	if (found && !pop->after_gap)
		write_range(stacks, range, store_time(stacks->store, pop->time), 0);
	else
		stacks->unpaired++;
	return_stack(stacks, key, found ? drop(range) : range);
}

struct finishing {
	const struct nvtx_stacks *stacks;
	int64_t end;
};

static bool finish_stack(void *value, void *context)
{
	const struct finishing *const finishing = context;

	for (struct open_range *range = value; range; range = drop(range))
		write_range(finishing->stacks, range, finishing->end, OPEN_AT_END);
	return false;
}

void nvtx_stacks_finish(struct nvtx_stacks *stacks, int64_t end)
{
	struct finishing finishing = { stacks, end };

	key_map_filter(&stacks->innermost, finish_stack, &finishing);
	key_map_clear(&stacks->innermost, NULL);
}
