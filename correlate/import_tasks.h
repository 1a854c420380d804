/* The processes and threads that have events in an imported file. Each process is a GPU client. */
#ifndef CORRELATE_IMPORT_TASKS_H
#define CORRELATE_IMPORT_TASKS_H

#include "correlate/import_context.h"
#include "correlate/key_map.h"

struct import_task {
	uint64_t key; /* of the thread; for a process, also its client number */
	uint32_t pid;
	uint32_t tid;
	struct import_task *process; /* NULL for a process */
	struct import_task *next;    /* in order of appearance */
	char *name;
	int64_t first_seen; /* on the source's clock */
	/* As of its last scheduler record. */
	bool is_running;
	uint64_t running_since;
	uint64_t cpu;
};

/* All zeros is empty. */
struct import_tasks {
	struct key_map by_key;
	struct import_task *first;
	struct import_task *last;
};

/*
 * The task whose pid is in `column` and whose tid is in the next, or the process if that is NULL.
 * Either function may return NULL.
 */
struct import_task *import_tasks_add(struct import *import, struct import_tasks *tasks,
				     sqlite3_stmt *row, int column);
struct import_task *import_tasks_find(const struct import_tasks *tasks, sqlite3_stmt *row,
				      int column);

static inline uint64_t import_task_client(const struct import_task *task)
{
	return task->process ? task->process->key : task->key;
}

/* Names the tasks and introduces them. `end` is that of the recording, on the source's clock. */
void import_tasks_introduce(struct import *import, struct import_tasks *tasks, int64_t end);
void import_tasks_end(struct import *import, const struct import_tasks *tasks, int64_t end);

void import_tasks_free(struct import_tasks *tasks);

#endif
