#include "correlate/btree_reader.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/btree_page.h"
#include "correlate/packed_row.h"
#include "correlate/sqlite_file.h"

#define CACHED_PAGES 64

struct page {
	uint32_t number;
	uint32_t cell_count;
	bool is_leaf;
	bool is_numbered;
	uint8_t bytes[BTREE_PAGE_SIZE + PACKED_ROW_ROOM];
};

/* In an interior page, even steps lead to a child, and odd ones to the cell between two. */
struct position {
	uint32_t page;
	uint32_t step;
};

struct btree_reader {
	struct store *store;
	sqlite3_file *file;
	uint32_t root;
	uint32_t last_leaf; /* in which a row was found */
	size_t depth;
	struct position path[BTREE_LEVELS_MAX];
	struct page cache[CACHED_PAGES];
};

struct btree_reader *btree_reader_open(struct store *store, const char *name)
{
	struct btree_reader *const reader = calloc(1, sizeof(*reader));

	if (!reader) {
		store_fail(store, -ENOMEM);
		return NULL;
	}
	reader->store = store;
	reader->file = store_commit_for(store, name, &reader->root);
	reader->path[reader->depth++].page = reader->root;
	if (reader->file)
		return reader;
	free(reader);
	return NULL;
}

void btree_reader_close(struct btree_reader *reader)
{
	free(reader);
}

/* It lasts until the next call. NULL after a failure. */
static const struct page *get_page(struct btree_reader *reader, uint32_t number)
{
	struct page *const page = &reader->cache[number % CACHED_PAGES];

	if (page->number != number && !reader->store->error) {
		store_check_file(reader->store, reader->file->pMethods->xRead(
							reader->file, page->bytes, BTREE_PAGE_SIZE,
							btree_page_offset(number)));
		store_poll(reader->store);
		page->number = number;
		page->cell_count = sqlite_file_number(page->bytes, BTREE_CELL_COUNT, 2);
		page->is_leaf = page->bytes[BTREE_TYPE] & BTREE_LEAF;
		page->is_numbered = (page->bytes[BTREE_TYPE] & ~BTREE_LEAF) == BTREE_NUMBERED;
	}
	return reader->store->error ? NULL : page;
}

/* Where a cell goes on after its child, if it has one. */
static const uint8_t *cell_at(const struct page *page, size_t index)
{
	const size_t child_size = page->is_leaf ? 0 : BTREE_CHILD_SIZE;
	const uint8_t *const pointer =
		page->bytes + BTREE_LAST_CHILD + child_size + index * BTREE_POINTER_SIZE;

	return page->bytes + (pointer[0] << 8 | pointer[1]) + child_size;
}

static uint32_t child_at(const struct page *page, size_t index)
{
	const uint8_t *const child = index < page->cell_count
					     ? cell_at(page, index) - BTREE_CHILD_SIZE
					     : page->bytes + BTREE_LAST_CHILD;

	return sqlite_file_number(child, 0, BTREE_CHILD_SIZE);
}

/* As in the writer, none has more than 56 bits. */
static int64_t take_varint(const uint8_t **next)
{
	uint64_t number = 0;
	uint8_t byte;

	do {
		byte = *(*next)++;
		number = number << 7 | (byte & 0x7f);
	} while (byte & 0x80);
	return (int64_t)number;
}

static int64_t rowid_at(const struct page *page, size_t index)
{
	const uint8_t *next = cell_at(page, index);

	if (page->is_leaf)
		(void)take_varint(&next);
	return take_varint(&next);
}

static bool read_row(const struct page *page, size_t index, struct cell *cells, size_t count)
{
	const uint8_t *next = cell_at(page, index);

	(void)take_varint(&next);
	if (page->is_numbered)
		(void)take_varint(&next);
	/* The byte before the record stands in for a packed row's length, which is not read. */
	return packed_row_read(next - 1, cells, count) == count;
}

static void descend(struct btree_reader *reader, uint32_t child)
{
	if (reader->depth < BTREE_LEVELS_MAX)
		reader->path[reader->depth++] = (struct position){ child, 0 };
	else
		store_fail(reader->store, -EBADMSG);
}

bool btree_reader_next(struct btree_reader *reader, struct cell *cells, size_t count)
{
	while (reader && reader->depth) {
		struct position *const position = &reader->path[reader->depth - 1];
		const struct page *const page = get_page(reader, position->page);
		const uint32_t step = position->step++;

		if (!page)
			break;
		if (step == (page->is_leaf ? page->cell_count : 2 * page->cell_count + 1))
			reader->depth--;
		else if (page->is_leaf)
			return read_row(page, step, cells, count);
		else if (step % 2 == 0)
			descend(reader, child_at(page, step / 2));
		else if (!page->is_numbered)
			return read_row(page, step / 2, cells, count);
	}
	return false;
}

/* The first cell with this rowid or a greater one, or the count of cells. */
static size_t search(const struct page *page, int64_t rowid)
{
	size_t low = 0;

	for (size_t high = page->cell_count; low < high;) {
		const size_t middle = (low + high) / 2;

		if (rowid_at(page, middle) < rowid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Rowids mostly have no gaps, and the next that is wanted is mostly in the last one's leaf. */
static bool find_in_last_leaf(struct btree_reader *reader, int64_t rowid, struct cell *cells,
			      size_t count)
{
	const struct page *const leaf =
		reader->last_leaf ? get_page(reader, reader->last_leaf) : NULL;
	const uint64_t index = leaf ? (uint64_t)rowid - (uint64_t)rowid_at(leaf, 0) : 0;

	return leaf && index < leaf->cell_count && rowid_at(leaf, index) == rowid &&
	       read_row(leaf, index, cells, count);
}

bool btree_reader_find(struct btree_reader *reader, int64_t rowid, struct cell *cells, size_t count)
{
	if (!reader)
		return false;
	if (find_in_last_leaf(reader, rowid, cells, count))
		return true;

	const struct page *page = get_page(reader, reader->root);

	while (page && !page->is_leaf)
		page = get_page(reader, child_at(page, search(page, rowid)));

	const size_t index = page ? search(page, rowid) : 0;

	if (!page || index == page->cell_count || rowid_at(page, index) != rowid)
		return false;
	reader->last_leaf = page->number;
	return read_row(page, index, cells, count);
}
