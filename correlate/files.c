#include "correlate/files.h"

void files_put_name(struct store *store, struct ids *ids, const struct record_file *file)
{
	const int64_t id = ids_row(ids, ROW_FILE, file->file);

	store_run(store, "UPDATE file SET path = ? WHERE id = ?",
		  CELLS(TEXT(file->path), INTEGER(id)));
}

void files_put_fault(struct store *store, struct ids *ids, const struct record_major_fault *fault)
{
	const int64_t thread_id = ids_row(ids, ROW_THREAD, fault->thread);
	const int64_t file_id = ids_row(ids, ROW_FILE, fault->file);
	const int64_t end = MAX(store_time(store, fault->time), 0);

	store_run(store, "INSERT INTO major_fault VALUES (?, ?, ?, ?)",
		  CELLS(INTEGER(thread_id), INTEGER(end),
			INTEGER(MIN(fault->waited, (uint64_t)end)), NONZERO(file_id)));
}
