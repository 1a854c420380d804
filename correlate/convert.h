/* From a spool, or another tool's trace, to a timeline. */
#ifndef CORRELATE_CONVERT_H
#define CORRELATE_CONVERT_H

#include <sqlite3.h>
#include <stdbool.h>

#include "correlate/window_files.h"

enum convert_stage {
	CONVERT_READING,
	CONVERT_LINKING, /* of unknown length */
};

/* Called many times a second. Returning false cancels the conversion. */
struct convert_progress {
	bool (*report)(void *context, enum convert_stage stage, double fraction);
	void *context;
};

enum import_format {
	IMPORT_UNKNOWN,
	IMPORT_NSYS_SQLITE,
	IMPORT_PYTORCH,
};

struct import_source {
	enum import_format format;
	const char *path;
	int fd;
	char problem[256]; /* follows the file's name in a message: the cause, then the remedy */
};

/* Whether a recorder holds the spool. On storage without locks, whether it has just written. */
bool convert_spool_is_live(int spool_fd);

/*
 * Fills the empty database `db`. Returns 0 or a negative errno: -ECANCELED, or -ENODATA for a spool
 * that ends before its first record.
 */
int convert_spool(int spool_fd, sqlite3 *db, const struct convert_progress *progress);

/* The same for a flight recorder's spool and the files beside it. */
int convert_window(int spool_fd, const struct window_files *files, sqlite3 *db,
		   const struct convert_progress *progress);

/* The same for another tool's trace. With -EILSEQ, `source->problem` says what is wrong with it. */
int convert_import(struct import_source *source, sqlite3 *db,
		   const struct convert_progress *progress);

#endif
