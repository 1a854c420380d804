/* What a merge does with each table of schema.sql, and with each of its columns. */
#ifndef CORRELATE_MERGE_TABLES_H
#define CORRELATE_MERGE_TABLES_H

#include <stdbool.h>
#include <stddef.h>

#define MERGE_COLUMNS_MAX 20

enum role {
	/* Ids, which name the kind of row that they lead to. */
	ROLE_STRING,
	ROLE_FILE,
	ROLE_FRAME,
	ROLE_STACK,
	ROLE_SHAPE,
	ROLE_PROCESS,
	ROLE_THREAD,
	ROLE_GPU,
	ROLE_MAPPED_LIMIT,
	ROLE_CALL = ROLE_MAPPED_LIMIT,

	ROLE_NUMBER,
	ROLE_REAL,
	ROLE_TEXT,
	ROLE_TIME,
	ROLE_DURATION,
	ROLE_TIE,    /* tells apart the rows of several inputs that start together */
	ROLE_FRAMES, /* a JSON array of frames' ids */
	ROLE_INPUT,
};

enum treatment {
	TREAT_EVENTS,   /* copied, but for what an earlier input has said */
	TREAT_SHARED,   /* equal rows become one; the first column is the id */
	TREAT_BY_HAND,  /* another file of merge/ sees to it */
	TREAT_REDERIVE, /* schema.sql or timeline_file_finish() fills it */
};

/* What becomes of a row that begins before an earlier input's end, and ends after it. */
enum straddling {
	STRADDLING_DROPPED,
	STRADDLING_JOINED, /* with the part of it that the earlier input has */
	STRADDLING_CALL,   /* the same, and its count is mended */
	STRADDLING_COUNT,
};

struct merge_column {
	const char *name;
	enum role role;
};

struct merge_table {
	const char *name;
	enum treatment treatment;
	struct merge_column columns[MERGE_COLUMNS_MAX + 1]; /* as in the schema; then no name */

	/* Of events. Without an `owner`, which is a thread or a process, all rows are copied. */
	const char *owner;
	const char *time;
	enum straddling straddling;
	const char *likeness; /* a column in which the parts of a joined row agree */
};

/* Each comes after those that its ids lead to. The last has no name. */
extern const struct merge_table merge_tables[];

size_t merge_column_count(const struct merge_table *table);

/* The place of a column, or -1 if the table has none of that name or `name` is NULL. */
int merge_column_find(const struct merge_table *table, const char *name);

#endif
