#include "injection/cupti_activity.h"

#include <string.h>

#include "injection/cupti_buffers.h"
#include "injection/process.h"

#define CLOCK_ATTEMPTS 3

static void send_event(struct cupti_activity *activity, enum protocol_type type, const void *body,
		       size_t body_size, const char *name)
{
	const struct message message = { type, body, body_size, { 0 }, ring_text(name) };

	/* Without its clock reading, a batch would be mapped by that of an earlier one. */
	if (!activity->batch_has_clock || !ring_write(&activity->writer, &message))
		ring_count_drop(&activity->writer);
}

static void send_device(struct cupti_activity *activity, const void *record)
{
	const struct cupti_device *const device = record;
	struct protocol_device body = { .device = device->id };

	memcpy(body.uuid, device->uuid, sizeof(body.uuid));
	/* The name is ours to free only in some versions, so it is left alone. */
	send_event(activity, PROTOCOL_DEVICE, &body, sizeof(body), device->name);
}

static void send_call(struct cupti_activity *activity, const void *record)
{
	const struct cupti_call *const call = record;
	const struct protocol_call body = {
		.start = call->start,
		.end = call->end,
		.tid = call->thread,
		.correlation = call->correlation,
		.result = call->result,
		.is_driver = call->kind == CUPTI_KIND_DRIVER,
	};
	const uint32_t domain = body.is_driver ? CUPTI_DOMAIN_DRIVER : CUPTI_DOMAIN_RUNTIME;
	const char *name = NULL;

	if (activity->cupti->get_callback_name(domain, call->callback_id, &name) != CUPTI_OK)
		name = NULL;
	send_event(activity, PROTOCOL_CALL, &body, sizeof(body), name);
}

static void send_kernel(struct cupti_activity *activity, const void *record)
{
	const struct cupti_kernel *const kernel = record;
	const struct protocol_op body = {
		.start = kernel->start,
		.end = kernel->end,
		.device = kernel->device,
		.context = kernel->context,
		.stream = kernel->stream,
		.correlation = kernel->correlation,
	};

	send_event(activity, PROTOCOL_KERNEL, &body, sizeof(body), kernel->name);
}

static void send_transfer(struct cupti_activity *activity, const void *record)
{
	const struct cupti_transfer *const transfer = record;
	const bool is_memset = transfer->kind == CUPTI_KIND_MEMSET;
	struct protocol_op body = {
		.start = transfer->start,
		.end = transfer->end,
		.bytes = transfer->bytes,
		.device = transfer->device,
		.context = transfer->context,
		.stream = transfer->stream,
		.correlation = transfer->correlation,
		.copy_kind = is_memset ? 0 : transfer->copy_kind,
	};

	if (transfer->kind == CUPTI_KIND_PEER_MEMCPY)
		body.correlation = ((const struct cupti_peer_copy *)record)->correlation;
	send_event(activity, is_memset ? PROTOCOL_MEMSET : PROTOCOL_MEMCPY, &body, sizeof(body),
		   NULL);
}

static const struct kind {
	enum cupti_kind kind;
	uint32_t safe_to_disable_from; /* a CUPTI version */
	const char *description;
	void (*send)(struct cupti_activity *activity, const void *record);
} kinds[] = {
	{ CUPTI_KIND_DEVICE, 0, "devices", send_device },
	{ CUPTI_KIND_RUNTIME, 0, "runtime calls", send_call },
	{ CUPTI_KIND_DRIVER, 0, "driver calls", send_call },
	/* Earlier versions may deadlock. */
	{ CUPTI_KIND_CONCURRENT_KERNEL, CUPTI_VERSION_13_0_U1, "kernels", send_kernel },
	{ CUPTI_KIND_MEMCPY, 0, "copies", send_transfer },
	{ CUPTI_KIND_PEER_MEMCPY, 0, "peer copies", send_transfer },
	{ CUPTI_KIND_MEMSET, 0, "memsets", send_transfer },
};

#define KIND_COUNT (sizeof(kinds) / sizeof(kinds[0]))

