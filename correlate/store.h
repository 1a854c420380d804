/*
 * What the parts of the timeline writer share: the database, the timeline's zero, and the first
 * error. As with a stdio stream, a failure is remembered and later calls do nothing, so a caller
 * checks `error` once after a piece of work.
 */
#ifndef CORRELATE_STORE_H
#define CORRELATE_STORE_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "correlate/key_map.h"
#include "correlate/macros.h"
#include "correlate/records.h"

/* Times are held within this, so that sums and differences of them cannot overflow. */
#define STORE_TIME_MAX (INT64_MAX / 4)

/* The bits of the views' `unfinished` column. */
enum unfinished {
	OPEN_AT_END = 1,
	OPEN_AT_START = 2,
};

struct store {
	sqlite3 *db;
	int error; /* a negative errno */
	uint64_t origin;
	struct key_map statements;
	int (*is_cancelled)(void *context); /* may be NULL */
	void *context;
};

enum cell_type {
	CELL_NULL,
	CELL_INTEGER,
	CELL_REAL,
	CELL_TEXT,
	CELL_BYTES,
};

/* One parameter of a statement. Were there padding, GCC would clear each row before filling it. */
struct cell {
	uint64_t type;
	union {
		int64_t integer;
		double real;
		const char *text;
	};
};

#define NO_VALUE       ((struct cell){ .type = CELL_NULL, .integer = 0 })
#define INTEGER(value) ((struct cell){ .type = CELL_INTEGER, .integer = (int64_t)(value) })
#define NONZERO(value) cell_unless_zero((int64_t)(value))
#define REAL(value)    ((struct cell){ .type = CELL_REAL, .real = (value) })
/* Invalid UTF-8 is repaired in TEXT and kept in BYTES. Either may be NULL. A query does not copy
 * it. */
#define TEXT(value)  ((struct cell){ .type = CELL_TEXT, .text = (value) })
#define BYTES(value) ((struct cell){ .type = CELL_BYTES, .text = (value) })

static inline struct cell cell_unless_zero(int64_t value)
{
	return (struct cell){ .type = value ? CELL_INTEGER : CELL_NULL, .integer = value };
}

/* The last two arguments of the functions below. */
#define CELLS(...) \
	(const struct cell[]){ __VA_ARGS__ }, ARRAY_SIZE(((struct cell[]){ __VA_ARGS__ }))

/* `sql` must be a constant: it is prepared once, and found again by its address. */
void store_run(struct store *store, const char *sql, const struct cell *cells, size_t count);

/* Runs an INSERT. Returns the new row's id, or 0 if none was added. */
int64_t store_insert(struct store *store, const char *sql, const struct cell *cells, size_t count);

/* The first value that a query returns, or 0. */
int64_t store_query(struct store *store, const char *sql, const struct cell *cells, size_t count);

/* The same as text to free(), or NULL. */
char *store_query_text(struct store *store, const char *sql, const struct cell *cells,
		       size_t count);

/* A row of the table `string` as text to free(), or NULL. */
char *store_string(struct store *store, int64_t id);

/* Starts a query of many rows, or returns NULL. Starting the same `sql` again ends this one. */
sqlite3_stmt *store_select(struct store *store, const char *sql, const struct cell *cells,
			   size_t count);

/* Moves to the next row. False at the end or after any failure, and `rows` may be NULL. */
bool store_next(struct store *store, sqlite3_stmt *rows);

/* A row's first columns, each as an integer or NULL. */
void store_integers(sqlite3_stmt *row, struct cell *cells, size_t count);

/* Several statements with no parameters. */
void store_script(struct store *store, const char *sql);

/*
 * For work on the pages of a table or index: commits, so that all are in the file, and begins anew.
 * Returns the file, or NULL after a failure.
 */
sqlite3_file *store_commit_for(struct store *store, const char *name, uint32_t *root_page);

void store_fail(struct store *store, int error);

/* The same for an SQLite result code, unless it is SQLITE_OK. */
void store_check(struct store *store, int result);

/* The same for the result of a file's method that has just returned. */
void store_check_file(struct store *store, int result);

/* Long work outside SQLite calls this now and then, so that it can be cancelled. */
void store_poll(struct store *store);

/* A finding of the correlator's own about the whole recording. A count of 0 is no count. */
void store_diagnostic(struct store *store, enum severity severity, const char *code, uint64_t count,
		      const char *message);

/* Frees the statements. The database stays open. */
void store_release(struct store *store);

/* These read a timeline, which may be damaged. */
static inline int64_t store_cell_time(struct cell time)
{
	return MAX(MIN(time.integer, STORE_TIME_MAX), -STORE_TIME_MAX);
}

static inline int64_t store_cell_duration(struct cell duration)
{
	return MAX(MIN(duration.integer, STORE_TIME_MAX), 0);
}

static inline int64_t store_column_time(sqlite3_stmt *row, int column)
{
	return store_cell_time(INTEGER(sqlite3_column_int64(row, column)));
}

static inline int64_t store_column_duration(sqlite3_stmt *row, int column)
{
	return store_cell_duration(INTEGER(sqlite3_column_int64(row, column)));
}

/* From the monotonic clock to the timeline. */
static inline int64_t store_time(const struct store *store, uint64_t time)
{
	const int64_t relative = (int64_t)(time - store->origin);

	return MAX(MIN(relative, STORE_TIME_MAX), -STORE_TIME_MAX);
}

#endif
