/*
 * Recognises CPython among what a process maps, and tells the BPF programs where to read. It hears
 * of each change after native.h has, on the same thread.
 *
 * The programs make an entry for a file that they have been taught, pass it on at fork and drop it
 * at exec and exit, at once. The recorder makes the same changes again as it catches up, which
 * repairs whatever it wrote too late.
 */
#ifndef USERSPACE_RECORD_PYTHON_PROCESSES_H
#define USERSPACE_RECORD_PYTHON_PROCESSES_H

#include "correlate/records.h"
#include "userspace/stacks/native.h"

struct python_processes;

/* The maps are `pythons` and `python_files`. Diagnostics go to `sink`. NULL if memory ran out. */
struct python_processes *python_processes_new(struct native *native, int map_fd, int files_fd,
					      const struct record_sink *sink);
void python_processes_free(struct python_processes *processes);

/* These return 0, or the sink's error. */
int python_processes_found(struct python_processes *processes, uint64_t process);
int python_processes_mapped(struct python_processes *processes, uint64_t process, uint64_t time,
			    uint64_t part_key, const struct native_mapping *mapping);
int python_processes_forked(struct python_processes *processes, uint64_t parent, uint64_t child);

/* At exec and at exit. */
void python_processes_left(struct python_processes *processes, uint64_t process);

/* Drops those that native.h has forgotten, whose exits must have gone unheard. */
void python_processes_forget(struct python_processes *processes);

#endif
