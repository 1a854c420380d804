/* Each level of the tree has one page in memory. A full one is written, and gives its parent a
 * cell. */
#include "correlate/btree_writer.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/side_thread.h"
#include "correlate/sqlite_file.h"

/* SQLite locks bytes at 1 GB, and leaves their page unused. */
#define LOCK_PAGE ((1U << 30) / BTREE_PAGE_SIZE + 1)

#define EXTENT_PAGES    128
#define VARINT_SIZE_MAX 8
#define CELL_SIZE_MAX   (BTREE_CHILD_SIZE + 2 * VARINT_SIZE_MAX + PACKED_ROW_ROOM)

/* Cells fill it from the end, and pointers to them from the header on. */
struct page {
	size_t cell_count;
	size_t content_size;
	size_t last_cell_size;
	uint8_t bytes[BTREE_PAGE_SIZE];
};

/* Pages that follow each other in the file. */
struct extent {
	uint32_t first;
	uint32_t count;
	uint8_t bytes[EXTENT_PAGES * BTREE_PAGE_SIZE];
};

struct btree_writer {
	struct store *store;
	sqlite3_file *file;
	uint32_t root;
	uint32_t page_count; /* of the file */
	uint8_t type;
	uint64_t rowid;
	uint8_t header[SQLITE_HEADER_SIZE];
	struct page levels[BTREE_LEVELS_MAX]; /* the leaf is first */

	struct side_thread side;
	struct extent *filling;
	struct extent *writing;
	struct extent extents[2];
};

static void put_16(uint8_t *at, size_t number)
{
	const uint16_t bytes = htobe16((uint16_t)number);

	memcpy(at, &bytes, sizeof(bytes));
}

static void put_32(uint8_t *at, uint32_t number)
{
	const uint32_t bytes = htobe32(number);

	memcpy(at, &bytes, sizeof(bytes));
}

/* Numbers of more than 56 bits have another form, and do not occur. */
static size_t varint_size(uint64_t number)
{
	return (size_t)(63 - __builtin_clzll(number | 1)) / 7 + 1;
}

/* Returns its size. */
static size_t put_varint(uint8_t *at, uint64_t number)
{
	const size_t size = varint_size(number);

	at[size - 1] = number & 0x7f;
	for (size_t i = size - 1; i--;)
		at[i] = (uint8_t)((number >>= 7) | 0x80);
	return size;
}

static void write_at(struct btree_writer *writer, const uint8_t *bytes, int size, int64_t offset)
{
	if (!writer->store->error)
		store_check_file(writer->store,
				 writer->file->pMethods->xWrite(writer->file, bytes, size, offset));
}

static size_t pointers_end(const struct page *page, size_t level)
{
	return BTREE_LAST_CHILD + (level ? BTREE_CHILD_SIZE : 0) +
	       page->cell_count * BTREE_POINTER_SIZE;
}

static uint8_t *last_cell(struct page *page)
{
	return page->bytes + BTREE_PAGE_SIZE - page->content_size;
}

static void finish_page(struct btree_writer *writer, size_t level, uint8_t *bytes)
{
	struct page *const page = &writer->levels[level];

	page->bytes[BTREE_TYPE] = writer->type | (level ? 0 : BTREE_LEAF);
	put_16(page->bytes + BTREE_CELL_COUNT, page->cell_count);
	put_16(page->bytes + BTREE_CONTENT_START, BTREE_PAGE_SIZE - page->content_size);
	memcpy(bytes, page->bytes, BTREE_PAGE_SIZE);
	memset(page, 0, sizeof(*page));
	store_poll(writer->store);
}

