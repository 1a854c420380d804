#include "userspace/stacks/python_codes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/key_map.h"
#include "correlate/macros.h"

struct entry {
	uint64_t key;
	uint64_t last_used;
	size_t cost;
	const char *name;
	const char *file;
	struct python_lines lines;
	/* Most frames wait in the same call as last time, which saves a pass over the table. */
	int32_t last_offset;
	uint32_t last_line;
	char bytes[];
};

struct python_codes {
	struct key_map entries;
	size_t budget;
	size_t cost;
	uint64_t clock;   /* counts uses */
	uint64_t horizon; /* no entry was last used before it */
	void (*forget)(void *context, uint64_t key);
	void *context;
};

struct python_codes *python_codes_new(size_t budget, void (*forget)(void *context, uint64_t key),
				      void *context)
{
	struct python_codes *const codes = malloc(sizeof(*codes));

	if (codes)
		*codes = (struct python_codes){ .budget = budget,
						.forget = forget,
						.context = context };
	return codes;
}

void python_codes_free(struct python_codes *codes)
{
	if (!codes)
		return;
	key_map_clear(&codes->entries, free);
	free(codes);
}

static bool keep_if_recent(void *value, void *context)
{
	struct python_codes *const codes = context;
	struct entry *const entry = value;

	if (entry->last_used >= codes->horizon)
		return true;
	codes->forget(codes->context, entry->key);
	codes->cost -= entry->cost;
	free(entry);
	return false;
}

/* Frees a quarter of the budget at once, since each round passes over all entries. */
static void make_room(struct python_codes *codes)
{
	while (codes->cost > codes->budget / 4 * 3) {
		codes->horizon += (codes->clock - codes->horizon) / 4 + 1;
		key_map_filter(&codes->entries, keep_if_recent, codes);
	}
}

static struct entry *new_entry(const struct python_code *code)
{
	const size_t size = sizeof(struct entry) + python_text_room(&code->name) +
			    python_text_room(&code->file) + code->lines.size;
	struct entry *const entry = malloc(size);

	if (!entry)
		return NULL;

	char *const name = entry->bytes;
	char *const file = name + python_text_to_utf8(&code->name, name) + 1;
	char *const table = file + python_text_to_utf8(&code->file, file) + 1;

	entry->cost = MAX(size, PYTHON_CODE_MIN_COST);
	entry->name = *name ? name : NULL;
	entry->file = *file ? file : NULL;
	entry->lines = code->lines;
	entry->lines.table = memcpy(table, code->lines.table, code->lines.size);
	entry->last_offset = -1;
	entry->last_line = python_lines_find(&entry->lines, entry->last_offset);
	return entry;
}

int python_codes_add(struct python_codes *codes, uint64_t key, const struct python_code *code)
{
	/* Two threads can meet a code object for the first time together. */
	if (key_map_get(&codes->entries, key))
		return 0;
	if (codes->cost > codes->budget)
		make_room(codes);

	struct entry *const entry = new_entry(code);

	if (!entry || key_map_put(&codes->entries, key, entry)) {
		free(entry);
		return -ENOMEM;
	}
	entry->key = key;
	entry->last_used = codes->clock++;
	codes->cost += entry->cost;
	return 0;
}

bool python_codes_name(struct python_codes *codes, uint64_t key, int32_t offset,
		       struct frame *frame)
{
	struct entry *const entry = key_map_get(&codes->entries, key);

	*frame = (struct frame){ .kind = FRAME_PYTHON };
	if (!entry)
		return false;
	if (entry->last_offset != offset) {
		entry->last_offset = offset;
		entry->last_line = python_lines_find(&entry->lines, offset);
	}
	entry->last_used = codes->clock++;
	frame->function = entry->name;
	frame->file = entry->file;
	frame->line = entry->last_line;
	return true;
}
