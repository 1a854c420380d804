#include "correlate/btree_reader.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "correlate/btree_page.h"
#include "correlate/packed_row.h"
#include "correlate/sqlite_file.h"

#define CACHED_PAGES    64
#define VARINT_SIZE_MAX 9
#define CELLS_MAX       ((BTREE_PAGE_SIZE - BTREE_LAST_CHILD - BTREE_CHILD_SIZE) / BTREE_POINTER_SIZE)
/* How far beyond its page a damaged cell can lead: two numbers, a record's header, and values. */
#define OVERRUN_MAX (BTREE_CHILD_SIZE + 2 * VARINT_SIZE_MAX + INT8_MAX + PACKED_ROW_ROOM)

struct page {
	uint32_t number;
	uint32_t cell_count;
	bool is_leaf;
	bool is_numbered;
	uint8_t bytes[BTREE_PAGE_SIZE + OVERRUN_MAX];
};

/*
 * In an interior page, even steps lead to a child, and odd ones to the cell between two. A reader
 * that goes back counts them from the page's end.
 */
struct position {
	uint32_t page;
	uint32_t step;
};

struct btree_reader {
	struct store *store;
	sqlite3_file *file;
	uint32_t root;
	uint32_t page_count;
	uint32_t pages_entered;
	uint32_t last_leaf; /* in which a row was found */
	int64_t first_in_last_leaf;
	bool goes_back;
	const struct page *leaf; /* the path's last page, if that is a leaf in the cache */
	size_t depth;
	struct position path[BTREE_LEVELS_MAX];
	struct page cache[CACHED_PAGES];
};

bool btree_reader_can_read(struct store *store, const char *name)
{
	return store_query(
		store,
		"SELECT 1 FROM main.sqlite_master, pragma_page_size, pragma_journal_mode"
		" WHERE name = ? AND rootpage AND page_size = ? AND journal_mode <> 'wal'",
		CELLS(TEXT(name), INTEGER(BTREE_PAGE_SIZE)));
}

struct btree_reader *btree_reader_open(struct store *store, const char *name)
{
	struct btree_reader *const reader = calloc(1, sizeof(*reader));

	if (!reader) {
		store_fail(store, -ENOMEM);
		return NULL;
	}
	reader->store = store;
	reader->file = store_commit_for(store, name, &reader->root);
	reader->page_count = (uint32_t)store_query(store, "PRAGMA main.page_count", NULL, 0);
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

void btree_reader_hand_over(struct btree_reader *reader, struct store *store)
{
	if (reader)
		reader->store = store;
}

__attribute__((noinline)) static void load_page(struct btree_reader *reader, struct page *page,
						uint32_t number)
{
	if (!number || number > reader->page_count)
		store_fail(reader->store, -EBADMSG);
	if (reader->store->error)
		return;
	if (page == reader->leaf)
		reader->leaf = NULL;
	store_check_file(reader->store,
			 reader->file->pMethods->xRead(reader->file, page->bytes, BTREE_PAGE_SIZE,
						       btree_page_offset(number)));
	store_poll(reader->store);

	const int type = page->bytes[BTREE_TYPE] & ~BTREE_LEAF;

	page->number = number;
	page->cell_count = sqlite_file_number(page->bytes, BTREE_CELL_COUNT, 2);
	page->is_leaf = page->bytes[BTREE_TYPE] & BTREE_LEAF;
	page->is_numbered = type == BTREE_NUMBERED;
	if ((type != BTREE_NUMBERED && type != BTREE_KEYED) || page->cell_count > CELLS_MAX)
		store_fail(reader->store, -EBADMSG);
}

/* It lasts until the next call. NULL after a failure. */
static inline const struct page *get_page(struct btree_reader *reader, uint32_t number)
{
	struct page *const page = &reader->cache[number % CACHED_PAGES];

	if (page->number != number || !number)
		load_page(reader, page, number);
	return reader->store->error ? NULL : page;
}

/* Where a cell goes on after its child, if it has one. */
static const uint8_t *cell_at(const struct page *page, size_t index)
{
	const size_t child_size = page->is_leaf ? 0 : BTREE_CHILD_SIZE;
	const uint8_t *const pointer =
		page->bytes + BTREE_LAST_CHILD + child_size + index * BTREE_POINTER_SIZE;

	return page->bytes + (pointer[0] << 8 | pointer[1]) % BTREE_PAGE_SIZE + child_size;
}

static uint32_t child_at(const struct page *page, size_t index)
{
	const uint8_t *const child = index < page->cell_count
					     ? cell_at(page, index) - BTREE_CHILD_SIZE
					     : page->bytes + BTREE_LAST_CHILD;

	return sqlite_file_number(child, 0, BTREE_CHILD_SIZE);
}

static inline const uint8_t *skip_varint(const uint8_t *next)
{
	const uint8_t *const last = next + VARINT_SIZE_MAX - 1;

	while (*next & 0x80 && next < last)
		next++;
	return next + 1;
}

static int64_t rowid_at(const struct page *page, size_t index)
{
	const uint8_t *const cell = cell_at(page, index);
	const uint8_t *next = page->is_leaf ? skip_varint(cell) : cell;
	uint64_t number = 0;

	for (int i = 1; i < VARINT_SIZE_MAX; i++) {
		const uint8_t byte = *next++;

		number = number << 7 | (byte & 0x7f);
		if (!(byte & 0x80))
			return (int64_t)number;
	}
	return (int64_t)(number << 8 | *next);
}

static inline bool read_row(struct btree_reader *reader, const struct page *page, size_t index,
			    struct cell *cells, size_t count)
{
	const uint8_t *next = skip_varint(cell_at(page, index));

