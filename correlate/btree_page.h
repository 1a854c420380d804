/* A page of a table or an index, as "Database File Format" in SQLite's manual describes it. */
#ifndef CORRELATE_BTREE_PAGE_H
#define CORRELATE_BTREE_PAGE_H

#include <stdint.h>

#define BTREE_PAGE_SIZE 8192

/* Offsets in a page. Only an interior page has the last, and pointers to the cells come next. */
#define BTREE_TYPE          0
#define BTREE_CELL_COUNT    3
#define BTREE_CONTENT_START 5
#define BTREE_LAST_CHILD    8

#define BTREE_POINTER_SIZE 2
/* An interior page's cell starts with the child that has the rows before it. */
#define BTREE_CHILD_SIZE 4U

/* The bits of a page's type. */
#define BTREE_KEYED    0x02 /* of an index or a WITHOUT ROWID table; any cell is a row */
#define BTREE_NUMBERED 0x05 /* only a leaf's cells are rows */
#define BTREE_LEAF     0x08

/* Our rows are so short that a page has dozens of children, and a file has under 2^32 pages. */
#define BTREE_LEVELS_MAX 8

/* Pages are numbered from 1. */
static inline int64_t btree_page_offset(uint32_t number)
{
	return ((int64_t)number - 1) * BTREE_PAGE_SIZE;
}

#endif
