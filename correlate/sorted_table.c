#include "correlate/sorted_table.h"

#include "correlate/btree_writer.h"

static void renumber(uint8_t *packed, size_t column, int64_t number)
{
	struct cell cells[PACKED_COLUMNS_MAX];
	const size_t count = packed_row_read(packed, cells, ARRAY_SIZE(cells));

	cells[column] = INTEGER(number);
	packed_row_write(packed, cells, count);
}

/* Each row is held back until the next has shown whether it replaces it. */
static void copy_rows(struct row_sorter *sorter, const struct sorted_row *row, enum ties ties,
		      struct btree_writer *writer)
{
	uint8_t held[PACKED_ROW_ROOM] = { 0 };
	struct sorted_row last = *row;
	int64_t tie = 0;

	packed_copy(held, row->packed, packed_row_size(row->packed));
	while ((row = row_sorter_next(sorter))) {
		tie = sorted_row_compare(&last, row) ? 0 : tie + 1;
		if (tie && ties == TIES_KEEP_FIRST)
			continue;
		if (!tie || ties != TIES_KEEP_LAST)
			btree_writer_add_keyed(writer, held);
		last = *row;
		packed_copy(held, row->packed, packed_row_size(row->packed));
		if (tie && ties == TIES_NUMBER)
			renumber(held, sorter->key_count, tie);
	}
	btree_writer_add_keyed(writer, held);
}

void sorted_table_write(struct row_sorter *sorter, const char *name, enum ties ties)
{
	const struct sorted_row *const first = row_sorter_next(sorter);
	struct btree_writer *const writer = first ? btree_writer_open(sorter->store, name) : NULL;

	if (writer)
		copy_rows(sorter, first, ties, writer);
	btree_writer_close(writer);
	row_sorter_free(sorter);
}