	if (page->is_numbered)
		next = skip_varint(next);
	/* The byte before the record stands in for a packed row's length, which is not read. */
	if (packed_row_read(next - 1, cells, count) == count)
		return true;
	store_fail(reader->store, -EBADMSG);
	return false;
}

/* A damaged tree may have a loop, or lead to its pages over and over. */
static void descend(struct btree_reader *reader, uint32_t child)
{
	if (reader->depth < BTREE_LEVELS_MAX && ++reader->pages_entered < reader->page_count)
		reader->path[reader->depth++] = (struct position){ child, 0 };
	else
		store_fail(reader->store, -EBADMSG);
}

static uint32_t steps_in(const struct page *page)
{
	return page->is_leaf ? page->cell_count : 2 * page->cell_count + 1;
}

__attribute__((noinline)) static bool walk_to_next(struct btree_reader *reader, struct cell *cells,
						   size_t count)
{
	while (reader->depth) {
		struct position *const position = &reader->path[reader->depth - 1];
		const struct page *const page = get_page(reader, position->page);

		if (!page)
			break;

		const uint32_t taken = position->step++;
		const uint32_t step = reader->goes_back ? steps_in(page) - 1 - taken : taken;

		reader->leaf = page->is_leaf && taken < steps_in(page) ? page : NULL;
		if (taken >= steps_in(page))
			reader->depth--;
		else if (page->is_leaf)
			return read_row(reader, page, step, cells, count);
		else if (step % 2 == 0)
			descend(reader, child_at(page, step / 2));
		else if (!page->is_numbered)
			return read_row(reader, page, step / 2, cells, count);
	}
	return false;
}

bool btree_reader_next(struct btree_reader *reader, struct cell *cells, size_t count)
{
	if (!reader || reader->store->error)
		return false;

	const struct page *const leaf = reader->leaf;

	if (!leaf || reader->path[reader->depth - 1].step >= leaf->cell_count)
		return walk_to_next(reader, cells, count);

	const uint32_t taken = reader->path[reader->depth - 1].step++;

	return read_row(reader, leaf, reader->goes_back ? leaf->cell_count - 1 - taken : taken,
			cells, count);
}

/* A NULL is less than any number. */
static bool is_below(const struct cell *cells, const int64_t *key, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (cells[i].type == CELL_NULL || cells[i].integer != key[i])
			return cells[i].type == CELL_NULL || cells[i].integer < key[i];
	}
	return false;
}

static uint32_t cells_below(struct btree_reader *reader, const struct page *page,
			    const int64_t *key, size_t count)
{
	struct cell cells[BTREE_KEYS_MAX];
	uint32_t low = 0;

	for (uint32_t high = page->cell_count; low < high;) {
		const uint32_t middle = (low + high) / 2;

		if (read_row(reader, page, middle, cells, count) && is_below(cells, key, count))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void btree_reader_seek(struct btree_reader *reader, const int64_t *key, size_t count,
		       enum direction direction)
{
	assert(count <= BTREE_KEYS_MAX);
	if (!reader)
		return;
	reader->goes_back = direction == BACKWARDS;
	reader->pages_entered = 0;
	reader->leaf = NULL;
	reader->depth = 0;
	descend(reader, reader->root);
	for (const struct page *page = get_page(reader, reader->root); page;) {
		const uint32_t below = cells_below(reader, page, key, count);
		const uint32_t passed = reader->goes_back ? page->cell_count - below : below;

		reader->path[reader->depth - 1].step = page->is_leaf ? passed : 2 * passed + 1;
		if (page->is_leaf)
			return;

		const uint32_t child = child_at(page, below);

		descend(reader, child);
		page = get_page(reader, child);
	}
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
	const uint64_t index = (uint64_t)rowid - (uint64_t)reader->first_in_last_leaf;

	return leaf && index < leaf->cell_count && rowid_at(leaf, index) == rowid &&
	       read_row(reader, leaf, index, cells, count);
}

bool btree_reader_find(struct btree_reader *reader, int64_t rowid, struct cell *cells, size_t count)
{
	if (!reader)
		return false;
	if (find_in_last_leaf(reader, rowid, cells, count))
		return true;

	const struct page *page = get_page(reader, reader->root);

	for (size_t depth = 1; page && !page->is_leaf; depth++) {
		if (depth == BTREE_LEVELS_MAX)
			store_fail(reader->store, -EBADMSG);
		page = get_page(reader, child_at(page, search(page, rowid)));
	}

	const size_t index = page ? search(page, rowid) : 0;

	if (!page || index == page->cell_count || rowid_at(page, index) != rowid)
		return false;
	reader->last_leaf = page->number;
	reader->first_in_last_leaf = rowid_at(page, 0);
	return read_row(reader, page, index, cells, count);
}
