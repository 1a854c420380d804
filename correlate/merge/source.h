/*
 * One input while it is read, and where its ids and times lie in the merged timeline. A failure to
 * read goes to its own store, and a failure to write to the output's.
 */
#ifndef CORRELATE_MERGE_SOURCE_H
#define CORRELATE_MERGE_SOURCE_H

#include "correlate/ids.h"
#include "correlate/merge/tables.h"

struct mapping {
	int64_t id;
	bool is_shared;          /* an earlier input has the task too */
	bool has_ended;          /* and so no later input has anything to add */
	uint64_t tables_covered; /* a bit for each of merge_tables[] that has got a row of it */
};

struct source {
	struct store store;
	struct store *output;
	struct ids *ids;
	int64_t input;

	int64_t start; /* which is added to each time */
	int64_t end;
	int64_t call_base;
	int64_t tie_base;
	struct key_map mappings[ROLE_MAPPED_LIMIT];
};

/* It needs `output`, `ids` and `input` set, and all else zero. */
void source_open(struct source *source, int fd);
void source_close(struct source *source);

/* As store_next(), and also false once the output has failed. */
bool source_next(struct source *source, sqlite3_stmt *rows);

/* NULL after a failure. */
struct mapping *source_map(struct source *source, enum role role, int64_t own_id, int64_t id);

/* NULL if no row of the input has that id. */
struct mapping *source_find(const struct source *source, enum role role, int64_t own_id);

/* A column as the merged timeline has it. Text lasts as long as the row. */
struct cell source_cell(struct source *source, sqlite3_stmt *row, int column, enum role role);

#endif
