#include "userspace/stacks/processes.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "userspace/stacks/perf_map.h"
#include "userspace/stacks/proc_files.h"

#define REREAD_INTERVAL_NS 1000000000
/* Also how long a process is kept once found gone, since its stacks may still be on their way. */
#define EXIT_CHECK_INTERVAL_NS 30000000000
#define ALIVE                  UINT64_MAX

struct process {
	struct processes *owner;
	pid_t pid;
	bool older_than_recording;
	uint64_t executed;
	uint64_t exited;
	uint64_t next_reread;
	uint64_t next_exit_check;
	struct address_space space;
	struct perf_map *perf_map;
};

struct processes {
	struct key_map by_key;
	struct modules *modules;
	struct perf_map_usage perf_maps;
	bool proc_is_ours;
	time_t started;
};

struct processes *processes_new(struct modules *modules)
{
	struct processes *const processes = calloc(1, sizeof(*processes));

	if (!processes)
		return NULL;
	processes->modules = modules;
	processes->proc_is_ours = proc_is_ours();
	processes->started = time(NULL) - 1; /* some file systems round times down */
	return processes;
}

static void free_process(void *value)
{
	struct process *const process = value;

	address_space_clear(&process->space);
	perf_map_free(process->perf_map);
	free(process);
}

void processes_free(struct processes *processes)
{
	if (!processes)
		return;
	key_map_clear(&processes->by_key, free_process);
	free(processes);
}

struct process *processes_find(const struct processes *processes, uint64_t key)
{
	return key_map_get(&processes->by_key, key);
}

struct process *processes_get(struct processes *processes, struct native_process id)
{
	struct process *process = processes_find(processes, id.key);

	if (process)
		return process;
	process = key_map_put_new(&processes->by_key, id.key, sizeof(*process));
	if (process)
		*process = (struct process){ .owner = processes, .pid = id.pid, .exited = ALIVE };
	return process;
}

/* The notice of an exit can be lost, and a stack can come after its process was forgotten. */
static void look_for_exit(struct process *process, uint64_t time)
{
	if (process->exited != ALIVE || time < process->next_exit_check)
		return;
	if (process->next_exit_check && getpgid(process->pid) < 0 && errno == ESRCH)
		process->exited = time + EXIT_CHECK_INTERVAL_NS;
	process->next_exit_check = time + EXIT_CHECK_INTERVAL_NS;
}

static bool keep_if_needed(void *value, void *context)
{
	struct process *const process = value;
	const uint64_t time = *(const uint64_t *)context;

	look_for_exit(process, time);
	if (process->exited < time) {
		free_process(process);
		return false;
	}
	address_space_forget(&process->space, time);
	/* A JIT reuses addresses, and no miss would tell of that. */
	if (process->perf_map)
		perf_map_update(process->perf_map);
	return true;
}

void processes_forget(struct processes *processes, uint64_t time)
{
	key_map_filter(&processes->by_key, keep_if_needed, &time);
}

/* 0 if /proc does not have the process, or may have another under its pid. */
static pid_t pid_in_proc(const struct process *process)
{
	return process->owner->proc_is_ours && process->exited == ALIVE ? process->pid : 0;
}

static struct perf_map *perf_map_of(struct process *process)
{
	if (process->perf_map)
		return process->perf_map;

	const struct perf_map_owner owner = {
		.pid = process->pid,
		.in_proc = pid_in_proc(process) != 0,
		.started_after = process->older_than_recording ? 0 : process->owner->started,
	};

	process->perf_map = perf_map_new(&process->owner->perf_maps, &owner);
	if (process->perf_map)
		perf_map_update(process->perf_map);
	return process->perf_map;
}

void process_mapped(struct process *process, const struct native_mapping *mapping, uint64_t time)
{
	struct module *const module =
		modules_get(process->owner->modules, pid_in_proc(process), mapping);

	address_space_map(&process->space, mapping, module, time);
	/* By its first stack, the process and the way to its /tmp may be gone. */
	if ((!module || module_is_generated(module)) && !process->older_than_recording)
		perf_map_of(process);
	module_release(module);
}

/* /proc is ahead of the events, so it only fills gaps. */
static void add_if_unknown(void *context, struct native_mapping *mapping)
{
	struct process *const process = context;

	if (address_space_find(&process->space, mapping->start, ALIVE) &&
	    address_space_find(&process->space, mapping->end - 1, ALIVE))
		return;
	proc_identify_mapping(process->pid, mapping);
	process_mapped(process, mapping, process->executed);
}

static void read_mappings(struct process *process)
{
	if (pid_in_proc(process))
		proc_each_mapping(process->pid, add_if_unknown, process);
}

void process_found(struct process *process)
{
	process->older_than_recording = true;
	read_mappings(process);
}

void process_forked(struct process *child, const struct process *parent)
{
	if (child == parent)
		return;
	address_space_clear(&child->space);
	address_space_inherit(&child->space, &parent->space);
}

void process_executed(struct process *process, uint64_t time)
{
	address_space_unmap_all(&process->space, time);
	process->executed = time;
	process->next_reread = time;
	process->older_than_recording = false;
	perf_map_free(process->perf_map);
	process->perf_map = NULL;
}

void process_exited(struct process *process, uint64_t time)
{
	process->exited = time;
	if (process->perf_map)
		perf_map_update(process->perf_map);
}

const struct address_space *process_space(const struct process *process)
{
	return &process->space;
}

const struct region *process_region(struct process *process, uint64_t address, uint64_t time)
{
	const struct region *const region = address_space_find(&process->space, address, time);

	if (region || time < process->next_reread)
		return region;
	process->next_reread = time + REREAD_INTERVAL_NS;
	read_mappings(process);
	return address_space_find(&process->space, address, time);
}

const char *process_generated_name(struct process *process, uint64_t address, uint64_t time)
{
	struct perf_map *const map = time >= process->executed ? perf_map_of(process) : NULL;

	return map ? perf_map_name(map, address, time) : NULL;
}
