/* The step from a sorter to a WITHOUT ROWID table or an index. */
#ifndef CORRELATE_SORTED_TABLE_H
#define CORRELATE_SORTED_TABLE_H

#include "correlate/row_sorter.h"

/* What becomes of rows that the sorter finds equal. */
enum ties {
	TIES_KEEP_ALL, /* the next column ascends, and is part of the key */
	TIES_NUMBER,   /* the next column is 0, and is part of the key: it gets 0, 1, 2 and so on */
	TIES_KEEP_FIRST,
	TIES_KEEP_LAST,
};

/* Fills the empty table or index `name`, as btree_writer.h describes, and frees the sorter. */
void sorted_table_write(struct row_sorter *sorter, const char *name, enum ties ties);

#endif
