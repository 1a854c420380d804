#include "correlate/timeline_writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/conditions.h"
#include "correlate/files.h"
#include "correlate/gpu_clients.h"
#include "correlate/record_layout.h"
#include "correlate/stacks.h"
#include "correlate/syscall_rows.h"
#include "correlate/tasks.h"
#include "correlate/thread_states.h"
#include "correlate/timeline_file.h"

struct timeline_writer {
	struct store store;
	struct ids *ids;
	struct thread_states *states;
	struct syscall_rows *syscalls;
	struct gpu_clients *gpu;
	struct stacks stacks;
	bool started;
	bool stopped;
	int64_t end;
	int64_t watermark;
	uint64_t records;
};

static const unsigned char link_tasks_sql[] = {
#include "link_tasks.sql.inc"
	0
};

static const char place_sql[] =
	"UPDATE process SET host = (SELECT value FROM property WHERE key = 'host');"
	"UPDATE process SET rank = (SELECT value FROM property WHERE key = 'rank') WHERE rank IS NULL;"
	"UPDATE gpu SET host = (SELECT value FROM property WHERE key = 'host')";

/* Only a recording's zero is on a kernel's clock, and it means nothing without that boot. */
static const char zero_sql[] =
	"INSERT OR REPLACE INTO property"
	" SELECT 'start_monotonic_ns', ? FROM property WHERE key = 'boot_id'";

static const char *const stop_reasons[] = {
	[STOP_JOB_EXITED] = "job-exited",
	[STOP_DURATION] = "duration",
	[STOP_SIGNAL] = "signal",
	[STOP_TARGETS_EXITED] = "targets-exited",
	[STOP_ERROR] = "error",
	[STOP_RANGE_ENDED] = "range-ended",
	[STOP_DUMP] = "dump",
	[STOP_MAX_SIZE] = "max-size",
	[STOP_MIN_FREE] = "min-free",
};

int timeline_writer_open(sqlite3 *db, struct timeline_writer **writer)
{
	struct timeline_writer *const opened = calloc(1, sizeof(*opened));

	if (!opened)
		return -ENOMEM;

	struct store *const store = &opened->store;

	store->db = db;
	opened->ids = ids_new(store);
	opened->states = thread_states_new(store, opened->ids);
	opened->syscalls = syscall_rows_new(store, opened->ids);
	opened->gpu = gpu_clients_new(store, opened->ids);
	opened->stacks = stacks_of(store, opened->ids);
	if (!opened->ids || !opened->states || !opened->syscalls || !opened->gpu)
		store_fail(store, -ENOMEM);
	timeline_file_begin(store);

	const int error = store->error;

	if (error)
		timeline_writer_close(opened);
	else
		*writer = opened;
	return error;
}

void timeline_writer_close(struct timeline_writer *writer)
{
	if (!writer)
		return;
	store_fail(&writer->store, -ECANCELED);
	timeline_writer_watch(writer, NULL, NULL);
	stacks_free(&writer->stacks);
	gpu_clients_free(writer->gpu);
	syscall_rows_free(writer->syscalls);
	thread_states_free(writer->states);
	ids_free(writer->ids);
	store_release(&writer->store);
	free(writer);
}

static void set_property(struct store *store, const char *key, struct cell value)
{
	store_run(store, "INSERT OR REPLACE INTO property VALUES (?, ?)", CELLS(TEXT(key), value));
}

static void put_diagnostic(struct store *store, const struct record_diagnostic *diagnostic)
{
	const uint64_t start = diagnostic->start;
	const uint64_t end = diagnostic->end;

	store_run(store,
		  "INSERT INTO client_diagnostic VALUES (?, ?, ?, max(?, 0), max(?, 0), ?, ?)",
		  CELLS(INTEGER(diagnostic->severity), TEXT(diagnostic->code),
			NONZERO(diagnostic->client),
			start ? INTEGER(store_time(store, start)) : NO_VALUE,
			end ? INTEGER(store_time(store, end)) : NO_VALUE,
			NONZERO(diagnostic->count), TEXT(diagnostic->message)));
}

/* The zero is RECORD_START's time or, if the first frame was damaged, the first time there is. */
static void find_origin(struct timeline_writer *writer, const struct record *record)
{
	const struct field *const first = &record_layouts[record->kind][0];

	if (first->type != FIELD_TIME)
		return;
	memcpy(&writer->store.origin, (const char *)record + first->offset, sizeof(uint64_t));
	writer->started = true;
}

static void extend_to(struct timeline_writer *writer, uint64_t time)
{
	writer->end = MAX(writer->end, store_time(&writer->store, time));
}

static void put_stop(struct timeline_writer *writer, const struct record_stop *stop)
{
	extend_to(writer, stop->time);
	writer->stopped = true;
	if (stop->reason < ARRAY_SIZE(stop_reasons))
		set_property(&writer->store, "stop_reason", TEXT(stop_reasons[stop->reason]));
}

