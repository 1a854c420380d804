#include "correlate/import_session.h"

#include <math.h>
#include <string.h>

#include "correlate/import_cpu.h"
#include "correlate/import_event.h"
#include "correlate/import_gpu.h"

/* Three years. A time beyond it counts from 1970, and not from a boot or the recording's start. */
#define EPOCH_SIZED_NS INT64_C(100000000000000000)

enum family {
	FAMILY_CUDA,
	FAMILY_OVERHEADS,
	FAMILY_RANGES,
	FAMILY_OS_CALLS,
	FAMILY_SWITCHES,
	FAMILY_SAMPLES,
	FAMILY_LIMIT,
};

static const struct event_view {
	enum family family;
	const char *sql;
} event_views[] = {
	{ FAMILY_CUDA, IMPORT_SELECT " FROM import_calls" },
	{ FAMILY_CUDA, IMPORT_SELECT " FROM import_ops" },
	{ FAMILY_CUDA, IMPORT_SELECT " FROM import_syncs" },
	{ FAMILY_OVERHEADS, IMPORT_SELECT " FROM import_overheads" },
	{ FAMILY_RANGES, IMPORT_SELECT " FROM import_nested_ranges" },
	{ FAMILY_RANGES, IMPORT_SELECT " FROM import_free_ranges" },
	{ FAMILY_RANGES, "SELECT stop, stop, pid, end_tid FROM import_free_ranges"
			 " WHERE end_tid != tid" },
	{ FAMILY_RANGES, IMPORT_SELECT " FROM import_marks" },
	{ FAMILY_OS_CALLS, IMPORT_SELECT " FROM import_os_calls" },
	{ FAMILY_SWITCHES, IMPORT_SELECT " FROM import_switches" },
	{ FAMILY_SAMPLES, IMPORT_SELECT " FROM import_samples" },
};

/* What is said of a family when the file has none of it, and when it has. */
static const struct remark {
	enum family family;
	bool when_present;
	const char *code;
	const char *message;
} remarks[] = {
	{ FAMILY_CUDA, false, "cuda-off", "the imported file has no CUDA activity" },
	{ FAMILY_RANGES, false, "nvtx-unavailable", "the imported file has no ranges" },
	{ FAMILY_SAMPLES, false, "samples-unavailable", "not in the imported file" },
	{ FAMILY_OS_CALLS, false, "syscalls-unavailable", "not in the imported file" },
	{ FAMILY_OS_CALLS, true, "syscalls-partial",
	  "the imported file has C library calls above a threshold, without results, paths or lock addresses" },
	{ FAMILY_SWITCHES, false, "states-unavailable",
	  "the imported file has no scheduler events, so every thread's state is unknown" },
	{ FAMILY_SWITCHES, true, "states-partial",
	  "the imported file says when threads ran, but not why they waited or who woke them" },
};

/* What a first reading of all the events finds. Times are on the source's clock. */
struct survey {
	struct import_tasks tasks;
	uint64_t counts[FAMILY_LIMIT];
	uint64_t unsound;
	int64_t first;
	int64_t first_uncut; /* of the events that a timeline cannot cut at its start */
	int64_t last;
};

static void survey_view(struct import *import, struct survey *survey, const struct event_view *view)
{
	sqlite3_stmt *const row = import_prepare(import, view->sql);

	while (import_step(import, row)) {
		if (!import_event_is_sound(row)) {
			survey->unsound++;
			continue;
		}

		const int64_t start = sqlite3_column_int64(row, IMPORT_START);
		struct import_task *const task =
			import_tasks_add(import, &survey->tasks, row, IMPORT_PID);

		if (task)
			task->first_seen = MIN(task->first_seen, start);
		survey->counts[view->family]++;
		survey->first = MIN(survey->first, start);
		if (view->family != FAMILY_RANGES)
			survey->first_uncut = MIN(survey->first_uncut, start);
		survey->last = MAX(survey->last, sqlite3_column_int64(row, IMPORT_STOP));
	}
	(void)sqlite3_finalize(row);
}

static int64_t bounded(sqlite3_stmt *row, int column, int64_t limit)
{
	return MAX(MIN(sqlite3_column_int64(row, column), limit), -limit);
}

