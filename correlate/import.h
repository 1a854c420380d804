/*
 * Other tools' traces in, neutral records out, in bounded memory. Each may be gzipped.
 *
 * An importer makes no records itself. It presents its file as the SQL views that import_views.sql
 * lists, so a new format is a reader and a file of SQL.
 */
#ifndef CORRELATE_IMPORT_H
#define CORRELATE_IMPORT_H

#include "correlate/convert.h"
#include "correlate/records.h"

/* The commonest problems. */
#define IMPORT_CUT_OFF "is cut off; copy it again from where it was recorded"
#define IMPORT_FOREIGN                                                                         \
	"is not a gtrace trace, an Nsight Systems SQLite export or a PyTorch profiler trace; " \
	"give one of those"

/* Tells by the first bytes, so a file may still turn out to be something else. */
enum import_format import_identify(int fd);

/*
 * Sends all the records, from RECORD_START to RECORD_STOP. The file is only read. Returns 0 or a
 * negative errno; with -EILSEQ, `source->problem` says what is wrong with the file.
 */
int import_read(struct import_source *source, const struct record_sink *sink,
		const struct convert_progress *progress);

#endif
