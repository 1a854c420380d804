/* Loading and attaching the BPF programs. Each failure prints one line, and is a negative errno. */
#ifndef USERSPACE_RECORD_PROGRAMS_H
#define USERSPACE_RECORD_PROGRAMS_H

#include <stdbool.h>
#include <stddef.h>

#include "bpf/events.h"

enum program_group {
	PROGRAMS_ITERATORS,
	PROGRAMS_LIFECYCLE,   /* cheap, and needed through a delay */
	PROGRAMS_EVENTS,      /* they slow every task, so they run only while recording */
	PROGRAMS_JOB_SIGNALS, /* needed for as long as the job lives */
	PROGRAMS_PERF,        /* attached by whoever opens the perf events */
	PROGRAMS_CALLED,      /* never attached: the recorder runs them */
};

enum iterator {
	ITERATOR_SWEEP,
	ITERATOR_SNAPSHOT,
};

struct programs;
struct btf;

/* Frees `kernel_btf`, before libbpf reads a copy of its own. */
int programs_load(const struct capture_settings *settings, struct btf *kernel_btf,
		  size_t target_count, bool verbose, struct programs **programs);
int programs_attach(struct programs *programs, enum program_group group);
void programs_detach(struct programs *programs, enum program_group group);

/* Lets go of the maps and of all programs that are not attached. The control block stays valid. */
void programs_unload(struct programs *programs);

/* Accepts NULL. */
void programs_close(struct programs *programs);

volatile struct capture_control *programs_control(const struct programs *programs);
int programs_fd(const struct programs *programs, const char *name);
int programs_map_fd(const struct programs *programs, const char *name);
size_t programs_map_entries(const struct programs *programs, const char *name);

/* After these the programs describe bystanders, or files and code, anew. They print nothing. */
int programs_forget_bystanders(const struct programs *programs);
void programs_forget_seen(const struct programs *programs);

/* Runs an iterator, and calls `drain` after every `batch` tasks it worked on. Prints nothing. */
int programs_iterate(const struct programs *programs, enum iterator iterator, size_t batch,
		     int (*drain)(void *context), void *context);

/* How often the kernel skipped a program because it was already running on that CPU. */
__u64 programs_skipped_runs(const struct programs *programs);

#endif
