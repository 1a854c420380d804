/*
 * A report's rows, worked out and sorted. They wait in a temporary table, so that they can be read
 * twice in bounded memory, and a damaged trace is found before anything is printed.
 *
 * A function that fails has printed one line, and returns NULL or a negative errno.
 */
#ifndef USERSPACE_REPORT_TABLE_H
#define USERSPACE_REPORT_TABLE_H

#include <stdint.h>

#include "userspace/report/reader.h"
#include "userspace/report/report.h"

#define TABLE_COLUMNS_MAX 40

struct table_options {
	bool per_thread;
	bool base_names;
	bool children;
	bool stacks;
	const char *sort; /* see sort.h; NULL for the report's own order */
	double percent_limit;
};

struct table;

struct table *table_open(struct reader *reader, const struct report *report,
			 const struct table_options *options);
void table_close(struct table *table);

const struct report *table_report(const struct table *table);
struct reader *table_reader(const struct table *table);

/* The report's columns that these rows have. Ends with NULL. */
const struct column *const *table_columns(const struct table *table);

/* A column's heading, or NULL if the rows are in the report's own order. */
const char *table_sorted_by(const struct table *table);

size_t table_row_count(const struct table *table);

/* How many more there would be without --percent-limit. */
size_t table_rows_left_out(const struct table *table);

/* Whether the current row is one of those that the report sets apart, which come last. */
bool table_row_is_apart(const struct table *table);

/* Moves to the next row: 1 if there is one and 0 at the end. A table starts before its first. */
int table_next(struct table *table);
void table_rewind(struct table *table);

/* Values in the current row. A key that the table lacks, or a NULL key, reads as NULL, or 0. */
bool table_is_null(const struct table *table, const char *key);
int64_t table_integer(const struct table *table, const char *key);
double table_real(const struct table *table, const char *key);
const char *table_text(const struct table *table, const char *key);

#endif
