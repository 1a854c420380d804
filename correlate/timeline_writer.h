/*
 * Neutral records in, SQLite timeline out, in bounded memory. Every source of traces feeds this.
 *
 * Call order: open; put RECORD_START and then the rest through the sink; finish; close. Errors are
 * negative errno, and after one the database is of no use. Staging tables and sorts go to SQLite's
 * temporary directory.
 */
#ifndef CORRELATE_TIMELINE_WRITER_H
#define CORRELATE_TIMELINE_WRITER_H

#include <sqlite3.h>

#include "correlate/records.h"

struct timeline_writer;

/* `db` is an empty file, not a temporary database, and stays the caller's. Nothing is journalled or
 * synced. */
int timeline_writer_open(sqlite3 *db, struct timeline_writer **writer);

struct record_sink timeline_writer_sink(struct timeline_writer *writer);

/* Says that `frames` frames of records are missing at this point. */
int timeline_writer_damage(struct timeline_writer *writer, uint64_t frames);

/* From now on, long work calls `is_cancelled` often. If that is true, it fails with -ECANCELED. */
void timeline_writer_watch(struct timeline_writer *writer, int (*is_cancelled)(void *context),
			   void *context);

/*
 * The last pass. `still_recording` explains a missing RECORD_STOP. Returns -ENODATA if no record
 * told the time.
 */
int timeline_writer_finish(struct timeline_writer *writer, bool still_recording);

/* Accepts NULL. */
void timeline_writer_close(struct timeline_writer *writer);

#endif