static int put_record(void *context, const struct record *record)
{
	struct timeline_writer *const writer = context;
	struct store *const store = &writer->store;

	if (!writer->started)
		find_origin(writer, record);
	writer->records++;
	switch (record->kind) {
	case RECORD_START:
		set_property(store, "start_wall_ns", NONZERO(record->start.wall_time));
		break;
	case RECORD_STOP:
		put_stop(writer, &record->stop);
		break;
	case RECORD_WATERMARK:
		extend_to(writer, record->watermark.time);
		writer->watermark = store_time(store, record->watermark.time);
		thread_states_put(writer->states, record);
		syscall_rows_put(writer->syscalls, record);
		break;
	case RECORD_SEAL:
		break;
	case RECORD_META:
		if (record->meta.key)
			set_property(store, record->meta.key,
				     record->meta.text ? TEXT(record->meta.text)
						       : INTEGER(record->meta.number));
		break;
	case RECORD_DIAGNOSTIC:
		put_diagnostic(store, &record->diagnostic);
		break;
	case RECORD_THREAD:
	case RECORD_RENAME:
	case RECORD_EXEC:
	case RECORD_EXIT:
		/* All four start with their time. */
		extend_to(writer, record->thread.time);
		tasks_put(store, writer->ids, record);
		thread_states_put(writer->states, record);
		break;
	case RECORD_SWITCH:
	case RECORD_WAKE:
		extend_to(writer, record->context_switch.time);
		thread_states_put(writer->states, record);
		break;
	case RECORD_STATE:
	case RECORD_CPU_WAIT:
		thread_states_put(writer->states, record);
		break;
	case RECORD_SYSCALL:
		extend_to(writer, record->syscall.start + record->syscall.duration);
		syscall_rows_put(writer->syscalls, record);
		break;
	case RECORD_SYSCALL_TOTALS:
		extend_to(writer, record->syscall_totals.end);
		syscall_rows_put(writer->syscalls, record);
		break;
	case RECORD_FILE:
		files_put_name(store, writer->ids, &record->file);
		break;
	case RECORD_MAJOR_FAULT:
		files_put_fault(store, writer->ids, &record->major_fault);
		break;
	case RECORD_AFFINITY:
		conditions_put_affinity(store, writer->ids, &record->affinity);
		break;
	case RECORD_MEMORY_STALL:
		conditions_put_stall(store, writer->ids, &record->memory_stall);
		break;
	case RECORD_FRAME:
	case RECORD_STACK:
	case RECORD_SAMPLE:
	case RECORD_WAIT_STACK:
	case RECORD_CUDA_STACK:
		stacks_put(&writer->stacks, record);
		break;
	case RECORD_LABEL:
	case RECORD_CUDA_DRIVER:
	case RECORD_RANK:
		tasks_put(store, writer->ids, record);
		break;
	default:
		gpu_clients_put(writer->gpu, record);
	}
	return store->error;
}

struct record_sink timeline_writer_sink(struct timeline_writer *writer)
{
	return (struct record_sink){ put_record, writer };
}

int timeline_writer_damage(struct timeline_writer *writer, uint64_t frames)
{
	thread_states_interrupt(writer->states);
	syscall_rows_interrupt(writer->syscalls);
	store_run(
		&writer->store,
		"INSERT INTO diagnostic (severity, code, start_ns, count, message) VALUES (?, ?, ?, ?, ?)",
		CELLS(INTEGER(SEVERITY_ERROR), TEXT("spool-damaged"), INTEGER(writer->watermark),
		      INTEGER(frames),
		      TEXT("frames of the spool are damaged and their events are missing; check the storage")));
	return writer->store.error;
}

void timeline_writer_watch(struct timeline_writer *writer, int (*is_cancelled)(void *context),
			   void *context)
{
	timeline_file_watch(&writer->store, is_cancelled, context);
}

int timeline_writer_finish(struct timeline_writer *writer, bool still_recording)
{
	struct store *const store = &writer->store;

	if (!writer->started)
		store_fail(store, -ENODATA);
	thread_states_finish(writer->states, writer->end);
	syscall_rows_finish(writer->syscalls, writer->end);
	stacks_finish(&writer->stacks);
	conditions_finish(store, writer->end);
	gpu_clients_finish(writer->gpu, writer->end);
	set_property(store, "duration_ns", INTEGER(writer->end));
	set_property(store, "complete", INTEGER(writer->stopped));
	set_property(store, "events", INTEGER(writer->records));
	if (!writer->stopped && still_recording)
		store_diagnostic(store, SEVERITY_WARNING, "still-recording", 0,
				 "the recording is still going on; this is what it has so far");
	else if (!writer->stopped)
		store_diagnostic(
			store, SEVERITY_WARNING, "cut-short", 0,
			"the recording was cut short, and up to a second at its end is missing");
	store_script(store, (const char *)link_tasks_sql);
	gpu_clients_link(writer->gpu);
	store_script(store, place_sql);
	store_run(store, zero_sql, CELLS(INTEGER(store->origin)));
	timeline_file_finish(store, writer->ids);
	return store->error;
}
