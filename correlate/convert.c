#include "correlate/convert.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>

#include "correlate/import.h"
#include "correlate/spool.h"
#include "correlate/timeline_writer.h"

#define SQLITE_STEPS_PER_REPORT 200000

struct conversion {
	struct timeline_writer *writer;
	const struct convert_progress *progress;
};

static int on_damage(void *context, uint64_t frames)
{
	const struct conversion *const conversion = context;

	return timeline_writer_damage(conversion->writer, frames);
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

static int finish(struct conversion *conversion, sqlite3 *db, bool still_recording)
{
	sqlite3_progress_handler(db, SQLITE_STEPS_PER_REPORT, on_linking, conversion);

	const int error = timeline_writer_finish(conversion->writer, still_recording);

	sqlite3_progress_handler(db, 0, NULL, NULL);
	return error;
}

bool convert_spool_is_live(int spool_fd)
{
	struct flock lock = { .l_type = F_RDLCK, .l_whence = SEEK_SET };

	return fcntl(spool_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int convert_spool(int spool_fd, sqlite3 *db, const struct convert_progress *progress)
{
	struct conversion conversion = { .progress = progress };
	const bool live = convert_spool_is_live(spool_fd);
	int error = timeline_writer_open(db, &conversion.writer);

	if (error)
		return error;

	const struct spool_visitor visitor = {
		.records = timeline_writer_sink(conversion.writer),
		.damage = on_damage,
		.progress = on_reading,
		.context = &conversion,
	};

	error = spool_read(spool_fd, &visitor);
	if (!error)
		error = finish(&conversion, db, live);
	timeline_writer_close(conversion.writer);
	return error;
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
		error = finish(&conversion, db, false);
	timeline_writer_close(conversion.writer);
	return error;
}
