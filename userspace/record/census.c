#include "userspace/record/census.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/key_map.h"
#include "correlate/macros.h"
#include "userspace/record/clock.h"
#include "userspace/record/cuda_modules.h"
#include "userspace/record/gpu_environment.h"
#include "userspace/record/launcher.h"
#include "userspace/record/proc_task.h"
#include "userspace/stacks/proc_files.h"

#define LOOK_INTERVAL_NS (50 * NS_PER_MS)
/* However many threads there are, looking takes a fiftieth of a CPU at most. */
#define REST_PER_WORK 50

/* A selected thread, or a process that is known not to be selected. */
struct entry {
	bool selected;
	uint64_t last_look;
	uint64_t key; /* 0 until it has been introduced */
	struct proc_task task;
	uint64_t exited_at; /* when it was first known to have, or 0 */
	bool has_status;
	int status;
	uint64_t next_search; /* in looks, like the next */
	uint64_t searches_apart;
	bool has_rank;
	int64_t rank;
};

struct census {
	const struct record_sink *sink;
	struct key_map entries; /* by tid */
	bool started;
	bool is_last_look;
	uint64_t earliest_start; /* a launch's, which /proc would round to before the recording */
	uint64_t looks;
	uint64_t now;
	uint64_t next_look;
	uint64_t last_key;
	int error;
};

struct census *census_new(const struct record_sink *sink)
{
	struct census *const census = calloc(1, sizeof(*census));

	if (census)
		census->sink = sink;
	return census;
}

void census_free(struct census *census)
{
	if (census)
		key_map_clear(&census->entries, free);
	free(census);
}

static struct entry *find(const struct census *census, pid_t tid)
{
	return key_map_get(&census->entries, (uint64_t)tid);
}

static struct entry *add(struct census *census, pid_t tid, bool selected)
{
	struct entry *entry = find(census, tid);

	if (!entry)
		entry = key_map_put_new(&census->entries, (uint64_t)tid, sizeof(*entry));
	if (!entry) {
		census->error = -ENOMEM;
		return NULL;
	}
	entry->selected = selected;
	return entry;
}

int census_select(struct census *census, pid_t pid)
{
	if (census->started)
		census->earliest_start = clock_now();
	return add(census, pid, true) ? 0 : -ENOMEM;
}

bool census_has(const struct census *census, pid_t pid)
{
	const struct entry *const entry = find(census, pid);

	return entry && entry->selected;
}

void census_start(struct census *census)
{
	census->started = true;
}

void census_note_exit(struct census *census, pid_t pid, int status)
{
	struct entry *const entry = find(census, pid);

	if (!entry)
		return;
	entry->exited_at = clock_now();
	entry->has_status = true;
	entry->status = status;
}

static void put(struct census *census, struct record record)
{
	if (!census->error)
		census->error = record_put(census->sink, &record);
}

static void introduce(struct census *census, struct entry *thread, const struct entry *leader)
{
	struct proc_identity identity;

	thread->key = ++census->last_key;

	const bool is_known = proc_read_identity(thread->task.tid, &identity);
	const struct record_thread introduction = {
		.time = MAX(thread->task.start, census->earliest_start),
		.thread = thread->key,
		.process = leader->key,
		.origin = ORIGIN_SEEN,
		.pid = (uint64_t)leader->task.tid,
		.tid = (uint64_t)thread->task.tid,
		.ppid = (uint64_t)leader->task.ppid,
		.own_tid = (uint64_t)(is_known ? identity.own_pid : thread->task.tid),
		.comm = thread->task.comm,
		.process_comm = leader->task.comm,
	};

	put(census, (struct record){ RECORD_THREAD, .thread = introduction });
}

static void update(struct census *census, const struct proc_task *task, const struct entry *leader)
{
	struct entry *const thread = add(census, task->tid, true);

	if (!thread)
		return;
	if (thread->key && strcmp(thread->task.comm, task->comm) != 0)
		put(census, (struct record){ RECORD_RENAME,
					     .rename = { census->now, thread->key, task->comm } });
	thread->task = *task;
	thread->last_look = census->looks;
	if (task->is_over && !thread->exited_at)
		thread->exited_at = clock_now();
	if (!thread->key && census->started)
		introduce(census, thread, leader);
}

/* The number that the next entry of a folder in /proc is named by, or 0 at its end. */
static pid_t next_id(DIR *folder)
{
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		if (id > 0)
			return id;
	}
	return 0;
}

struct driver_search {
	struct census *census;
	uint64_t process;
};

static void note_driver(void *context, struct native_mapping *mapping)
{
	const struct driver_search *const search = context;
	struct census *const census = search->census;

	if (!census->error)
		census->error = cuda_modules_mapped(census->sink, search->process, mapping);
}

