#include "correlate/summary.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/durations.h"
#include "correlate/hash.h"

#define BYTES_MAX (16 << 20)
/* A hash table is about half full. */
#define BYTES_PER_DURATION (2 * sizeof(struct duration_count))

struct group {
	struct summary_event total;
	int64_t count;
	int64_t max_ns;
	struct durations durations;
};

/* Only a damaged source comes near the limit. */
static void add_saturating(int64_t *sum, int64_t part)
{
	if (__builtin_add_overflow(*sum, part, sum))
		*sum = INT64_MAX;
}

/* Keys whose hashes collide take the numbers that follow. NULL if memory ran out. */
static struct group *find_group(struct summary *summary, const struct summary_event *event)
{
	const size_t size = summary->table->key_count * sizeof(*event->keys);
	uint64_t hash = hash_bytes(event->keys, size);
	struct group *group;

	for (; (group = key_map_get(&summary->groups, hash)); hash++) {
		if (memcmp(group->total.keys, event->keys, size) == 0)
			return group;
	}
	group = key_map_put_new(&summary->groups, hash, sizeof(*group));
	if (!group)
		return NULL;
	memcpy(group->total.keys, event->keys, size);
	group->max_ns = event->ns;
	summary->bytes += sizeof(*group);
	return group;
}

void summary_add(struct summary *summary, const struct summary_event *event)
{
	struct group *const group = find_group(summary, event);
	const size_t distinct = group ? group->durations.distinct : 0;

	if (!group ||
	    (summary->table->has_durations && !durations_add(&group->durations, event->ns, 1))) {
		store_fail(summary->store, -ENOMEM);
		return;
	}
	group->count++;
	group->max_ns = MAX(group->max_ns, event->ns);
	add_saturating(&group->total.ns, event->ns);
	for (size_t i = 0; i < summary->table->sum_count; i++)
		add_saturating(&group->total.sums[i], event->sums[i]);
	summary->bytes += (group->durations.distinct - distinct) * BYTES_PER_DURATION;
	if (summary->bytes > BYTES_MAX)
		summary_flush(summary);
}

static double sum_of_squares(const struct durations *sorted)
{
	double sum = 0;

	for (size_t i = 0; i < sorted->distinct; i++) {
		const double ns = (double)sorted->entries[i].ns;

		sum += ns * ns * (double)sorted->entries[i].count;
	}
	return sum;
}

static void write_group(const struct summary *summary, struct group *group)
{
	const struct summary_table *const table = summary->table;
	struct cell cells[SUMMARY_COLUMNS_MAX];
	size_t count = 0;
	char *json = NULL;

	for (size_t i = 0; i < table->key_count; i++) {
		const int64_t key = group->total.keys[i];

		cells[count++] = key == SUMMARY_NULL ? NO_VALUE : INTEGER(key);
	}
	for (size_t i = 0; i < table->sum_count; i++)
		cells[count++] = INTEGER(group->total.sums[i]);
	cells[count++] = INTEGER(group->count);
	cells[count++] = INTEGER(group->total.ns);
	cells[count++] = INTEGER(group->max_ns);
	if (table->has_durations) {
		durations_sort(&group->durations);
		json = durations_to_json(&group->durations);
		if (!json)
			store_fail(summary->store, -ENOMEM);
		cells[count++] = INTEGER(group->durations.entries[0].ns);
		cells[count++] = REAL(sum_of_squares(&group->durations));
		cells[count++] = TEXT(json);
	}
	store_run(summary->store, table->insert_sql, cells, count);
	free(json);
}

static bool visit_group(void *group, void *context)
{
	const struct summary *const summary = context;

	if (!summary->store->error)
		write_group(summary, group);
	return true;
}

static void free_group(void *value)
{
	struct group *const group = value;

	durations_release(&group->durations);
	free(group);
}

void summary_flush(struct summary *summary)
{
	key_map_filter(&summary->groups, visit_group, summary);
	key_map_clear(&summary->groups, free_group);
	summary->bytes = 0;
}
