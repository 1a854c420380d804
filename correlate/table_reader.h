/*
 * Reads a large table of integers and NULLs in any timeline: by btree_reader.h if that can, and
 * otherwise by queries. The functions are as described there. Once it has given false,
 * table_reader_next() must not be called until the next seek.
 */
#ifndef CORRELATE_TABLE_READER_H
#define CORRELATE_TABLE_READER_H

#include "correlate/btree_reader.h"
#include "correlate/packed_row.h"

enum large_table {
	TABLE_THREAD_STATE,
	TABLE_SYSCALL,
	TABLE_WAIT_STACK,
	TABLE_CUDA_CALL,
	TABLE_CUDA_CALL_BY_THREAD, /* the index: thread_id, api, start_ns and id */
	TABLE_GPU_OP,
	TABLE_NVTX_RANGE,
	LARGE_TABLES,
};

struct table_reader {
	struct store *store;
	enum large_table table;
	struct btree_reader *pages;
	sqlite3_stmt *rows; /* the one of these that is being read */
	sqlite3_stmt *all_rows;
	sqlite3_stmt *rows_from[BACKWARDS + 1];
	sqlite3_stmt *one_row;
};

struct table_reader table_reader_open(struct store *store, enum large_table table);

/* It also accepts all zeros. */
void table_reader_close(struct table_reader *reader);

/* The key has the table's first columns, up to `start_ns`. */
void table_reader_seek(struct table_reader *reader, const int64_t *key, enum direction direction);

/* Lets go of the tables until the next seek. None can be dropped under an unfinished query. */
void table_reader_pause(struct table_reader *reader);

bool table_reader_next(struct table_reader *reader, struct cell *cells, size_t count);
bool table_reader_find(struct table_reader *reader, int64_t rowid, struct cell *cells,
		       size_t count);

/* A reader that keeps the row that it read last. */
struct table_cursor {
	struct table_reader table;
	size_t column_count;
	bool has_row;
	struct cell row[PACKED_COLUMNS_MAX];
};

/* It has no row until it advances. */
static inline struct table_cursor table_cursor_open(struct store *store, enum large_table table,
						    size_t count)
{
	return (struct table_cursor){ table_reader_open(store, table), .column_count = count };
}

static inline void table_cursor_advance(struct table_cursor *cursor)
{
	cursor->has_row = table_reader_next(&cursor->table, cursor->row, cursor->column_count);
}

/* For the tables whose rows start with their thread. */
static inline bool table_cursor_is_in(const struct table_cursor *cursor, int64_t thread)
{
	return cursor->has_row && cursor->row[0].integer == thread;
}

#endif
