/*
 * A page's data while it is written, and the parts that write it, a file for each. A part adds
 * members to one JSON object, which page/data.d.ts describes. Each function returns 0, or a
 * negative errno once it has printed one line.
 */
#ifndef USERSPACE_VIEW_DRAFT_H
#define USERSPACE_VIEW_DRAFT_H

#include "correlate/key_map.h"
#include "userspace/report/output.h"
#include "userspace/report/reader.h"
#include "userspace/view/lanes.h"

/* Ids, each once, in the order of their first mention. */
struct mentions {
	struct key_map seen;
	int64_t *ids;
	size_t count;
	size_t capacity;
};

struct draft {
	struct reader *reader;
	struct output json;
	struct lanes lanes;
	struct mentions names; /* from intern() */
	struct mentions stacks;
};

int draft_out_of_memory(void);

/* VALUE_NONE is ignored. */
int mentions_add(struct mentions *mentions, int64_t id);
void mentions_release(struct mentions *mentions);

/* VALUE_NONE for NULL. */
int64_t draft_column(sqlite3_stmt *row, int column);

/* A member that follows another. VALUE_NONE is null. */
void draft_value(struct draft *draft, const char *key, int64_t value);

/* A member that lists a query's rows, as objects with its columns' names for keys. */
int draft_rows(struct draft *draft, const char *key, const char *sql);

/* The parts, in the order in which they run. */
int facts_write(struct draft *draft);
int answer_write(struct draft *draft); /* and chooses the stalls that the lanes keep */
int tables_write(struct draft *draft);
int flames_write(struct draft *draft);
int tracks_write(struct draft *draft);     /* and fills the lanes */
int dictionary_write(struct draft *draft); /* of what the others mentioned */

/* The lanes' items, a column at a time, for page/events.js. The caller checks the stream. */
void tracks_write_items(const struct lanes *lanes, FILE *stream);

#endif