/* Keeps the source's zero if that loses no event, so that times read the same in both tools. */
static void send_start(struct import *import, struct survey *survey)
{
	sqlite3_stmt *const row =
		import_prepare(import, "SELECT zero, duration, epoch FROM import_clock");
	int64_t epoch = 0;

	import->origin = survey->first;
	if (import_step(import, row) && survey->first < EPOCH_SIZED_NS) {
		const int64_t zero = bounded(row, 0, EPOCH_SIZED_NS);

		epoch = bounded(row, 2, 2 * IMPORT_TIME_LIMIT);
		if (!import_is_null(row, 0)) {
			import->origin = MIN(zero, survey->first_uncut);
			survey->last =
				MAX(survey->last, zero + MAX(bounded(row, 1, EPOCH_SIZED_NS), 0));
		}
	}
	(void)sqlite3_finalize(row);

	const int64_t wall_time = epoch + import->origin;
	const struct record_start start = { import_time(import, import->origin),
					    wall_time < EPOCH_SIZED_NS ? 0 : (uint64_t)wall_time };

	import_put(import, (struct record){ RECORD_START, .start = start });
}

static void send_meta(struct import *import, const char *key, const char *text, int64_t number)
{
	import_put(import, (struct record){ RECORD_META, .meta = { key, text, number } });
}

static void send_facts(struct import *import)
{
	const char *const slash = strrchr(import->source->path, '/');
	sqlite3_stmt *const row =
		import_prepare(import, "SELECT key, value FROM import_meta WHERE value != ''");

	send_meta(import, "source_file", slash ? slash + 1 : import->source->path, 0);
	while (import_step(import, row)) {
		if (sqlite3_column_type(row, 1) == SQLITE_INTEGER)
			send_meta(import, import_text(row, 0), NULL, sqlite3_column_int64(row, 1));
		else
			send_meta(import, import_text(row, 0), import_text(row, 1), 0);
	}
	(void)sqlite3_finalize(row);
}

static void diagnose(struct import *import, enum severity severity, const char *code,
		     uint64_t count, const char *message)
{
	const struct record_diagnostic diagnostic = { severity, code, message, .count = count };

	import_put(import, (struct record){ RECORD_DIAGNOSTIC, .diagnostic = diagnostic });
}

static void send_diagnostics(struct import *import, const struct survey *survey, bool has_stacks)
{
	sqlite3_stmt *const note = import_prepare(import, "SELECT message FROM import_notes");

	for (const struct remark *r = remarks; r < remarks + ARRAY_SIZE(remarks); r++) {
		if (r->when_present == (survey->counts[r->family] > 0))
			diagnose(import, SEVERITY_INFO, r->code, 0, r->message);
	}
	if (!has_stacks)
		diagnose(import, SEVERITY_INFO, "stacks-unavailable", 0,
			 "not in the imported file");
	if (survey->unsound)
		diagnose(
			import, SEVERITY_WARNING, "import-skipped", survey->unsound,
			"events of the imported file have missing or impossible times, and were left out");
	while (import_step(import, note))
		diagnose(import, SEVERITY_INFO, "import-note", 0, import_text(note, 0));
	(void)sqlite3_finalize(note);
}

/* A source may sample by CPU cycles, so the rate is taken from the time that its threads ran. */
static int64_t sample_rate(uint64_t samples, uint64_t running_ns)
{
	return running_ns < samples || !samples
		       ? 0
		       : llround((double)samples * 1e9 / (double)running_ns);
}

static void send_recording(struct import *import, struct survey *survey)
{
	send_start(import, survey);
	send_facts(import);
	import_tasks_introduce(import, &survey->tasks, survey->last);
	import_gpu_send(import, &survey->tasks);

	const struct import_cpu_totals cpu = import_cpu_send(import, &survey->tasks);

	send_meta(import, "sample_hz", NULL,
		  sample_rate(survey->counts[FAMILY_SAMPLES], cpu.running_ns));
	send_diagnostics(import, survey, cpu.stacks);
	import_tasks_end(import, &survey->tasks, survey->last);
	import_put(import,
		   (struct record){ RECORD_STOP,
				    .stop = { .time = import_time(import, survey->last) } });
}

void import_session_send(struct import *import)
{
	struct survey survey = {
		.first = IMPORT_TIME_LIMIT,
		.first_uncut = IMPORT_TIME_LIMIT,
		.last = -IMPORT_TIME_LIMIT,
	};

	for (size_t i = 0; i < ARRAY_SIZE(event_views); i++)
		survey_view(import, &survey, &event_views[i]);
	if (!survey.tasks.first)
		import_reject(
			import,
			"has no CUDA, range, OS runtime or CPU events%s; record it again with some of those on",
			survey.unsound ? " with usable times" : "");
	if (!import->error)
		send_recording(import, &survey);
	import_tasks_free(&survey.tasks);
}
