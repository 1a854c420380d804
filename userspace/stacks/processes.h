/* The traced processes, and the code that each has mapped over time. */
#ifndef USERSPACE_STACKS_PROCESSES_H
#define USERSPACE_STACKS_PROCESSES_H

#include "userspace/stacks/address_space.h"

struct processes;
struct process;

/* `modules` must outlast them. */
struct processes *processes_new(struct modules *modules);
void processes_free(struct processes *processes);

/* NULL if the process is unknown. */
struct process *processes_find(const struct processes *processes, uint64_t key);

/* Adds it if need be. NULL if memory ran out. */
struct process *processes_get(struct processes *processes, struct native_process id);

/* Drops what no stack from `time` on can need. */
void processes_forget(struct processes *processes, uint64_t time);

/* For a process that is older than the recording. */
void process_found(struct process *process);
void process_forked(struct process *child, const struct process *parent);
void process_executed(struct process *process, uint64_t time);
void process_mapped(struct process *process, const struct native_mapping *mapping, uint64_t time);
void process_exited(struct process *process, uint64_t time);

const struct address_space *process_space(const struct process *process);

/* As address_space_find(), but now and then it asks /proc about an unknown address. */
const struct region *process_region(struct process *process, uint64_t address, uint64_t time);

/* The name that a JIT gave the code at an address, or NULL. */
const char *process_generated_name(struct process *process, uint64_t address, uint64_t time);

#endif
