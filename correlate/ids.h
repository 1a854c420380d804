/*
 * Row ids for strings, threads and processes, made on first use. The full mappings are in temporary
 * tables and memory holds only a cache of them, so it does not grow with the recording.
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

int64_t ids_thread(struct ids *ids, uint64_t key);
int64_t ids_process(struct ids *ids, uint64_t key);

#endif
