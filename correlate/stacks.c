#include "correlate/stacks.h"

#include <string.h>

#include "correlate/decimal.h"
#include "correlate/sorted_table.h"

/* A comma and the digits of an id. */
#define ID_TEXT_SIZE 21

static void put_frame(struct store *store, struct ids *ids, const struct record_frame *frame)
{
	const int64_t id = ids_row(ids, ROW_FRAME, frame->frame);
	const int64_t function_id = ids_string(ids, frame->function);
	const int64_t module_id = ids_string(ids, frame->module);
	const int64_t file_id = ids_string(ids, frame->file);

	store_run(store, "REPLACE INTO frame VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		  CELLS(INTEGER(id), INTEGER(frame->kind), NONZERO(function_id), NONZERO(module_id),
			NONZERO(file_id), NONZERO(frame->line), NONZERO(frame->address),
			INTEGER(frame->inlined != 0)));
}

static void put_stack(struct store *store, struct ids *ids, const struct record_stack *stack)
{
	char json[RECORD_KEYS_MAX * ID_TEXT_SIZE + 3];
	char *next = json;

	*next++ = '[';
	for (size_t i = 0; stack->frames && i < stack->frames->count; i++) {
		if (i)
			*next++ = ',';
		next = decimal_put(next, (uint64_t)ids_row(ids, ROW_FRAME, stack->frames->keys[i]));
	}
	memcpy(next, "]", sizeof("]"));

	const int64_t id = ids_row(ids, ROW_STACK, stack->stack);

	store_run(store, "REPLACE INTO stack VALUES (?, ?)", CELLS(INTEGER(id), TEXT(json)));
}

static void put_sample(struct store *store, struct ids *ids, const struct record_sample *sample)
{
	const int64_t thread_id = ids_row(ids, ROW_THREAD, sample->thread);
	const int64_t stack_id = ids_row(ids, ROW_STACK, sample->stack);

	store_run(store, "INSERT INTO sample VALUES (?, ?, ?, ?)",
		  CELLS(INTEGER(thread_id), INTEGER(store_time(store, sample->time)),
			INTEGER(sample->cpu), NONZERO(stack_id)));
}

/* How long a call in progress lasts is not known until the last pass. */
static void put_wait(struct stacks *stacks, const struct record_wait_stack *wait)
{
	const int64_t thread_id = ids_row(stacks->ids, ROW_THREAD, wait->thread);
	const int64_t start = MAX(store_time(stacks->store, wait->start), 0);
	const int64_t stack_id = ids_row(stacks->ids, ROW_STACK, wait->stack);
	const int64_t function_id = ids_string(stacks->ids, wait->function);

	if (wait->in_progress)
		store_run(stacks->store, "INSERT OR IGNORE INTO open_wait VALUES (?, ?, ?, ?)",
			  CELLS(INTEGER(thread_id), INTEGER(start), NONZERO(stack_id),
				NONZERO(function_id)));
	else
		row_sorter_add(&stacks->waits,
			       CELLS(INTEGER(thread_id), INTEGER(start), INTEGER(wait->duration),
				     NONZERO(stack_id), NONZERO(function_id)));
}

static void put_cuda(struct store *store, struct ids *ids, const struct record_cuda_stack *call)
{
	const int64_t thread_id = ids_row(ids, ROW_THREAD, call->thread);
	const int64_t stack_id = ids_row(ids, ROW_STACK, call->stack);

	store_run(store, "REPLACE INTO cuda_stack VALUES (?, ?, ?, ?)",
		  CELLS(INTEGER(thread_id), INTEGER(call->correlation),
			INTEGER(store_time(store, call->time)), NONZERO(stack_id)));
}

void stacks_put(struct stacks *stacks, const struct record *record)
{
	struct store *const store = stacks->store;
	struct ids *const ids = stacks->ids;

	switch (record->kind) {
	case RECORD_FRAME:
		put_frame(store, ids, &record->frame);
		break;
	case RECORD_STACK:
		put_stack(store, ids, &record->stack);
		break;
	case RECORD_SAMPLE:
		put_sample(store, ids, &record->sample);
		break;
	case RECORD_WAIT_STACK:
		put_wait(stacks, &record->wait_stack);
		break;
	case RECORD_CUDA_STACK:
		put_cuda(store, ids, &record->cuda_stack);
		break;
	default:
		break;
	}
}

void stacks_finish(struct stacks *stacks)
{
	sorted_table_write(&stacks->waits, "wait_stack", TIES_KEEP_LAST);
}

void stacks_free(struct stacks *stacks)
{
	row_sorter_free(&stacks->waits);
}
