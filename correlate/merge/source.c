#include "correlate/merge/source.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/sqlite_descriptor.h"

/* Beyond this a trace is damaged, and sums of such numbers could overflow. */
#define ROW_NUMBER_MAX ((int64_t)1 << 40)
/* Likewise for an interval that is this much longer than its recording: a day. */
#define OVERHANG_MAX_NS (86400 * (int64_t)1000000000)

void source_open(struct source *source, int fd)
{
	store_fail(&source->store, sqlite_descriptor_open(fd, &source->store.db));
}

void source_close(struct source *source)
{
	for (size_t i = 0; i < ARRAY_SIZE(source->mappings); i++)
		key_map_clear(&source->mappings[i], free);
	store_release(&source->store);
	/* It was only read. */
	(void)sqlite3_close(source->store.db);
}

bool source_next(struct source *source, sqlite3_stmt *rows)
{
	return !source->output->error && store_next(&source->store, rows);
}

struct mapping *source_map(struct source *source, enum role role, int64_t own_id, int64_t id)
{
	struct mapping *const mapping =
		source_find(source, role, own_id)
			?: key_map_put_new(&source->mappings[role], (uint64_t)own_id,
					   sizeof(*mapping));

	if (mapping)
		mapping->id = id;
	else
		store_fail(source->output, -ENOMEM);
	return mapping;
}

struct mapping *source_find(const struct source *source, enum role role, int64_t own_id)
{
	return key_map_get(&source->mappings[role], (uint64_t)own_id);
}

static struct cell text_in(struct source *source, sqlite3_stmt *row, int column)
{
	const char *const text = (const char *)sqlite3_column_text(row, column);

	if (!text)
		store_fail(source->output, -ENOMEM);
	return TEXT(text);
}

static struct cell after(struct source *source, int64_t base, int64_t number)
{
	if (number >= 0 && number < ROW_NUMBER_MAX)
		return INTEGER(base + number);
	store_fail(&source->store, -EBADMSG);
	return NO_VALUE;
}

static struct cell mapped(const struct source *source, enum role role, int64_t own_id)
{
	const struct mapping *const mapping = source_find(source, role, own_id);

	return mapping ? INTEGER(mapping->id) : NO_VALUE;
}

/* What is not text is made a number, since btree_reader.h trusts the tables to hold no other. */
struct cell source_cell(struct source *source, sqlite3_stmt *row, int column, enum role role)
{
	if (role == ROLE_INPUT)
		return INTEGER(source->input);
	if (sqlite3_column_type(row, column) == SQLITE_NULL)
		return NO_VALUE;
	switch (role) {
	case ROLE_NUMBER:
		return INTEGER(sqlite3_column_int64(row, column));
	case ROLE_REAL:
		return REAL(sqlite3_column_double(row, column));
	case ROLE_TEXT:
	case ROLE_FRAMES:
		return text_in(source, row, column);
	case ROLE_TIME: {
		const int64_t time = store_column_time(row, column) + source->start;

		return INTEGER(MIN(time, STORE_TIME_MAX));
	}
	case ROLE_DURATION: {
		const int64_t ns = store_column_duration(row, column);

		return INTEGER(MIN(ns, source->end - source->start + OVERHANG_MAX_NS));
	}
	case ROLE_CALL:
		return after(source, source->call_base, sqlite3_column_int64(row, column));
	case ROLE_TIE:
		return after(source, source->tie_base, sqlite3_column_int64(row, column));
	default:
		return mapped(source, role, sqlite3_column_int64(row, column));
	}
}
