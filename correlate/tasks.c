#include "correlate/tasks.h"

static void put_event(struct store *store, int64_t thread_id, uint64_t time, const char *event,
		      const char *comm)
{
	store_run(store, "INSERT INTO thread_event VALUES (?, max(?, 0), ?, ?)",
		  CELLS(INTEGER(thread_id), INTEGER(store_time(store, time)), TEXT(event),
			TEXT(comm)));
}

/* With no states to bound it, it lasts until link_tasks.sql finds its exit. */
static void begin_lifetime(struct store *store, int64_t thread_id, uint64_t time)
{
	const int64_t start = store_time(store, time);

	store_run(store, "UPDATE thread SET start_ns = max(?, 0), unfinished = ? WHERE id = ?",
		  CELLS(INTEGER(start), INTEGER(OPEN_AT_END | (start < 0 ? OPEN_AT_START : 0)),
			INTEGER(thread_id)));
}

/* A traced thread may also be introduced as a bystander. That never replaces what is known. */
static void put_thread(struct store *store, struct ids *ids, const struct record_thread *thread)
{
	const int64_t thread_id = ids_row(ids, ROW_THREAD, thread->thread);
	const int64_t process_id = ids_row(ids, ROW_PROCESS, thread->process);
	const int64_t creator_id = ids_row(ids, ROW_THREAD, thread->creator);
	const bool traced = thread->origin != ORIGIN_BYSTANDER;

	store_run(store,
		  "UPDATE process SET pid = ?2, ppid = ?3, comm = ?4, traced = ?5"
		  " WHERE id = ?1 AND NOT traced",
		  CELLS(INTEGER(process_id), NONZERO(thread->pid),
			traced ? NONZERO(thread->ppid) : NO_VALUE, TEXT(thread->process_comm),
			INTEGER(traced)));
	store_run(store,
		  "UPDATE thread SET process_id = ?2, tid = coalesce(tid, ?3),"
		  " own_tid = coalesce(own_tid, ?4), comm = ?5, traced = max(traced, ?6),"
		  " creator_id = ?7, is_kernel = ?8"
		  " WHERE id = ?1 AND (NOT traced OR process_id IS NULL)",
		  CELLS(INTEGER(thread_id), NONZERO(process_id), NONZERO(thread->tid),
			NONZERO(thread->own_tid), TEXT(thread->comm), INTEGER(traced),
			NONZERO(creator_id), INTEGER(thread->is_kernel != 0)));
	if (thread->origin == ORIGIN_FORKED && sqlite3_changes(store->db))
		put_event(store, thread_id, thread->time, "fork", thread->comm);
	if (thread->origin == ORIGIN_SEEN)
		begin_lifetime(store, thread_id, thread->time);
}

static void put_exec(struct store *store, struct ids *ids, const struct record_exec *exec)
{
	const int64_t thread_id = ids_row(ids, ROW_THREAD, exec->thread);

	store_run(store, "UPDATE thread SET tid = ?, own_tid = ? WHERE id = ?",
		  CELLS(NONZERO(exec->tid), NONZERO(exec->own_tid), INTEGER(thread_id)));
	put_event(store, thread_id, exec->time, "exec", exec->comm);
}

static void put_exit(struct store *store, struct ids *ids, const struct record_exit *exit)
{
	const int64_t thread_id = ids_row(ids, ROW_THREAD, exit->thread);

	if (exit->ends_process)
		store_run(store, "INSERT OR REPLACE INTO last_exit VALUES (?, ?)",
			  CELLS(INTEGER(thread_id), INTEGER(exit->status)));
	put_event(store, thread_id, exit->time, "exit", NULL);
}

static void put_label(struct store *store, struct ids *ids, const struct record_label *label)
{
	const int64_t thread_id = ids_row(ids, ROW_THREAD, label->thread);

	store_run(store, "UPDATE thread SET label = ? WHERE id = ?",
		  CELLS(TEXT(label->label), INTEGER(thread_id)));
}

static void put_driver(struct store *store, struct ids *ids,
		       const struct record_cuda_driver *driver)
{
	const int64_t process_id = ids_row(ids, ROW_PROCESS, driver->process);

	store_run(store, "INSERT OR IGNORE INTO has_driver VALUES (?)", CELLS(INTEGER(process_id)));
}

static void put_rank(struct store *store, struct ids *ids, const struct record_rank *rank)
{
	const int64_t process_id = ids_row(ids, ROW_PROCESS, rank->process);

	store_run(store, "INSERT OR REPLACE INTO process_rank VALUES (?, ?, ?)",
		  CELLS(INTEGER(process_id), INTEGER(store_time(store, rank->time)),
			INTEGER(rank->rank)));
}

void tasks_put(struct store *store, struct ids *ids, const struct record *record)
{
	switch (record->kind) {
	case RECORD_THREAD:
		put_thread(store, ids, &record->thread);
		break;
	case RECORD_RENAME:
		put_event(store, ids_row(ids, ROW_THREAD, record->rename.thread),
			  record->rename.time, "rename", record->rename.comm);
		break;
	case RECORD_EXEC:
		put_exec(store, ids, &record->exec);
		break;
	case RECORD_EXIT:
		put_exit(store, ids, &record->exit);
		break;
	case RECORD_LABEL:
		put_label(store, ids, &record->label);
		break;
	case RECORD_CUDA_DRIVER:
		put_driver(store, ids, &record->cuda_driver);
		break;
	case RECORD_RANK:
		put_rank(store, ids, &record->rank);
		break;
	default:
		break;
	}
}
