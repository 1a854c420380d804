/*
 * What a report is: a name, a query over the public views, and its columns. To add one, define it
 * in a report_NAME.c and list it in reports.c.
 *
 * The query yields the rows in any order, with a `process_id` and a `thread_id`, which are NULL in
 * a row that spans several. table.c adds `pid`, `tid`, `comm`, `label`, `rank`, `host` and
 * `percent`, and sorts. The query may use what reader.h lists, and the parameters that
 * bind_options() in table.c sets.
 */
#ifndef USERSPACE_REPORT_REPORT_H
#define USERSPACE_REPORT_REPORT_H

#include <stdbool.h>
#include <stddef.h>

#include "correlate/places.h"

enum column_type {
	COLUMN_ID,
	COLUMN_COUNT,
	COLUMN_NS,
	COLUMN_FRACTIONAL_NS,
	COLUMN_PERCENT,
	COLUMN_BYTES,
	COLUMN_FLAG,
	COLUMN_TEXT,
	COLUMN_SIGNATURE, /* text that may be a C++ function's, and is shortened as one */
	COLUMN_PATH,      /* text that is shortened from its start */
	COLUMN_STACKS,    /* from SQL_STACK_LIST(); a tree in text, and absent from CSV */
};

/* What one row covers. */
enum grain {
	GRAIN_TRACE,
	GRAIN_PROCESS,
	GRAIN_THREAD,
};

/* What rows are grouped by, where --sort chooses that, and what -g and --children add. */
enum facet {
	FACET_COMM = 1 << 0,
	FACET_PROCESS = 1 << 1,
	FACET_THREAD = 1 << 2,
	FACET_CALL = 1 << 3,
	FACET_MODULE = 1 << 4,
	FACET_SYMBOL = 1 << 5,
	FACET_SOURCE = 1 << 6,
	FACET_CHILDREN = 1 << 7,
	FACET_STACKS = 1 << 8,
};

#define FACETS_GROUPING (FACET_CHILDREN - 1)

/* For places_coarsen(). */
static inline int facets_place_parts(int facets)
{
	return (facets & FACET_MODULE ? PART_MODULE : 0) |
	       (facets & FACET_SYMBOL ? PART_SYMBOL : 0) |
	       (facets & FACET_SOURCE ? PART_SOURCE : 0);
}

struct column {
	const char *key;     /* in the query, CSV and JSON; part of the interface */
	const char *heading; /* in text; NULL leaves the column out of it */
	enum column_type type;
	enum grain grain; /* the column exists only in rows at least this fine */
	int facet;  /* if not 0, it exists only with one of these; --sort groups by the lowest */
	int unless; /* and with none of these */
	const char *alias; /* perf's name for it, for --sort */

	/* The rest concerns text alone. */
	int expendable;           /* a narrow terminal drops the highest first, and never 0 */
	size_t comfortable;       /* if not 0, the width that others are dropped to give it */
	bool sparse;              /* left out when every row has 0 or NULL */
	bool idle;                /* time that is no cost, and so is dimmed */
	bool is_change;           /* a rise has a "+" */
	const char *estimated_if; /* key of the value that puts "~" before this one */
	const char *cut_if;       /* likewise for ">" */
	const char *shown_as;     /* key of text that is shown instead, or of a NULL */
};

static inline bool column_is_text(const struct column *column)
{
	return column->type == COLUMN_TEXT || column->type == COLUMN_SIGNATURE ||
	       column->type == COLUMN_PATH;
}

struct output;
struct reader;
struct table_options;

struct report {
	const char *name;
	const char *title;
	/* If not NULL, fills temporary tables for the query with what SQL is too slow at. */
	int (*prepare)(struct reader *reader, const struct table_options *options);
	/* If not NULL, says in text what the rows come to. */
	int (*conclude)(struct reader *reader, struct output *output);
	const char *sql;
	const struct column *const *columns; /* ends with NULL */
	enum grain grain;                    /* without --per-thread */
	const char *weight; /* what `percent` is a share of, and rows are sorted by */
	const char *whole;  /* what adds up to 100%, if weights overlap */
	const char *order;  /* what rows are sorted by, if not by weight */

	/* If not 0, --sort chooses the facets, these are the default, and rows have a `command`. */
	int grouping;

	/* Rows of which this holds would bury the rest. They follow, with their own shares. */
	const char *apart;
	const char *apart_title;

	bool is_spare;   /* a crowded overview does without it */
	size_t top_rows; /* if not 0, it shows this many rows however crowded it is */

	/* For saying why there are no rows. The overview's tables need only `needs_cuda`. */
	const char *events;        /* "kernels" */
	const char *events_from;   /* a FROM clause that has a row if the trace has any */
	const char *absence_codes; /* of the diagnostics that tell why it has none, as SQL */
	const char *stacks_flag;   /* the flag of `record` without which rows have no stacks */
	bool needs_cuda;
	bool needs_stacks;
};

#define REPORTS_MAX 16

/* The reports that a user can name. Ends with NULL. */
extern const struct report *const reports[];

/* The overview's tables, each named after the report that tells more. Ends with NULL. */
extern const struct report *const overview_reports[];

/* NULL if there is none of that name. */
const struct report *report_find(const char *name);

#endif
