/*
 * Names the selected processes and their threads by looking at /proc from time to time, for when
 * the kernel's hooks cannot. It misses what lives between two looks, and what is orphaned before
 * the first. Errors are negative errno.
 */
#ifndef USERSPACE_RECORD_CENSUS_H
#define USERSPACE_RECORD_CENSUS_H

#include <stdbool.h>
#include <sys/types.h>

#include "correlate/records.h"

struct census;

/* NULL if memory ran out. */
struct census *census_new(const struct record_sink *sink);

/* Accepts NULL. */
void census_free(struct census *census);

/* Selects a process and its descendants. After the start, that is a job about to be launched. */
int census_select(struct census *census, pid_t pid);

/* Whether the last look found the process among the selected. */
bool census_has(const struct census *census, pid_t pid);

/* Whether a selected process has loaded the injection, or was started so that it will. */
bool census_has_injection(struct census *census);

/* Looks send nothing before this. */
void census_start(struct census *census);

int census_look(struct census *census);

/* Looks if it is time to. */
int census_poll(struct census *census);

/* Looks for the last time. */
int census_finish(struct census *census);

/* Only a process's parent learns its status. The next look sends it. */
void census_note_exit(struct census *census, pid_t pid, int status);

#endif
