#include "correlate/convert.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "correlate/import.h"
#include "correlate/macros.h"
#include "correlate/record_layout.h"
#include "correlate/spool.h"
#include "correlate/timeline_writer.h"
#include "correlate/window.h"

struct conversion {
	struct timeline_writer *writer;
	const struct convert_progress *progress;
	bool is_live;
	uint64_t earliest; /* of the events, in a spool that has lost its start */
};

static int on_damage(void *context, uint64_t frames)
{
	const struct conversion *const conversion = context;

	return timeline_writer_damage(conversion->writer, frames);
}

/* A recorder may be in the middle of writing its frame. */
static int on_cut_off(void *context)
{
	const struct conversion *const conversion = context;
	const struct record_sink sink = timeline_writer_sink(conversion->writer);
	const struct record_diagnostic diagnostic = {
		SEVERITY_WARNING, "spool-cut",
		"the spool ends inside a frame, whose events are missing; if it is a copy, copy it again",
		.count = 1
	};

	if (conversion->is_live)
		return 0;
	return record_put(&sink, &(struct record){ RECORD_DIAGNOSTIC, .diagnostic = diagnostic });
}

static int on_reading(void *context, uint64_t bytes_done, uint64_t bytes_total)
{
	const struct convert_progress *const progress = ((struct conversion *)context)->progress;
	const double fraction = (double)bytes_done / (double)bytes_total;

	return progress->report(progress->context, CONVERT_READING, fraction) ? 0 : -ECANCELED;
}

static int on_linking(void *context)
{
	const struct convert_progress *const progress = ((struct conversion *)context)->progress;

	return !progress->report(progress->context, CONVERT_LINKING, 0);
}

static int finish(struct conversion *conversion)
{
	timeline_writer_watch(conversion->writer, on_linking, conversion);
	return timeline_writer_finish(conversion->writer, conversion->is_live);
}

/* Ends the reading with -EALREADY at the start record. */
static int note_time(void *context, const struct record *record)
{
	struct conversion *const conversion = context;
	const struct field *const first = &record_layouts[record->kind][0];
	/* A range may have been open for days when the recording began. */
	const bool is_range = record->kind == RECORD_NVTX_PUSH || record->kind == RECORD_NVTX_START;
	uint64_t time;

	if (record->kind == RECORD_START)
		return -EALREADY;
	memcpy(&time, (const char *)record + first->offset, sizeof(time));
	if (first->type == FIELD_TIME && time && !is_range)
		conversion->earliest = MIN(conversion->earliest, time);
	return 0;
}

/*
 * A timeline cuts what lies before its zero, and events are in no strict order. So a spool whose
 * first frame is damaged is read twice, first for its earliest time.
 */
static int replace_lost_start(struct conversion *conversion, int spool_fd)
{
	const struct record_sink sink = timeline_writer_sink(conversion->writer);
	const struct spool_visitor visitor = {
		.records = { note_time, conversion },
		.progress = on_reading,
		.context = conversion,
	};

	conversion->earliest = UINT64_MAX;

	const int error = spool_read(spool_fd, &visitor);

	if (error || conversion->earliest == UINT64_MAX)
		return error == -EALREADY ? 0 : error;
	return record_put(&sink,
			  &(struct record){ RECORD_START, .start.time = conversion->earliest });
}

/* A recorder writes at least twice a second. Only it has the spool open for writing. */
static bool was_just_written(int spool_fd)
{
	const time_t quiet_s = 3;
	struct stat status;

	return (fcntl(spool_fd, F_GETFL) & O_ACCMODE) == O_RDONLY &&
	       fstat(spool_fd, &status) == 0 && time(NULL) - status.st_mtime <= quiet_s;
}

bool convert_spool_is_live(int spool_fd)
{
	struct flock lock = { .l_type = F_RDLCK, .l_whence = SEEK_SET };

	return fcntl(spool_fd, F_OFD_GETLK, &lock) ? was_just_written(spool_fd)
						   : lock.l_type != F_UNLCK;
}

static int read_plain(struct conversion *conversion, int spool_fd,
		      const struct spool_visitor *visitor)
{
	const int error = replace_lost_start(conversion, spool_fd);

	return error ? error : spool_read(spool_fd, visitor);
}

/* `files` is NULL for a plain spool. */
static int convert(int spool_fd, const struct window_files *files, sqlite3 *db,
		   const struct convert_progress *progress)
{
	struct conversion conversion = { .progress = progress,
					 .is_live = convert_spool_is_live(spool_fd) };
	int error = timeline_writer_open(db, &conversion.writer);

	if (error)
		return error;

	const struct spool_visitor visitor = {
		.records = timeline_writer_sink(conversion.writer),
		.damage = on_damage,
		.progress = on_reading,
		.context = &conversion,
		.cut_off = on_cut_off,
		.reads_ahead = true,
	};

	const int64_t length = files ? window_length_of(spool_fd) : 0;

	if (length < 0)
		error = (int)length;
	else
		error = files ? window_read(files, (uint64_t)length, WINDOW_TO_THE_END, &visitor)
			      : read_plain(&conversion, spool_fd, &visitor);
	if (!error)
		error = finish(&conversion);
	timeline_writer_close(conversion.writer);
	return error;
}

int convert_spool(int spool_fd, sqlite3 *db, const struct convert_progress *progress)
{
	return convert(spool_fd, NULL, db, progress);
}

int convert_window(int spool_fd, const struct window_files *files, sqlite3 *db,
		   const struct convert_progress *progress)
{
	return convert(spool_fd, files, db, progress);
}

int convert_import(struct import_source *source, sqlite3 *db,
		   const struct convert_progress *progress)
{
	struct conversion conversion = { .progress = progress };
	int error = timeline_writer_open(db, &conversion.writer);

	if (error)
		return error;

	const struct record_sink sink = timeline_writer_sink(conversion.writer);

	error = import_read(source, &sink, progress);
	if (!error)
		error = finish(&conversion);
	timeline_writer_close(conversion.writer);
	return error;
}