void cupti_activity_init(struct cupti_activity *activity, const struct cupti *cupti,
			 struct channel *channel)
{
	*activity = (struct cupti_activity){ .cupti = cupti, .channel = channel };
	ring_open(&activity->writer, channel_memory(channel), PROTOCOL_RING_ACTIVITY);
}

int cupti_activity_enable(struct cupti_activity *activity)
{
	int results[KIND_COUNT];
	bool any = false;

	for (size_t i = 0; i < KIND_COUNT; i++) {
		results[i] = activity->cupti->enable(kinds[i].kind);
		any |= results[i] == CUPTI_OK;
	}
	if (!any)
		return results[0];
	for (size_t i = 0; i < KIND_COUNT; i++)
		if (results[i] != CUPTI_OK)
			channel_notify(activity->channel, PROTOCOL_CUPTI_PARTIAL, "%s: error %d",
				       kinds[i].description, results[i]);
	return CUPTI_OK;
}

void cupti_activity_disable(const struct cupti_activity *activity, uint32_t version)
{
	/* The records of a kind that stays on are discarded. */
	for (size_t i = 0; i < KIND_COUNT; i++)
		if (version >= kinds[i].safe_to_disable_from)
			(void)activity->cupti->disable(kinds[i].kind);
}

/* Sends the tightest of a few readings, since any one of them may be preempted. */
static bool send_clock(struct cupti_activity *activity, uint64_t batch_opened)
{
	struct protocol_clock best = { .after = UINT64_MAX };
	const struct message message = { PROTOCOL_CLOCK, &best, sizeof(best), { 0 }, { 0 } };

	for (int i = 0; i < CLOCK_ATTEMPTS; i++) {
		struct protocol_clock reading = { .batch_opened = batch_opened };

		reading.before = process_now();
		if (activity->cupti->get_timestamp(&reading.gpu_time) != CUPTI_OK)
			return false;
		reading.after = process_now();
		if (reading.after - reading.before < best.after - best.before)
			best = reading;
	}
	return ring_write(&activity->writer, &message);
}

void cupti_activity_send_clock(struct cupti_activity *activity)
{
	/* No event depends on this reading, so nothing is lost with it. */
	(void)send_clock(activity, 0);
}

static void send_record(struct cupti_activity *activity, const struct cupti_record *record)
{
	/* Any other kind was turned on by somebody else. */
	for (size_t i = 0; i < KIND_COUNT; i++)
		if (kinds[i].kind == record->kind)
			kinds[i].send(activity, record);
}

static void send_batch(void *context, const struct cupti_batch *batch)
{
	struct cupti_activity *const activity = context;
	const struct cupti *const cupti = activity->cupti;
	struct cupti_record *record = NULL;
	int result;

	if (batch->size == 0)
		return;
	activity->batch_has_clock = send_clock(activity, batch->opened);
	while ((result = cupti->next_record(batch->records, batch->size, &record)) == CUPTI_OK)
		send_record(activity, record);

	if (result != CUPTI_NO_MORE_RECORDS && !activity->reported_unreadable) {
		activity->reported_unreadable = true;
		channel_notify(activity->channel, PROTOCOL_CUPTI_PARTIAL,
			       "the rest of a buffer: error %d", result);
	}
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

int cupti_activity_flush(struct cupti_activity *activity, enum cupti_flush how)
{
	struct protocol_flushed body = { .time = process_now() };
	const struct message message = { PROTOCOL_FLUSHED, &body, sizeof(body), { 0 }, { 0 } };
	int result = CUPTI_OK;

	/* Until then there is nothing to flush, and a CUPTI that is still starting may hang. */
	if (cupti_buffers_in_use()) {
		result = activity->cupti->flush_all(how);
		cupti_activity_send_returned(activity);
		count_dropped(activity);
	}
	cupti_activity_send_clock(activity);
	/* One unfinished kernel holds back everything else in its buffer. */
	body.time = cupti_buffers_held_since(body.time);
	/* If it does not fit, the recorder goes on believing an earlier one. */
	if (result == CUPTI_OK)
		(void)ring_write(&activity->writer, &message);
	return result;
}
