/*
 * A trace opened for queries. Beside the public views, they can use:
 *
 *   chosen_threads     the thread_id of each thread that the filter chooses
 *   chosen_processes   the process_id of each process that it chooses as a whole
 *   :all_threads       true if there is no filter but --time
 *   :all_time          true if there is no --time
 *   :several_hosts     true if a pid alone may be of several processes at once
 *   :summarised        true if the views of groups.h, which are there too, read summaries
 *   the functions of filter.h, heaviest.h, names.h, stack_functions.h, statistics.h and totals.h
 *
 * A function that fails has printed one line, and returns NULL or a negative errno.
 */
#ifndef USERSPACE_REPORT_READER_H
#define USERSPACE_REPORT_READER_H

#include <sqlite3.h>

#include "correlate/callstacks.h"
#include "correlate/period.h"
#include "userspace/report/filter.h"

struct reader;

/* Borrows both arguments. */
struct reader *reader_open(const char *path, const struct filter *filter);
void reader_close(struct reader *reader);

sqlite3 *reader_database(const struct reader *reader);
const struct filter *reader_filter(const struct reader *reader);
bool reader_reads_summaries(const struct reader *reader);
bool reader_has_several_ranks(const struct reader *reader);
bool reader_has_several_hosts(const struct reader *reader);
struct callstacks *reader_callstacks(const struct reader *reader);
struct places *reader_places(const struct reader *reader);

/* What --time chooses. */
struct period reader_period(const struct reader *reader);

/* See callstacks_show_interpreter(). */
void reader_show_interpreter(struct reader *reader);

/* `format` is as for sqlite3_mprintf(), and joins pieces of SQL. Values are bound instead. */
__attribute__((format(printf, 2, 3))) sqlite3_stmt *reader_prepare(struct reader *reader,
								   const char *format, ...);

/* A parameter that the statement does not have is ignored. */
int reader_bind(struct reader *reader, sqlite3_stmt *statement, const char *name, int64_t value);
int reader_bind_text(struct reader *reader, sqlite3_stmt *statement, const char *name,
		     const char *text);

/* 1 for a row and 0 at the end. */
int reader_step(struct reader *reader, sqlite3_stmt *statement);

/* Steps once, as reader_step() does, and finalizes. Takes the NULL of a failed reader_prepare(). */
int reader_run(struct reader *reader, sqlite3_stmt *statement);

/* Runs a statement that yields no rows with these values for its `?`, and readies it for more. */
int reader_insert(struct reader *reader, sqlite3_stmt *statement, const int64_t *values,
		  size_t count);

/* Prints one line about a negative errno from correlate/, and returns it. Passes 0 through. */
int reader_check(const struct reader *reader, int error);

/* A column of the current row, or "" for NULL. */
const char *reader_text(sqlite3_stmt *statement, int column);

/* The stack whose id is in a column of the current row. It lasts until another is read. */
const struct callstack *reader_stack(struct reader *reader, sqlite3_stmt *statement, int column);

#endif
