/* What --last and --trigger ask for. On bad input each function prints one line. */
#ifndef USERSPACE_RECORD_FLIGHT_OPTIONS_H
#define USERSPACE_RECORD_FLIGHT_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TRIGGERS_MAX      16
#define TRIGGER_NAME_SIZE 256

enum trigger_kind {
	TRIGGER_BLOCKED,
	TRIGGER_NVTX,
	TRIGGER_GPU_IDLE,
	TRIGGER_KINDS,
};

struct trigger {
	const char *text; /* as it was given */
	enum trigger_kind kind;
	char name[TRIGGER_NAME_SIZE]; /* a pattern, or empty */
	uint64_t duration;
};

/* Start from all zeros. */
struct flight_options {
	uint64_t length; /* of the window; 0 for a plain recording */
	unsigned int max_dumps;
	size_t trigger_count;
	struct trigger triggers[TRIGGERS_MAX];
};

/* These return 0 or -EINVAL. */
int flight_options_parse_length(const char *text, struct flight_options *options);
int flight_options_parse_trigger(const char *text, struct flight_options *options);
int flight_options_parse_max_dumps(const char *text, struct flight_options *options);

/* After the last flag: fills in the defaults, and checks the triggers against the rest. */
int flight_options_settle(struct flight_options *options, bool has_cuda);

#endif
