#include "correlate/import_tasks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static uint32_t pid_at(sqlite3_stmt *row, int column)
{
	return import_number(row, column) & INT32_MAX;
}

/* Never 0, and never that of a thread. */
static uint64_t process_key(uint32_t pid)
{
	return (uint64_t)pid + 1;
}

static uint64_t key_at(sqlite3_stmt *row, int column)
{
	const uint64_t process = process_key(pid_at(row, column));

	if (import_is_null(row, column + 1))
		return process;
	return process << 32 | (uint32_t)import_number(row, column + 1);
}

static struct import_task *add(struct import *import, struct import_tasks *tasks,
			       struct import_task wanted)
{
	struct import_task *task = key_map_get(&tasks->by_key, wanted.key);

	if (task)
		return task;
	task = key_map_put_new(&tasks->by_key, wanted.key, sizeof(*task));
	if (!task) {
		import_fail(import, -ENOMEM);
		return NULL;
	}
	*task = wanted;
	task->first_seen = IMPORT_TIME_LIMIT;
	*(tasks->last ? &tasks->last->next : &tasks->first) = task;
	tasks->last = task;
	return task;
}

struct import_task *import_tasks_add(struct import *import, struct import_tasks *tasks,
				     sqlite3_stmt *row, int column)
{
	const uint32_t pid = pid_at(row, column);
	const uint64_t key = key_at(row, column);
	struct import_task *const process =
		add(import, tasks, (struct import_task){ .key = process_key(pid), .pid = pid });

	if (!process || key == process->key)
		return process;
	return add(import, tasks,
		   (struct import_task){
			   .key = key, .pid = pid, .tid = (uint32_t)key, .process = process });
}

struct import_task *import_tasks_find(const struct import_tasks *tasks, sqlite3_stmt *row,
				      int column)
{
	return key_map_get(&tasks->by_key, key_at(row, column));
}

static void take_names(struct import *import, struct import_tasks *tasks)
{
	sqlite3_stmt *const row =
		import_prepare(import, "SELECT pid, tid, name FROM import_names WHERE name != ''");

	while (import_step(import, row)) {
		struct import_task *const task = import_tasks_find(tasks, row, 0);
		const char *const name = import_text(row, 2);

		if (!task || !name)
			continue;
		free(task->name);
		task->name = strndup(name, RECORD_STRING_MAX);
		if (!task->name)
			import_fail(import, -ENOMEM);
	}
	(void)sqlite3_finalize(row);
}

/* No source says when a thread began or ended, so it is open at both ends. */
static void introduce_thread(struct import *import, const struct import_task *task)
{
	const struct record_thread thread = {
		.time = import_time(import, MAX(task->first_seen, import->origin)),
		.thread = task->key,
		.process = task->process->key,
		.origin = ORIGIN_FOUND_LATE,
		.pid = task->pid,
		.tid = task->tid,
		.own_tid = task->tid,
		.comm = task->name ? task->name : task->process->name,
		.process_comm = task->process->name,
	};

	import_put(import, (struct record){ RECORD_THREAD, .thread = thread });
}

void import_tasks_introduce(struct import *import, struct import_tasks *tasks, int64_t end)
{
	take_names(import, tasks);
	for (const struct import_task *task = tasks->first; task; task = task->next) {
		const struct record_gpu_client client = { import_time(import, end), task->key,
							  task->pid, task->name };

		if (task->process)
			introduce_thread(import, task);
		else
			import_put(import,
				   (struct record){ RECORD_GPU_CLIENT, .gpu_client = client });
	}
}

void import_tasks_end(struct import *import, const struct import_tasks *tasks, int64_t end)
{
	for (const struct import_task *task = tasks->first; task; task = task->next) {
		const struct record_gpu_client_end ending = { import_time(import, end), task->key,
							      .complete = true };

		if (!task->process)
			import_put(import, (struct record){ RECORD_GPU_CLIENT_END,
							    .gpu_client_end = ending });
	}
}

static void free_task(void *task)
{
	free(((struct import_task *)task)->name);
	free(task);
}

void import_tasks_free(struct import_tasks *tasks)
{
	key_map_clear(&tasks->by_key, free_task);
	*tasks = (struct import_tasks){ 0 };
}
