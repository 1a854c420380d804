/* Where a recording goes: the trace's name, and the spool that reserves it. */
#ifndef USERSPACE_RECORD_DESTINATION_H
#define USERSPACE_RECORD_DESTINATION_H

#include "userspace/record/caller.h"
#include "userspace/trace_file.h"

struct destination {
	char *path;
	struct trace_file spool; /* locked while it is open, where the storage allows */
	uint64_t asked_at;
};

/* The pattern for when there is no -o. Each of several ranks has a name of its own. */
const char *destination_default(void);

/*
 * Expands `pattern` and creates its spool. If there is one already, or a trace that was finished
 * only after the caller asked, it takes the first free NAME.N.sqlite and says so. On failure it
 * prints one line and returns a negative errno.
 */
int destination_create(const char *pattern, const struct caller *caller,
		       struct destination *destination);

/*
 * A pattern to free() that expands in any process to what this one does here. On failure it prints
 * one line and returns NULL.
 */
char *destination_settle(const char *pattern);

/* The same for the first free NAME.dumpN.sqlite beside the trace `path`. */
int destination_create_dump(const char *path, struct destination *destination);

/* Removes the spool of a recording that never began. */
void destination_discard(const struct destination *destination);

void destination_close(struct destination *destination);

#endif
