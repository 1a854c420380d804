#include "userspace/record/gpu_trigger.h"

#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/record/clock.h"

#define NAME_SHOWN 60
#define MORE_NAMES " and more"

struct gpu_trigger {
	const char *name;
	uint64_t armed_at;
	uint64_t started_at;
	uint64_t client;
	struct gpu_message start;
	bool ended;
	bool names_full;
	char names[600];
};

struct gpu_trigger *gpu_trigger_new(const char *name)
{
	struct gpu_trigger *const trigger = calloc(1, sizeof(*trigger));

	if (trigger) {
		trigger->name = name;
		trigger->armed_at = clock_now();
	}
	return trigger;
}

static void note_name(struct gpu_trigger *trigger, const char *name)
{
	const size_t used = strlen(trigger->names);
	char quoted[NAME_SHOWN + sizeof("''")] = "'";
	size_t length = 1;

	for (; *name && length <= NAME_SHOWN; name++)
		quoted[length++] = (char)((unsigned char)*name < ' ' ? ' ' : *name);
	quoted[length++] = '\'';
	if (strstr(trigger->names, quoted))
		return;
	trigger->names_full = used + length + sizeof(", " MORE_NAMES) > sizeof(trigger->names);
	if (trigger->names_full)
		stpcpy(trigger->names + used, MORE_NAMES);
	else
		stpcpy(stpcpy(trigger->names + used, used ? ", " : ""), quoted);
}

static uint64_t time_of(const struct gpu_message *message)
{
	return message->type == PROTOCOL_PUSH || message->type == PROTOCOL_POP
		       ? message->body.range.time
		       : message->body.point.time;
}

void gpu_trigger_seek_start(struct gpu_trigger *trigger, uint64_t client,
			    const struct gpu_message *message)
{
	const bool is_range = message->type == PROTOCOL_PUSH || message->type == PROTOCOL_START;
	const bool matches = trigger->name ? is_range && strcmp(message->name, trigger->name) == 0
					   : message->type == PROTOCOL_PROFILER_START;

	if (is_range && !matches && !trigger->names_full)
		note_name(trigger, message->name);
	if (!matches || time_of(message) < trigger->armed_at ||
	    (trigger->started_at && time_of(message) >= trigger->started_at))
		return;
	trigger->started_at = MIN(time_of(message), clock_now());
	trigger->client = client;
	trigger->start = *message;
}

static bool ends(const struct gpu_message *start, const struct gpu_message *message)
{
	switch (start->type) {
	case PROTOCOL_PUSH:
		return message->type == PROTOCOL_POP &&
		       message->body.range.tid == start->body.range.tid &&
		       message->body.range.depth <= start->body.range.depth &&
		       strcmp(message->scope, start->scope) == 0;
	case PROTOCOL_START:
		return message->type == PROTOCOL_END &&
		       message->body.point.range == start->body.point.range;
	default:
		return message->type == PROTOCOL_PROFILER_STOP;
	}
}

void gpu_trigger_seek_end(struct gpu_trigger *trigger, uint64_t client,
			  const struct gpu_message *message)
{
	if (client == trigger->client && ends(&trigger->start, message) &&
	    time_of(message) >= trigger->started_at)
		trigger->ended = true;
}

uint64_t gpu_trigger_started_at(const struct gpu_trigger *trigger)
{
	return trigger ? trigger->started_at : 0;
}

bool gpu_trigger_has_ended(const struct gpu_trigger *trigger)
{
	return trigger && trigger->ended;
}

void gpu_trigger_explain(const struct gpu_trigger *trigger)
{
	const char *const seen = *trigger->names ? trigger->names : "none";

	if (trigger->name)
		message_warning(
			"no NVTX range named '%s' began, so there is no trace; ranges seen: %s",
			trigger->name, seen);
	else
		message_warning(
			"cudaProfilerStart was never called while gtrace watched, so there is no trace; NVTX ranges seen: %s",
			seen);
}

void gpu_trigger_free(struct gpu_trigger *trigger)
{
	free(trigger);
}
