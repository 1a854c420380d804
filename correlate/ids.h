/*
 * Row ids for strings and for whatever has a key, made on first use. The full mappings are in
 * temporary tables and memory holds only a cache of them, so it does not grow with the recording.
 * Each function returns 0 for a NULL string or key 0, and after the store has failed.
 */
#ifndef CORRELATE_IDS_H
#define CORRELATE_IDS_H

#include "correlate/store.h"

struct ids;

struct ids *ids_new(struct store *store);
void ids_free(struct ids *ids);

int64_t ids_string(struct ids *ids, const char *text);

/* The string that a symbol demangles to, or the symbol's own if it is not mangled. */
int64_t ids_demangled(struct ids *ids, const char *symbol);

enum keyed_row {
	ROW_THREAD,
	ROW_PROCESS,
	ROW_FILE,
	ROW_FRAME,
	ROW_STACK,
	ROW_SHAPE,
	ROW_KINDS,
};

/* A new row is empty until a record describes it. */
int64_t ids_row(struct ids *ids, enum keyed_row kind, uint64_t key);

/* Whether the last ids_row() made its row. */
bool ids_row_was_new(const struct ids *ids);

#endif