/* An exec brings a new environment. One without a rank leaves the process its last, or its
 * parent's. */
static void look_for_rank(struct census *census, struct entry *leader)
{
	const struct entry *const parent = find(census, leader->task.ppid);
	int64_t rank = launcher_rank_of(leader->task.tid);

	if (rank == LAUNCHER_NO_RANK && !leader->has_rank && parent && parent->has_rank)
		rank = parent->rank;
	if (rank == LAUNCHER_NO_RANK || (leader->has_rank && rank == leader->rank))
		return;
	leader->has_rank = true;
	leader->rank = rank;
	put(census,
	    (struct record){ RECORD_RANK, .rank = { census->now, leader->key, (uint64_t)rank } });
}

/* Reading its memory or mappings holds up a process that changes them, so it gets ever rarer. */
static void search_memory(struct census *census, struct entry *leader)
{
	if (!leader->key || census->looks < leader->next_search)
		return;
	leader->searches_apart = 2 * leader->searches_apart + 1;
	leader->next_search = census->looks + leader->searches_apart;
	look_for_rank(census, leader);
	proc_each_mapping(leader->task.tid, note_driver,
			  &(struct driver_search){ census, leader->key });
}

static void look_at_threads(struct census *census, struct entry *leader, pid_t pid)
{
	char path[32];
	struct proc_task task;

	(void)snprintf(path, sizeof(path), "/proc/%d/task", pid);

	DIR *const threads = opendir(path);

	if (!threads)
		return;
	/* The leader is listed first, and for as long as any thread lives. */
	for (pid_t tid; (tid = next_id(threads));) {
		if (proc_task_read(pid, tid, &task))
			update(census, &task, leader);
	}
	(void)closedir(threads);
	search_memory(census, leader);
}

/* NULL while the parent has not been met, which it is later only if pids have wrapped around. */
static struct entry *classify(struct census *census, pid_t pid)
{
	struct proc_task task;

	if (!proc_task_read(pid, pid, &task))
		return NULL;

	const struct entry *const parent = find(census, task.ppid);

	return parent || !task.ppid ? add(census, pid, parent && parent->selected) : NULL;
}

static void look_at_process(struct census *census, pid_t pid)
{
	struct entry *entry = find(census, pid);

	if (!entry)
		entry = classify(census, pid);
	if (entry && entry->selected)
		look_at_threads(census, entry, pid);
	else if (entry)
		entry->last_look = census->looks;
}

static bool is_still_there(void *value, void *context)
{
	struct census *const census = context;
	struct entry *const entry = value;
	const struct record_exit exit = {
		.time = entry->exited_at ? entry->exited_at : census->now,
		.thread = entry->key,
		.ends_process = entry->has_status,
		.status = (uint64_t)entry->status,
	};

	/* A zombie stays listed until it is reaped, and its status may yet come. */
	if (entry->last_look == census->looks && !(census->is_last_look && entry->exited_at))
		return true;
	if (entry->key)
		put(census, (struct record){ RECORD_EXIT, .exit = exit });
	free(entry);
	return false;
}

int census_look(struct census *census)
{
	DIR *const processes = proc_is_ours() ? opendir("/proc") : NULL;

	/* Then the injection's own word names the processes that use it. */
	if (!processes)
		return 0;
	census->looks++;
	census->now = clock_now();
	for (pid_t pid; !census->error && (pid = next_id(processes));)
		look_at_process(census, pid);
	(void)closedir(processes);
	/* If the look was held up, what it found gone may have outlived its start. */
	census->now = clock_now();
	key_map_filter(&census->entries, is_still_there, census);
	return census->error;
}

int census_finish(struct census *census)
{
	census->is_last_look = true;
	return census_look(census);
}

int census_poll(struct census *census)
{
	if (clock_now() < census->next_look)
		return 0;

	const uint64_t before = clock_thread_cpu();
	const int error = census_look(census);

	census->next_look =
		clock_now() + MAX(LOOK_INTERVAL_NS, REST_PER_WORK * (clock_thread_cpu() - before));
	return error;
}

static bool note_injection(void *value, void *context)
{
	const struct entry *const entry = value;
	bool *const found = context;

	/* A process that sets its title overwrites the first of these. */
	if (!*found && entry->selected)
		*found = proc_task_mentions(entry->task.tid, "environ", GPU_LIBRARY_NAME) ||
			 proc_task_mentions(entry->task.tid, "maps", GPU_LIBRARY_NAME);
	return true;
}

bool census_has_injection(struct census *census)
{
	bool found = false;

	if (census_look(census))
		return false;
	key_map_filter(&census->entries, note_injection, &found);
	return found;
}
