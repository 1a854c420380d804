/*
 * What a report is: a name, a query over the public views, and its columns. To add one, define it
 * in a report_NAME.c and list it in reports.c.
 *
 * The query yields the rows in any order, with a `process_id` and a `thread_id`, which are NULL in
 * a row that spans several. table.c adds `pid`, `tid`, `comm` and `percent`, and sorts. The query
 * may use what reader.h lists, and the parameters :per_thread and :base_names.
 */
#ifndef USERSPACE_REPORT_REPORT_H
#define USERSPACE_REPORT_REPORT_H

#include <stdbool.h>
#include <stddef.h>

enum column_type {
	COLUMN_ID,
	COLUMN_COUNT,
	COLUMN_NS,
	COLUMN_FRACTIONAL_NS,
	COLUMN_PERCENT,
	COLUMN_FLAG,
	COLUMN_TEXT,
	COLUMN_SIGNATURE, /* text that may be a C++ function's, and is shortened as one */
};

/* What one row covers. */
enum grain {
	GRAIN_TRACE,
	GRAIN_PROCESS,
	GRAIN_THREAD,
};

struct column {
	const char *key;     /* in the query, CSV and JSON; part of the interface */
	const char *heading; /* in text; NULL leaves the column out of it */
	enum column_type type;
	enum grain grain; /* the column exists only in rows at least this fine */

	/* The rest concerns text alone. */
	int expendable;           /* a narrow terminal drops the highest first, and never 0 */
	bool sparse;              /* left out when every row has 0 or NULL */
	bool idle;                /* time that is no cost, and so is dimmed */
	const char *estimated_if; /* key of the value that puts "~" before this one */
	const char *cut_if;       /* likewise for ">" */
};

static inline bool column_is_text(const struct column *column)
{
	return column->type == COLUMN_TEXT || column->type == COLUMN_SIGNATURE;
}

struct report {
	const char *name;
	const char *title;
	const char *sql;
	const struct column *const *columns; /* ends with NULL */
	enum grain grain;                    /* without --per-thread */
	const char *weight; /* what `percent` is a share of, and rows are sorted by */

	/* For saying why there are no rows. The overview's tables need only the last. */
	const char *events;      /* "kernels" */
	const char *events_from; /* a FROM clause that has a row if the trace has any */
	bool needs_cuda;
};

#define REPORTS_MAX 16

/* The reports that a user can name. Ends with NULL. */
extern const struct report *const reports[];

/* The overview's tables, each named after the report that tells more. Ends with NULL. */
extern const struct report *const overview_reports[];

/* NULL if there is none of that name. */
const struct report *report_find(const char *name);

#endif
