#include "correlate/row_runs.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/sqlite_file.h"

/* The runs share this while they are merged, however many they are. */
#define MERGE_BYTES (4 << 20)

struct run {
	struct sorted_row head;
	int64_t offset; /* of what has not been read */
	int64_t end;
	uint8_t *buffer;
	size_t taken;
	size_t filled;
};

struct row_runs {
	struct store *store;
	size_t key_count;
	sqlite3_file *file;
	int64_t file_size;
	size_t unwritten;
	size_t count;

	uint8_t *buffers; /* NULL until the merger begins */
	size_t buffer_size;
	size_t heap_size;
	struct run *heap[ROW_RUNS_MAX];
	struct run runs[ROW_RUNS_MAX];
	uint8_t output[SQLITE_TRANSFER_MAX];
};

static void open_file(struct row_runs *runs, sqlite3 *db)
{
	sqlite3_vfs *vfs = NULL;
	int flags = SQLITE_TEMPORARY_FILE;

	if (sqlite3_file_control(db, "main", SQLITE_FCNTL_VFS_POINTER, &vfs) == SQLITE_OK)
		runs->file = calloc(1, (size_t)vfs->szOsFile);
	if (runs->file)
		store_check_file(runs->store, vfs->xOpen(vfs, NULL, runs->file, flags, &flags));
	else
		store_fail(runs->store, -ENOMEM);
}

struct row_runs *row_runs_new(struct store *store, sqlite3 *db, size_t key_count)
{
	struct row_runs *const runs = calloc(1, sizeof(*runs));

	if (!runs) {
		store_fail(store, -ENOMEM);
		return NULL;
	}
	runs->store = store;
	runs->key_count = key_count;
	open_file(runs, db);
	if (!store->error)
		return runs;
	row_runs_free(runs);
	return NULL;
}

void row_runs_free(struct row_runs *runs)
{
	if (!runs)
		return;
	/* Nothing in the file is needed any more. */
	if (runs->file && runs->file->pMethods)
		(void)runs->file->pMethods->xClose(runs->file);
	free(runs->file);
	free(runs->buffers);
	free(runs);
}

static void flush(struct row_runs *runs)
{
	sqlite3_file *const file = runs->file;

	if (!runs->store->error && runs->unwritten)
		store_check_file(runs->store,
				 file->pMethods->xWrite(file, runs->output, (int)runs->unwritten,
							runs->file_size));
	runs->file_size += (int64_t)runs->unwritten;
	runs->unwritten = 0;
}

void row_runs_append(struct row_runs *runs, const uint8_t *packed)
{
	const size_t size = packed_row_size(packed);

	if (runs->unwritten + PACKED_ROW_ROOM > sizeof(runs->output))
		flush(runs);
	packed_copy(runs->output + runs->unwritten, packed, size);
	runs->unwritten += size;
}

size_t row_runs_end_run(struct row_runs *runs)
{
	assert(runs->count < ROW_RUNS_MAX);
	flush(runs);
	runs->runs[runs->count].offset = runs->count ? runs->runs[runs->count - 1].end : 0;
	runs->runs[runs->count].end = runs->file_size;
	return ++runs->count;
}

static void refill(struct row_runs *runs, struct run *run)
{
	sqlite3_file *const file = runs->file;
	const size_t kept = run->filled - run->taken;
	const size_t room = runs->buffer_size - PACKED_ROW_ROOM - kept;
	const size_t size = MIN(room, (size_t)(run->end - run->offset));

	memmove(run->buffer, run->buffer + run->taken, kept);
	store_check_file(runs->store,
			 file->pMethods->xRead(file, run->buffer + kept, (int)size, run->offset));
	run->offset += (int64_t)size;
	run->taken = 0;
	run->filled = kept + size;
}

/* Moves a run's head to its next row, if it has one. */
static bool advance(struct row_runs *runs, struct run *run)
{
	struct cell key[ROW_KEYS_MAX];

	if (run->filled - run->taken < PACKED_ROW_ROOM && run->offset < run->end)
		refill(runs, run);
	if (runs->store->error || run->taken == run->filled)
		return false;
	run->head.packed = run->buffer + run->taken;
	run->taken += packed_row_size(run->head.packed);

	const size_t count = packed_row_read(run->head.packed, key, runs->key_count);

	for (size_t i = 0; i < count; i++)
		run->head.key[i] = key[i].integer;
	return true;
}

static bool precedes(const struct run *a, const struct run *b)
{
	const int order = sorted_row_compare(&a->head, &b->head);

	return order ? order < 0 : a < b;
}

static void sift_down(struct row_runs *runs, size_t at)
{
	struct run **const heap = runs->heap;
	struct run *const run = heap[at];

	for (size_t child; (child = 2 * at + 1) < runs->heap_size; at = child) {
		child += child + 1 < runs->heap_size && precedes(heap[child + 1], heap[child]);
		if (!precedes(heap[child], run))
			break;
		heap[at] = heap[child];
	}
	heap[at] = run;
}

static void begin_merger(struct row_runs *runs)
{
	runs->buffer_size = MIN(MERGE_BYTES / runs->count, SQLITE_TRANSFER_MAX);
	runs->buffers = calloc(runs->count, runs->buffer_size);
	if (!runs->buffers) {
		store_fail(runs->store, -ENOMEM);
		return;
	}
	for (size_t i = 0; i < runs->count; i++) {
		runs->runs[i].buffer = runs->buffers + i * runs->buffer_size;
		if (advance(runs, &runs->runs[i]))
			runs->heap[runs->heap_size++] = &runs->runs[i];
	}
	for (size_t i = runs->heap_size / 2; i--;)
		sift_down(runs, i);
}

const struct sorted_row *row_runs_next(struct row_runs *runs)
{
	if (!runs->buffers) {
		begin_merger(runs);
	} else if (runs->heap_size) {
		if (!advance(runs, runs->heap[0]))
			runs->heap[0] = runs->heap[--runs->heap_size];
		sift_down(runs, 0);
	}
	return runs->heap_size && !runs->store->error ? &runs->heap[0]->head : NULL;
}
