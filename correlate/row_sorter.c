#include "correlate/row_sorter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/side_thread.h"

/* A batch of longer rows ends early. */
#define USUAL_ROW_SIZE 48
#define GROUPS         8192

/* What the side thread works on. */
struct sorter_back {
	struct side_thread side;
	size_t batch_max;
	bool has_two_series;
	struct row_batch batch;
	struct row_runs *runs; /* NULL until a batch is full */
	size_t run_count;
	struct sorted_row *scratch;
	struct sorted_row memory[];
};

static bool allocate(struct row_sorter *sorter)
{
	const size_t count = sorter->batch_max;
	const size_t packed_room = count * USUAL_ROW_SIZE + PACKED_ROW_ROOM;
	struct sorter_back *const back =
		malloc(sizeof(*back) + 3 * count * sizeof(*back->memory) + 2 * packed_room);

	if (!back) {
		store_fail(sorter->store, -ENOMEM);
		return false;
	}

	uint8_t *const packed = (uint8_t *)(back->memory + 3 * count);

	*back = (struct sorter_back){
		.side.owner = sorter->store,
		.batch_max = count,
		.has_two_series = sorter->has_two_series,
		.batch = { back->memory + count, .packed = packed + packed_room },
		.scratch = back->memory + 2 * count,
	};
	sorter->batch = (struct row_batch){ back->memory, .packed = packed };
	sorter->back = back;
	return true;
}

void row_sorter_free(struct row_sorter *sorter)
{
	if (sorter->back) {
		side_thread_end(&sorter->back->side);
		row_runs_free(sorter->back->runs);
	}
	free(sorter->back);
	*sorter = row_sorter_by(sorter->store, sorter->key_count);
}

static bool is_full(const struct row_batch *batch, size_t batch_max)
{
	return batch->count == batch_max || batch->packed_size > batch_max * USUAL_ROW_SIZE;
}

/* Rows that all share their first column are grouped by ranges of the second. */
struct grouping {
	bool has_two_series;
	bool is_by_range;
	int64_t least;
	unsigned int shift;
};

static struct grouping choose_grouping(const struct row_batch *batch, bool has_two_series)
{
	const struct grouping by_first = { .has_two_series = has_two_series };
	int64_t least = INT64_MAX;
	int64_t most = INT64_MIN;
	unsigned int shift = 0;

	for (const struct sorted_row *row = batch->rows; row < batch->rows + batch->count; row++) {
		if (row->key[0] != batch->rows[0].key[0])
			return by_first;
		least = MIN(least, row->key[1]);
		most = MAX(most, row->key[1]);
	}
	while (((uint64_t)most - (uint64_t)least) >> shift >= GROUPS)
		shift++;
	return (struct grouping){ .is_by_range = true, least, shift };
}

static size_t group_of(struct grouping grouping, const struct sorted_row *row)
{
	if (grouping.is_by_range)
		return ((uint64_t)row->key[1] - (uint64_t)grouping.least) >> grouping.shift;
	return (2 * (uint64_t)row->key[0] + (grouping.has_two_series && row->key[1])) % GROUPS;
}

