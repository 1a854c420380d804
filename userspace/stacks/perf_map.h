/* Names for generated code, from the /tmp/perf-PID.map that a JIT writes as it goes. */
#ifndef USERSPACE_STACKS_PERF_MAP_H
#define USERSPACE_STACKS_PERF_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

/* What all maps take together. It starts as zeros. */
struct perf_map_usage {
	size_t descriptors;
	size_t memory;
};

struct perf_map_owner {
	pid_t pid;
	bool in_proc;         /* /proc/PID is this process, if it is there at all */
	time_t started_after; /* an older file is a namesake's */
};

struct perf_map;

/* Takes hold of the process's /tmp, where the file may appear later. NULL if there is no room. */
struct perf_map *perf_map_new(struct perf_map_usage *usage, const struct perf_map_owner *owner);
void perf_map_free(struct perf_map *map);

/* Reads what has been added to the file. */
void perf_map_update(struct perf_map *map);

/* The address's latest name, which lasts as long as the map; or NULL, even after an update. */
const char *perf_map_name(struct perf_map *map, uint64_t address, uint64_t time);

#endif
