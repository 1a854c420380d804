#include "userspace/record/stack_table.h"

#include <string.h>

#include "correlate/hash.h"

static uint64_t frame_key(const struct frame *frame)
{
	uint64_t hash = hash_number(hash_number((uint64_t)frame->line << 8 |
						(uint64_t)frame->inlined << 7 | frame->kind) ^
				    (frame->function ? 0 : frame->address));

	hash = hash_number(hash ^ hash_text(frame->function));
	hash = hash_number(hash ^ hash_text(frame->module));
	return hash_number(hash ^ hash_text(frame->file)) | 1;
}

static bool is_new(uint64_t *sent, uint64_t key)
{
	uint64_t *const slot = &sent[(key >> 1) % STACK_TABLE_SIZE];
	const bool was_sent = *slot == key;

	*slot = key;
	return !was_sent;
}

static int define_frame(const struct record_sink *sink, const struct frame *frame, uint64_t key)
{
	const struct record_frame definition = {
		.frame = key,
		.kind = frame->kind,
		.function = frame->function,
		.module = frame->module,
		.file = frame->file,
		.line = frame->line,
		.address = frame->function ? 0 : frame->address,
		.inlined = frame->inlined,
	};

	return record_put(sink, &(struct record){ RECORD_FRAME, .frame = definition });
}

int stack_table_define(struct stack_table *table, const struct record_sink *sink,
		       const struct frame *frames, size_t count, uint64_t *key)
{
	uint64_t *const keys = table->keys.keys;
	int error = 0;

	for (size_t i = 0; i < count; i++)
		keys[i] = frame_key(&frames[i]);
	table->keys.count = count;
	*key = count ? hash_bytes(keys, count * sizeof(*keys)) | 1 : 0;
	if (!count || !is_new(table->stacks_sent, *key))
		return 0;
	table->has_sent = true;
	for (size_t i = 0; !error && i < count; i++) {
		if (is_new(table->frames_sent, keys[i]))
			error = define_frame(sink, &frames[i], keys[i]);
	}
	return error ? error
		     : record_put(sink, &(struct record){ RECORD_STACK,
							  .stack = { *key, &table->keys } });
}

/* A quiet flight recorder asks every second. */
void stack_table_forget(struct stack_table *table)
{
	if (table->has_sent)
		memset(table, 0, sizeof(*table));
}
