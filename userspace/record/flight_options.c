#include "userspace/record/flight_options.h"

#include <errno.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/arguments.h"
#include "userspace/message.h"
#include "userspace/record/clock.h"

#define LENGTH_MIN_NS NS_PER_S
#define LENGTH_MAX_NS (3600 * NS_PER_S)
/* A GPU's work is heard of a tenth of a second late, and triggers are checked twice a second. */
#define TRIGGER_MIN_NS (500 * NS_PER_MS)
/* Without --last, a dump shows this much of what led up to the stall. */
#define LEAD_UP_NS        (10 * NS_PER_S)
#define DEFAULT_MAX_DUMPS 10
#define MAX_DUMPS_MAX     1000000

static const char *const kind_names[TRIGGER_KINDS] = {
	[TRIGGER_BLOCKED] = "blocked",
	[TRIGGER_NVTX] = "nvtx",
	[TRIGGER_GPU_IDLE] = "gpu-idle",
};

int flight_options_parse_length(const char *text, struct flight_options *options)
{
	if (arguments_duration("--last", text, 0, &options->length))
		return -EINVAL;
	if (options->length >= LENGTH_MIN_NS && options->length <= LENGTH_MAX_NS)
		return 0;
	message_error("--last: a window cannot be %s long; give 1s to 60m", text);
	return -EINVAL;
}

static enum trigger_kind kind_named(const char *text, size_t length)
{
	enum trigger_kind kind = 0;

	while (kind < TRIGGER_KINDS &&
	       (strncmp(text, kind_names[kind], length) != 0 || kind_names[kind][length]))
		kind++;
	return kind;
}

static int refuse_trigger(const char *text, const char *problem)
{
	message_error("--trigger: '%s' %s", text, problem);
	return -EINVAL;
}

/* KIND[:NAME]:TIME, where the name may have colons of its own. */
int flight_options_parse_trigger(const char *text, struct flight_options *options)
{
	const char *const first = strchr(text, ':');
	const char *const last = strrchr(text, ':');
	const size_t name_length = first == last ? 0 : (size_t)(last - first - 1);
	struct trigger trigger = { .text = text,
				   .kind = first ? kind_named(text, (size_t)(first - text))
						 : TRIGGER_KINDS };

	if (trigger.kind == TRIGGER_KINDS ||
	    (first != last && (!name_length || trigger.kind == TRIGGER_GPU_IDLE)))
		return refuse_trigger(
			text,
			"is not a trigger; give blocked[:THREAD]:TIME, nvtx[:NAME]:TIME or gpu-idle:TIME");
	if (arguments_duration("--trigger", last + 1, 0, &trigger.duration))
		return -EINVAL;
	if (trigger.duration < TRIGGER_MIN_NS)
		return refuse_trigger(text, "is too quick to be told in time; give 500ms or more");
	if (name_length >= sizeof(trigger.name))
		return refuse_trigger(text, "has a name of over 255 bytes; shorten it with *");
	if (options->trigger_count == TRIGGERS_MAX)
		return refuse_trigger(text, "is one too many; give at most 16, with * in names");
	memcpy(trigger.name, first + 1, name_length);
	options->triggers[options->trigger_count++] = trigger;
	return 0;
}

int flight_options_parse_max_dumps(const char *text, struct flight_options *options)
{
	return arguments_count("--max-dumps", text, MAX_DUMPS_MAX, &options->max_dumps);
}

int flight_options_settle(struct flight_options *options, bool has_cuda)
{
	const struct trigger *longest = NULL;

	for (size_t i = 0; i < options->trigger_count; i++) {
		const struct trigger *const trigger = &options->triggers[i];

		if (!has_cuda && trigger->kind != TRIGGER_BLOCKED)
			return refuse_trigger(
				trigger->text,
				"needs what --no-cuda turns off; leave out one of them");
		if (!longest || trigger->duration > longest->duration)
			longest = trigger;
	}
	if (!longest && options->max_dumps) {
		message_error(
			"--max-dumps limits the dumps of a --trigger; give one, or leave it out");
		return -EINVAL;
	}
	if (!longest)
		return 0;
	if (!options->max_dumps)
		options->max_dumps = DEFAULT_MAX_DUMPS;
	if (!options->length)
		options->length = MIN(longest->duration + LEAD_UP_NS, LENGTH_MAX_NS);
	return 0;
}
