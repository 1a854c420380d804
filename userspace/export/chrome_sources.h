/*
 * What goes into trace-event JSON, as queries of a trace.
 *
 * Real pids are reused, and recur across hosts, so the JSON has numbers of its own. A process's
 * `pid` is its process_id, and GPUs follow as if they were processes. A `tid` is one lane of one
 * track. A thread's first lanes have fixed numbers, so that a flow can name one before it is
 * written. The queries take these parameters:
 *
 *   :from, :to    what slices are cut to
 *   :own_pid      the process that holds gtrace's warnings; GPUs follow it
 *   :first_tid    where the fixed numbers begin, CHROME_THREAD_TRACKS for each thread_id
 */
#ifndef USERSPACE_EXPORT_CHROME_SOURCES_H
#define USERSPACE_EXPORT_CHROME_SOURCES_H

#include <stdbool.h>

#define CHROME_THREAD_TRACKS 6

/* A source's columns. Its rows come track by track, and in each by start and then longest first. */
enum slice_field {
	SLICE_PID,
	SLICE_TID,    /* of the track's first lane; NULL for any number */
	SLICE_THREAD, /* whose name goes before the title, or NULL */
	SLICE_TITLE,  /* of the track */
	SLICE_START,
	SLICE_END, /* NULL for an instant */
	SLICE_CATEGORY,
	SLICE_NAME,
	SLICE_STACK,

	/* The arrow that leads to this track, if FLOW_PID is not NULL. */
	FLOW_PID,
	FLOW_TID,
	FLOW_START,
	FLOW_END,

	SLICE_ARGUMENTS, /* from here on, under the columns' names */
};

struct chrome_source {
	const char *sql;
	const char *flow; /* what its arrows are called */
	bool nests;       /* a slice inside another is part of it */

	/* If not NULL, takes the first argument and the tid of a slice outside the first lane. */
	const char *displaced_sql;
};

/* A statement to run first. */
extern const char chrome_setup_sql[];

/* Yields :own_pid, :first_tid, and the first tid beyond the fixed ones. */
extern const char chrome_numbers_sql[];

/* Yields a pid, a name and a place in the order for each process. */
extern const char chrome_processes_sql[];

/* Yields the name of the thread `:thread`. */
extern const char chrome_thread_sql[];

/* To be written in this order. Ends with a NULL `sql`. */
extern const struct chrome_source chrome_sources[];

#endif
