#include "injection/cupti_activity.h"

#include "injection/cupti_buffers.h"
#include "injection/cupti_calls.h"
#include "injection/cupti_records.h"
#include "injection/process.h"

#define CLOCK_ATTEMPTS 3

void cupti_activity_init(struct cupti_activity *activity, const struct cupti *cupti,
			 struct channel *channel)
{
	*activity = (struct cupti_activity){ .cupti = cupti, .channel = channel };
	ring_open(&activity->writer, channel_memory(channel), PROTOCOL_RING_ACTIVITY);
}

static bool is_wanted(const struct cupti_activity *activity, const struct cupti_kind_use *use)
{
	return !(use->option & ~channel_options(activity->channel));
}

int cupti_activity_enable(struct cupti_activity *activity, bool late)
{
	int results[CUPTI_KINDS_USED] = { CUPTI_OK };
	bool any = false;

	for (size_t i = 0; i < CUPTI_KINDS_USED; i++) {
		const struct cupti_kind_use *const use = &cupti_records_kinds[i];

		if (!is_wanted(activity, use))
			continue;
		results[i] = late && use->describes_resource
				     ? activity->cupti->enable_and_dump(use->kind)
				     : activity->cupti->enable(use->kind);
		any |= results[i] == CUPTI_OK;
	}
	if (!any)
		return results[0];
	for (size_t i = 0; i < CUPTI_KINDS_USED; i++)
		if (results[i] != CUPTI_OK)
			channel_notify(activity->channel, PROTOCOL_CUPTI_PARTIAL, "%s: error %d",
				       cupti_records_kinds[i].description, results[i]);
	return CUPTI_OK;
}

void cupti_activity_disable(const struct cupti_activity *activity)
{
	for (size_t i = 0; i < CUPTI_KINDS_USED; i++) {
		const struct cupti_kind_use *const use = &cupti_records_kinds[i];

		/* The records of a kind that stays on are discarded. */
		if (is_wanted(activity, use) &&
		    activity->cupti->version >= use->safe_to_disable_from)
			(void)activity->cupti->disable(use->kind);
	}
}

/* Takes the tightest of a few readings, since any one of them may be preempted. */
static bool read_clock(const struct cupti *cupti, struct protocol_clock *best)
{
	*best = (struct protocol_clock){ .after = UINT64_MAX };
	for (int i = 0; i < CLOCK_ATTEMPTS; i++) {
		struct protocol_clock reading = { .before = process_now() };

		if (cupti->get_timestamp(&reading.gpu_time) != CUPTI_OK)
			return false;
		reading.after = process_now();
		if (reading.after - reading.before < best->after - best->before)
			*best = reading;
	}
	return true;
}

static bool write_clock(struct cupti_activity *activity, const struct protocol_clock *reading)
{
	const struct message message = { PROTOCOL_CLOCK, reading, sizeof(*reading), { 0 }, { 0 } };

	return ring_write(&activity->writer, &message);
}

static void yield_to_rival(struct cupti_activity *activity, const char *evidence)
{
	if (!evidence || activity->displaced)
		return;
	activity->displaced = true;
	channel_notify_since(activity->channel, PROTOCOL_CUPTI_DISPLACED,
			     cupti_buffers_held_since(cupti_buffers_last_contact()), evidence);
}

void cupti_activity_send_clock(struct cupti_activity *activity)
{
	struct protocol_clock reading;

	if (!read_clock(activity->cupti, &reading))
		return;
	yield_to_rival(activity, cupti_rival_check_clock(&activity->rival, &reading));
	/* No event depends on this reading, so nothing is lost with it. */
	if (!cupti_rival_suspects_clock(&activity->rival))
		(void)write_clock(activity, &reading);
}

/* CUPTI gives the same result at the end of a batch and at a record that is cut off by it. */
static bool is_torn(const struct cupti *cupti, const struct cupti_batch *batch,
		    struct cupti_record *last)
{
	return cupti->next_record(batch->records, batch->size + CUPTI_BATCH_SLACK, &last) ==
		       CUPTI_OK &&
	       (uint8_t *)last < batch->records + batch->size;
}

static void send_batch(void *context, const struct cupti_batch *batch)
{
	struct cupti_activity *const activity = context;
	const struct cupti *const cupti = activity->cupti;
	struct cupti_record *record = NULL, *last = NULL;
	struct protocol_clock reading;
	bool has_clock;
	int result;

	if (batch->size == 0)
		return;
	has_clock = read_clock(cupti, &reading);
	reading.batch_opened = batch->opened;
	has_clock = has_clock && write_clock(activity, &reading);

	while ((result = cupti->next_record(batch->records, batch->size, &record)) == CUPTI_OK) {
		struct cupti_message converted;

		last = record;
		/* Without its clock reading, a batch would be mapped by that of an earlier one. */
		if (cupti_records_convert(cupti, record, &converted) &&
		    !(has_clock && ring_write(&activity->writer, &converted.message)))
			ring_count_drop(&activity->writer);
	}
	if (result != CUPTI_NO_MORE_RECORDS || is_torn(cupti, batch, last))
		atomic_fetch_add(&channel_memory(activity->channel)->cupti_torn, 1);
}

void cupti_activity_send_returned(struct cupti_activity *activity)
{
	cupti_buffers_drain(send_batch, activity);
}

static void count_dropped(struct cupti_activity *activity)
{
	size_t dropped = 0;

	if (activity->cupti->dropped_records(NULL, 0, &dropped) != CUPTI_OK)
		dropped = 0;
	atomic_fetch_add(&channel_memory(activity->channel)->cupti_dropped,
			 dropped + cupti_buffers_take_dropped());
}

bool cupti_activity_flush(struct cupti_activity *activity, enum cupti_flush how)
{
	struct protocol_flushed body = { .time = process_now() };
	const struct message message = { PROTOCOL_FLUSHED, &body, sizeof(body), { 0 }, { 0 } };
	const uint64_t witnessed = cupti_calls_last_witnessed();
	int result = CUPTI_OK;

	/* Until then there is nothing to flush, and a CUPTI that is still starting may hang. */
	if (cupti_buffers_in_use()) {
		result = activity->cupti->flush_all(how);
		cupti_activity_send_returned(activity);
		count_dropped(activity);
	}
	cupti_activity_send_clock(activity);
	if (result == CUPTI_OK)
		yield_to_rival(activity, cupti_rival_check_buffers(&activity->rival, witnessed,
								   how == CUPTI_FLUSH_FORCED));
	if (result != CUPTI_OK || activity->displaced)
		return false;

	/* One unfinished kernel holds back everything else in its buffer. */
	body.time = cupti_buffers_held_since(body.time);
	/* If it does not fit, the recorder goes on believing an earlier one. */
	(void)ring_write(&activity->writer, &message);
	return true;
}
