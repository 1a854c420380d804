/* The timeline: each source's rows, divided into tracks and their lanes. */
#include <errno.h>
#include <string.h>

#include "correlate/store.h"
#include "userspace/report/json.h"
#include "userspace/view/draft.h"
#include "userspace/view/sources.h"

struct track {
	int64_t key[FIELD_START];
	struct lane *lanes[TRACK_LANES_MAX];
	size_t lane_count;
};

/* Those before `values`, in the order of page/events.js. */
enum item_column {
	ITEM_START, /* after the one before it in its lane */
	ITEM_DURATION,
	ITEM_NAME,
	ITEM_COUNT,
	ITEM_VALUES,
};

static struct item read_event(sqlite3_stmt *row)
{
	const int64_t start = store_column_time(row, FIELD_START);
	const int64_t end = store_column_time(row, FIELD_END);
	struct item event = {
		.start = start,
		.end = MAX(start, end),
		.name = draft_column(row, FIELD_NAME),
		.part = (uint8_t)sqlite3_column_int(row, FIELD_PART),
	};

	for (int i = 0; i < VALUES; i++)
		event.values[i] = draft_column(row, FIELD_VALUES + i);
	return event;
}

static int add_event(struct lanes *lanes, const struct source *source, struct track *track,
		     struct item event)
{
	size_t depth = 0;

	while (depth < track->lane_count && depth + 1 < source->lanes_max &&
	       track->lanes[depth]->last_end > event.start)
		depth++;
	if (depth == track->lane_count)
		track->lanes[track->lane_count++] = lanes_open(lanes);
	return track->lanes[depth] && lanes_add(lanes, track->lanes[depth], event) == 0
		       ? 0
		       : draft_out_of_memory();
}

static void read_key(sqlite3_stmt *row, int64_t *key)
{
	for (int i = 0; i < FIELD_START; i++)
		key[i] = draft_column(row, i);
}

/* From the current row on. Returns 1 if another track follows. */
static int write_track(struct draft *draft, const struct source *source, sqlite3_stmt *rows)
{
	const bool is_first = !draft->lanes.first;
	struct track track = { 0 };
	int64_t key[FIELD_START];
	int result;

	read_key(rows, track.key);
	do {
		result = add_event(&draft->lanes, source, &track, read_event(rows))
				 ?: reader_step(draft->reader, rows);
		if (result > 0)
			read_key(rows, key);
	} while (result > 0 && memcmp(key, track.key, sizeof(key)) == 0);

	output_printf(&draft->json, "%s{\"kind\": \"%s\"", is_first ? "" : ", ", source->kind);
	draft_value(draft, "owner", track.key[FIELD_OWNER]);
	draft_value(draft, "process_id", track.key[FIELD_PROCESS]);
	draft_value(draft, "unit", track.key[FIELD_UNIT]);
	draft_value(draft, "lane_count", (int64_t)track.lane_count);
	output_printf(&draft->json, "}");
	if (result >= 0 && strcmp(source->kind, "cpu") == 0)
		return mentions_add(&draft->names, track.key[FIELD_OWNER]) ?: result;
	return result;
}

static int write_source(struct draft *draft, const struct source *source)
{
	sqlite3_stmt *const rows = reader_prepare(draft->reader, "%s", source->sql);
	int result = rows ? reader_step(draft->reader, rows) : -EINVAL;

	while (result > 0)
		result = write_track(draft, source, rows);
	sqlite3_finalize(rows);
	return result;
}

static int mention(struct draft *draft, const struct item *item)
{
	const int err = mentions_add(&draft->names, item->name);

	if (err || item->count > 1)
		return err;
	return mentions_add(&draft->names, item->values[VALUE_DETAIL])
		       ?: mentions_add(&draft->stacks, item->values[VALUE_STACK]);
}

static int write_lanes(struct draft *draft)
{
	int err = 0;

	output_printf(&draft->json, ", \"lane_sizes\": [");
	for (const struct lane *lane = draft->lanes.first; lane; lane = lane->next) {
		output_printf(&draft->json, "%zu%s", lane->count, lane->next ? ", " : "");
		for (size_t i = 0; !err && i < lane->count; i++)
			err = mention(draft, &lane->items[i]);
	}
	output_printf(&draft->json, "]");
	return err;
}

int tracks_write(struct draft *draft)
{
	int err = 0;

	output_printf(&draft->json, ", \"tracks\": [");
	for (const struct source *source = view_sources; !err && source->kind; source++)
		err = write_source(draft, source);
	output_printf(&draft->json, "]");
	return err ?: write_lanes(draft);
}

static int64_t item_value(const struct lane *lane, size_t index, int column)
{
	const struct item *const item = &lane->items[index];

	switch (column) {
	case ITEM_START:
		return item->start - (index ? item[-1].start : 0);
	case ITEM_DURATION:
		return item->end - item->start;
	case ITEM_NAME:
		return item->name;
	case ITEM_COUNT:
		return item->count;
	default:
		return item->values[column - ITEM_VALUES];
	}
}

/* Seven bits a byte, the lowest first, of 0 for none, and 1, 2, 3, 4 for 0, -1, 1, -2. */
static void write_number(FILE *stream, int64_t value)
{
	uint64_t code = value < 0 ? 2 * -(uint64_t)value : 2 * (uint64_t)value + 1;

	for (; code >= 0x80; code >>= 7)
		(void)putc_unlocked((int)(code & 0x7f) | 0x80, stream);
	(void)putc_unlocked((int)code, stream);
}

void tracks_write_items(const struct lanes *lanes, FILE *stream)
{
	for (int column = 0; column < ITEM_VALUES + VALUES; column++) {
		for (const struct lane *lane = lanes->first; lane; lane = lane->next) {
			for (size_t i = 0; i < lane->count; i++)
				write_number(stream, item_value(lane, i, column));
		}
	}
}