static void write_extent(void *context)
{
	struct btree_writer *const writer = context;
	struct store *const store = &writer->side.store;
	const struct extent *const extent = writer->writing;
	const size_t size = (size_t)extent->count * BTREE_PAGE_SIZE;
	sqlite3_file *const file = writer->file;

	for (size_t done = 0; done < size && !store->error; done += SQLITE_TRANSFER_MAX)
		store_check_file(store, file->pMethods->xWrite(
						file, extent->bytes + done,
						(int)MIN(size - done, SQLITE_TRANSFER_MAX),
						btree_page_offset(extent->first) + (int64_t)done));
}

static void hand_over(struct btree_writer *writer)
{
	struct extent *const filled = writer->filling;

	side_thread_wait(&writer->side);
	writer->filling = writer->writing;
	writer->filling->count = 0;
	writer->writing = filled;
	if (!writer->store->error)
		side_thread_start(&writer->side, write_extent, writer);
}

/* Puts a page at the file's end, and returns its number. */
static uint32_t append_page(struct btree_writer *writer, size_t level)
{
	const bool meets_lock = writer->page_count + 1 == LOCK_PAGE;

	if (meets_lock || writer->filling->count == EXTENT_PAGES) {
		side_thread_launch(&writer->side);
		hand_over(writer);
	}
	writer->page_count += meets_lock ? 2 : 1;

	struct extent *const extent = writer->filling;

	extent->first = writer->page_count - extent->count;
	finish_page(writer, level, extent->bytes + (size_t)extent->count++ * BTREE_PAGE_SIZE);
	return writer->page_count;
}

/* Writes a full page, and makes the cell that divides it from the next. Returns that one's size. */
static size_t close_page(struct btree_writer *writer, size_t level, uint8_t *divider)
{
	struct page *const page = &writer->levels[level];
	size_t size = BTREE_CHILD_SIZE;

	if (!level && writer->type == BTREE_NUMBERED) {
		size += put_varint(divider + size, writer->rowid - 1);
	} else {
		/* The last cell moves up, less its own child, which becomes the page's last. */
		const size_t child_size = level ? BTREE_CHILD_SIZE : 0;

		memcpy(page->bytes + BTREE_LAST_CHILD, last_cell(page), child_size);
		memcpy(divider + size, last_cell(page) + child_size,
		       page->last_cell_size - child_size);
		size += page->last_cell_size - child_size;
		page->content_size -= page->last_cell_size;
		page->cell_count--;
	}
	put_32(divider, append_page(writer, level));
	return size;
}

static bool has_room(const struct page *page, size_t level, size_t cell_size)
{
	return pointers_end(page, level) + BTREE_POINTER_SIZE + cell_size + page->content_size <=
	       BTREE_PAGE_SIZE;
}

/* Returns it to be filled. */
static uint8_t *new_cell(struct page *page, size_t level, size_t size)
{
	page->content_size += size;
	page->last_cell_size = size;
	put_16(page->bytes + pointers_end(page, level), BTREE_PAGE_SIZE - page->content_size);
	page->cell_count++;
	return last_cell(page);
}

/* Also closes each parent that has no room for its child's divider. */
static void close_leaf(struct btree_writer *writer)
{
	uint8_t dividers[2][CELL_SIZE_MAX];
	size_t size = close_page(writer, 0, dividers[0]);

	for (size_t level = 1; size; level++) {
		assert(level < BTREE_LEVELS_MAX);

		struct page *const page = &writer->levels[level];
		const size_t next_size = has_room(page, level, size)
						 ? 0
						 : close_page(writer, level, dividers[level % 2]);

		memcpy(new_cell(page, level, size), dividers[(level - 1) % 2], size);
		size = next_size;
	}
}

static void add_row(struct btree_writer *writer, const uint8_t *packed)
{
	const bool is_numbered = writer->type == BTREE_NUMBERED;
	const size_t record_size = packed_row_size(packed) - 1;
	const size_t size = varint_size(record_size) +
			    (is_numbered ? varint_size(++writer->rowid) : 0) + record_size;

	if (!has_room(writer->levels, 0, size))
		close_leaf(writer);

	uint8_t *next = new_cell(writer->levels, 0, size);

	next += put_varint(next, record_size);
	if (is_numbered)
		next += put_varint(next, writer->rowid);
	packed_copy_exactly(next, packed + 1, record_size);
}

