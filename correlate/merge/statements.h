/* The SQL that reads and writes a table of tables.h. */
#ifndef CORRELATE_MERGE_STATEMENTS_H
#define CORRELATE_MERGE_STATEMENTS_H

#include "correlate/merge/tables.h"

/* A store finds a statement by its text's address, so these must outlive every store's use. */
struct statements {
	char *select;
	char *insert;
	/*
	 * Of a table whose rows are joined. Removes the row of thread ?1 and likeness ?2 that
	 * reaches the time ?3, and returns its start, its duration and its `unfinished`.
	 */
	char *take_open;
};

/* One for each of merge_tables[], or NULL if memory ran out. */
struct statements *statements_new(void);
void statements_free(struct statements *all);

#endif