/* Threads take turns. Putting each one's rows together leaves a comparing sort little to do. */
static void group(const struct row_batch *batch, bool has_two_series, struct sorted_row *grouped)
{
	const struct grouping grouping = choose_grouping(batch, has_two_series);
	const struct sorted_row *const rows = batch->rows;
	const size_t count = batch->count;
	uint32_t starts[GROUPS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		starts[group_of(grouping, &rows[i]) + 1]++;
	for (size_t i = 1; i < GROUPS; i++)
		starts[i] += starts[i - 1];
	for (size_t i = 0; i < count; i++)
		grouped[starts[group_of(grouping, &rows[i])]++] = rows[i];
}

/* Touches only the rows in which the two sorted parts overlap. */
static void merge(struct sorted_row *rows, size_t middle, size_t end, struct sorted_row *spare)
{
	size_t out = middle;

	while (out && sorted_row_compare(&rows[out - 1], &rows[middle]) > 0)
		out--;

	const size_t moved = middle - out;

	if (moved)
		memcpy(spare, rows + out, moved * sizeof(*rows));
	for (size_t left = 0, right = middle; left < moved; out++) {
		const bool take_right =
			right < end && sorted_row_compare(&rows[right], &spare[left]) < 0;

		rows[out] = take_right ? rows[right++] : spare[left++];
	}
}

static bool is_sorted(const struct row_batch *batch)
{
	for (size_t i = 1; i < batch->count; i++) {
		if (sorted_row_compare(&batch->rows[i - 1], &batch->rows[i]) > 0)
			return false;
	}
	return true;
}

static void sort_batch(struct sorter_back *back, struct row_batch *batch)
{
	struct sorted_row *const rows = back->scratch;
	const size_t count = batch->count;

	if (is_sorted(batch))
		return;
	group(batch, back->has_two_series, rows);
	back->scratch = batch->rows;
	batch->rows = rows;
	for (size_t width = 1; width < count; width *= 2) {
		for (size_t start = 0; start + width < count; start += 2 * width)
			merge(rows + start, width, MIN(2 * width, count - start), back->scratch);
	}
}

static void write_run(void *context)
{
	struct sorter_back *const back = context;

	sort_batch(back, &back->batch);
	for (size_t i = 0; i < back->batch.count; i++)
		row_runs_append(back->runs, back->batch.rows[i].packed);
	back->run_count = row_runs_end_run(back->runs);
	back->batch.count = back->batch.packed_size = 0;
}

/* The batch is left empty at the end. */
static void read_merged(void *context)
{
	struct sorter_back *const back = context;
	struct row_batch batch = { back->batch.rows, .packed = back->batch.packed };

	for (const struct sorted_row *row;
	     !is_full(&batch, back->batch_max) && (row = row_runs_next(back->runs));) {
		uint8_t *const packed = batch.packed + batch.packed_size;

		packed_copy(packed, row->packed, packed_row_size(row->packed));
		batch.packed_size += packed_row_size(row->packed);
		batch.rows[batch.count] = *row;
		batch.rows[batch.count++].packed = packed;
	}
	back->batch = batch;
}

/* Makes the first file, or merges the runs of a full one into the first of another. */
static void renew_runs(struct row_sorter *sorter)
{
	struct sorter_back *const back = sorter->back;
	struct row_runs *const runs =
		row_runs_new(&back->side.store, sorter->store->db, sorter->key_count);

	if (runs && back->runs) {
		for (const struct sorted_row *row; (row = row_runs_next(back->runs));)
			row_runs_append(runs, row->packed);
		back->run_count = row_runs_end_run(runs);
	}
	row_runs_free(back->runs);
	back->runs = runs;
	store_fail(sorter->store, back->side.store.error);
}

/* Takes the side thread's batch, and gives it the caller's for its next task. */
static void exchange(struct row_sorter *sorter, void (*task)(void *back))
{
	struct sorter_back *const back = sorter->back;
	const struct row_batch given = sorter->batch;

	side_thread_wait(&back->side);
	if (task == write_run && (!back->runs || back->run_count == ROW_RUNS_MAX))
		renew_runs(sorter);
	if (sorter->store->error)
		return;
	sorter->batch = back->batch;
	sorter->taken = 0;
	back->batch = given;
	side_thread_launch(&back->side);
	side_thread_start(&back->side, task, back);
}

void row_sorter_add(struct row_sorter *sorter, const struct cell *cells, size_t count)
{
	if (sorter->store->error || (!sorter->back && !allocate(sorter)))
		return;

	struct row_batch *const batch = &sorter->batch;
	struct sorted_row *const row = &batch->rows[batch->count++];
	uint8_t *const packed = batch->packed + batch->packed_size;

	packed_row_write(packed, cells, count);
	batch->packed_size += packed_row_size(packed);
	row->packed = packed;
	for (size_t i = 0; i < ROW_KEYS_MAX; i++)
		row->key[i] = i < sorter->key_count ? cells[i].integer : 0;
	if (is_full(batch, sorter->batch_max))
		exchange(sorter, write_run);
}

static void close_input(struct row_sorter *sorter)
{
	sorter->is_closed = true;
	if (sorter->back->runs) {
		exchange(sorter, write_run);
		exchange(sorter, read_merged);
	} else {
		sort_batch(sorter->back, &sorter->batch);
	}
}

const struct sorted_row *row_sorter_next(struct row_sorter *sorter)
{
	if (!sorter->back)
		return NULL;
	if (!sorter->is_closed)
		close_input(sorter);
	if (sorter->taken == sorter->batch.count && sorter->back->runs)
		exchange(sorter, read_merged);
	return sorter->taken < sorter->batch.count && !sorter->store->error
		       ? &sorter->batch.rows[sorter->taken++]
		       : NULL;
}