void btree_writer_add_keyed(struct btree_writer *writer, const uint8_t *packed)
{
	assert(writer->type == BTREE_KEYED);
	add_row(writer, packed);
}

int64_t btree_writer_add_numbered(struct btree_writer *writer, const struct cell *cells,
				  size_t count)
{
	uint8_t packed[PACKED_ROW_ROOM];

	assert(writer->type == BTREE_NUMBERED);
	packed_row_write(packed, cells, count);
	add_row(writer, packed);
	return (int64_t)writer->rowid;
}

static void read_at(struct btree_writer *writer, uint8_t *bytes, int size, int64_t offset)
{
	if (!writer->store->error)
		store_check_file(writer->store,
				 writer->file->pMethods->xRead(writer->file, bytes, size, offset));
}

/* SQLite looks for another's changes only as it begins to use the file. */
static void expect_file_unused(struct store *store)
{
	if (sqlite3_txn_state(store->db, "main") != SQLITE_TXN_NONE)
		store_fail(store, -EBUSY);
}

static void read_layout(struct btree_writer *writer)
{
	uint8_t root[BTREE_LAST_CHILD] = { 0 };

	read_at(writer, writer->header, sizeof(writer->header), 0);
	read_at(writer, root, sizeof(root), btree_page_offset(writer->root));
	writer->page_count = sqlite_file_number(writer->header, SQLITE_HEADER_PAGE_COUNT, 4);
	writer->type = root[BTREE_TYPE] & (uint8_t)~BTREE_LEAF;

	const bool is_plain =
		sqlite_file_number(writer->header, SQLITE_HEADER_PAGE_SIZE, 2) == BTREE_PAGE_SIZE &&
		!sqlite_file_number(writer->header, SQLITE_HEADER_RESERVED_BYTES, 1) &&
		!sqlite_file_number(writer->header, SQLITE_HEADER_AUTO_VACUUM, 4);

	if (!is_plain || sqlite_file_number(root, BTREE_CELL_COUNT, 2))
		store_fail(writer->store, -EINVAL);
}

struct btree_writer *btree_writer_open(struct store *store, const char *name)
{
	struct btree_writer *const writer = calloc(1, sizeof(*writer));

	if (!writer) {
		store_fail(store, -ENOMEM);
		return NULL;
	}
	writer->store = writer->side.owner = store;
	writer->filling = &writer->extents[0];
	writer->writing = &writer->extents[1];
	writer->file = store_commit_for(store, name, &writer->root);
	expect_file_unused(store);
	read_layout(writer);
	if (!store->error)
		return writer;
	free(writer);
	return NULL;
}

void btree_writer_close(struct btree_writer *writer)
{
	if (!writer)
		return;

	uint8_t *const header = writer->header;
	const uint32_t change = sqlite_file_number(header, SQLITE_HEADER_CHANGE_COUNT, 4) + 1;
	uint8_t root[BTREE_PAGE_SIZE];
	size_t level = 0;

	for (; level + 1 < BTREE_LEVELS_MAX && writer->levels[level + 1].cell_count; level++)
		put_32(writer->levels[level + 1].bytes + BTREE_LAST_CHILD,
		       append_page(writer, level));
	finish_page(writer, level, root);
	hand_over(writer);
	side_thread_end(&writer->side);
	write_at(writer, root, sizeof(root), btree_page_offset(writer->root));
	put_32(header + SQLITE_HEADER_PAGE_COUNT, writer->page_count);
	put_32(header + SQLITE_HEADER_CHANGE_COUNT, change);
	put_32(header + SQLITE_HEADER_VALID_FOR, change);
	write_at(writer, header, sizeof(writer->header), 0);
	expect_file_unused(writer->store);
	free(writer);
}
