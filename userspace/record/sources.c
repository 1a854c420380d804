#include "userspace/record/sources.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/record/diagnose.h"

#define LIST_SIZE 128

/* Without thread states, the time that a call or a fault slept would pass for work. */
static const struct source {
	const char *name;
	unsigned int bit;
	unsigned int needs;
	const char *absence_code;
} sources[] = {
	{ "sched", SOURCE_SCHED, 0, "states-unavailable" },
	{ "syscalls", SOURCE_SYSCALLS, SOURCE_SCHED, "syscalls-unavailable" },
	{ "stacks", SOURCE_STACKS, SOURCE_SCHED, "stacks-unavailable" },
	{ "samples", SOURCE_SAMPLES, 0, "samples-off" },
	{ "faults", SOURCE_FAULTS, SOURCE_SCHED, "faults-unavailable" },
	{ "memory", SOURCE_MEMORY, SOURCE_SCHED, "memory-stalls-unavailable" },
	{ "cuda", SOURCE_CUDA, 0, "cuda-off" },
};

static const char *names_in(unsigned int set, char list[LIST_SIZE])
{
	char *end = list;

	*end = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		if (set & sources[i].bit)
			end += sprintf(end, "%s%s", end == list ? "" : ",", sources[i].name);
	}
	return list;
}

static const struct source *find_source(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		if (strlen(sources[i].name) == length &&
		    strncmp(sources[i].name, name, length) == 0)
			return &sources[i];
	}
	return NULL;
}

int sources_parse(const char *list, unsigned int *set)
{
	for (const char *name = list;; name++) {
		const size_t length = strcspn(name, ",");
		const struct source *const source = find_source(name, length);
		char valid[LIST_SIZE];

		if (!source) {
			message_error("--trace: '%.*s' is not a source; choose from %s",
				      (int)length, name, names_in(SOURCES_ALL, valid));
			return -EINVAL;
		}
		*set |= source->bit | source->needs;
		name += length;
		if (!*name)
			return 0;
	}
}

int sources_describe(const struct record_sink *sink, unsigned int set, unsigned int left_out)
{
	char text[LIST_SIZE];
	int error =
		record_put(sink, &(struct record){ RECORD_META,
						   .meta = { "sources", names_in(set, text), 0 } });

	for (size_t i = 0; !error && i < ARRAY_SIZE(sources); i++) {
		if (!(left_out & sources[i].bit))
			continue;
		(void)snprintf(text, sizeof(text), "that source was left out; add %s to --trace",
			       sources[i].name);
		error = diagnose(sink, SEVERITY_INFO, sources[i].absence_code, text);
	}
	return error;
}
