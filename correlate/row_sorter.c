#include "correlate/row_sorter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A batch of longer rows ends early. */
#define USUAL_ROW_SIZE 48
#define GROUPS         2048

static bool allocate(struct row_sorter *sorter)
{
	const size_t row_bytes = 2 * sizeof(struct sorted_row) + USUAL_ROW_SIZE;

	sorter->batch = malloc(sorter->batch_max * row_bytes + PACKED_ROW_ROOM);
	if (!sorter->batch) {
		store_fail(sorter->store, -ENOMEM);
		return false;
	}
	sorter->scratch = sorter->batch + sorter->batch_max;
	sorter->packed = (uint8_t *)(sorter->scratch + sorter->batch_max);
	return true;
}

void row_sorter_free(struct row_sorter *sorter)
{
	free(sorter->batch);
	row_runs_free(sorter->runs);
	*sorter = row_sorter_by(sorter->store, sorter->key_count);
}

static size_t group_of(const struct row_sorter *sorter, const struct sorted_row *row)
{
	const uint64_t series = sorter->has_two_series && row->key[1];

	return (2 * (uint64_t)row->key[0] + series) % GROUPS;
}

/* Threads take turns. Putting each one's rows together leaves a comparing sort little to do. */
static void group(struct row_sorter *sorter)
{
	const struct sorted_row *const rows = sorter->batch;
	const size_t count = sorter->count;
	size_t starts[GROUPS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		starts[group_of(sorter, &rows[i]) + 1]++;
	for (size_t i = 1; i < GROUPS; i++)
		starts[i] += starts[i - 1];
	for (size_t i = 0; i < count; i++)
		sorter->scratch[starts[group_of(sorter, &rows[i])]++] = rows[i];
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

/* Leaves the rows in `scratch`. */
static void sort_batch(struct row_sorter *sorter)
{
	const size_t count = sorter->count;

	group(sorter);
	for (size_t width = 1; width < count; width *= 2) {
		for (size_t start = 0; start + width < count; start += 2 * width)
			merge(sorter->scratch + start, width, MIN(2 * width, count - start),
			      sorter->batch);
	}
}

static void merge_runs_into_one(struct row_sorter *sorter)
{
	struct row_runs *const merged = row_runs_new(sorter->store, sorter->key_count);

	if (merged) {
		for (const struct sorted_row *row; (row = row_runs_next(sorter->runs));)
			row_runs_append(merged, row->packed);
		(void)row_runs_end_run(merged);
	}
	row_runs_free(sorter->runs);
	sorter->runs = merged;
}

static void spill(struct row_sorter *sorter)
{
	if (!sorter->runs)
		sorter->runs = row_runs_new(sorter->store, sorter->key_count);
	if (!sorter->runs)
		return;
	sort_batch(sorter);
	for (size_t i = 0; i < sorter->count; i++)
		row_runs_append(sorter->runs, sorter->scratch[i].packed);
	sorter->count = sorter->packed_size = 0;
	if (row_runs_end_run(sorter->runs) == ROW_RUNS_MAX)
		merge_runs_into_one(sorter);
}

void row_sorter_add(struct row_sorter *sorter, const struct cell *cells, size_t count)
{
	if (sorter->store->error || (!sorter->batch && !allocate(sorter)))
		return;

	struct sorted_row *const row = &sorter->batch[sorter->count++];
	uint8_t *const packed = sorter->packed + sorter->packed_size;

	packed_row_write(packed, cells, count);
	sorter->packed_size += packed_row_size(packed);
	row->packed = packed;
	for (size_t i = 0; i < ROW_KEYS_MAX; i++)
		row->key[i] = i < sorter->key_count ? cells[i].integer : 0;
	if (sorter->count == sorter->batch_max ||
	    sorter->packed_size > sorter->batch_max * USUAL_ROW_SIZE)
		spill(sorter);
}

const struct sorted_row *row_sorter_next(struct row_sorter *sorter)
{
	if (!sorter->is_closed && sorter->runs)
		spill(sorter);
	else if (!sorter->is_closed)
		sort_batch(sorter);
	sorter->is_closed = true;
	if (sorter->store->error)
		return NULL;
	if (sorter->runs)
		return row_runs_next(sorter->runs);
	return sorter->taken < sorter->count ? &sorter->scratch[sorter->taken++] : NULL;
}
