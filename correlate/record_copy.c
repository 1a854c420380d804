#include "correlate/record_copy.h"

#include <string.h>

#include "correlate/record_layout.h"

/* Rounded up, so that a list of keys may follow a string. */
static size_t padded(size_t size)
{
	return (size + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
}

static size_t size_behind(const struct record *record, const struct field *field)
{
	const void *target;

	if (field->type != FIELD_STRING && field->type != FIELD_KEYS)
		return 0;
	memcpy(&target, (const char *)record + field->offset, sizeof(target));
	if (!target)
		return 0;
	if (field->type == FIELD_STRING)
		return strlen(target) + 1;
	return (1 + ((const struct key_list *)target)->count) * sizeof(uint64_t);
}

size_t record_borrowed_size(const struct record *record)
{
	size_t size = 0;

	for (const struct field *field = record_layouts[record->kind]; field->type; field++)
		size += padded(size_behind(record, field));
	return size;
}

void record_stop_borrowing(struct record *record, void *room)
{
	for (const struct field *field = record_layouts[record->kind]; field->type; field++) {
		if (field->type != FIELD_STRING && field->type != FIELD_KEYS &&
		    field->type != FIELD_HISTOGRAM)
			continue;

		const void **const pointer = (void *)((char *)record + field->offset);
		const size_t size = room ? size_behind(record, field) : 0;

		*pointer = size ? memcpy(room, *pointer, size) : NULL;
		if (size)
			room = (char *)room + padded(size);
	}
}
