/* From a spool to a timeline. */
#ifndef CORRELATE_CONVERT_H
#define CORRELATE_CONVERT_H

#include <sqlite3.h>
#include <stdbool.h>

enum convert_stage {
	CONVERT_READING,
	CONVERT_LINKING, /* of unknown length */
};

/* Called many times a second. Returning false cancels the conversion. */
struct convert_progress {
	bool (*report)(void *context, enum convert_stage stage, double fraction);
	void *context;
};

/* Whether a recorder holds the spool. Storage without locks always says no. */
bool convert_spool_is_live(int spool_fd);

/*
 * Fills the empty database `db`. Returns 0 or a negative errno: -ECANCELED, or -ENODATA for a spool
 * that ends before its first record.
 */
int convert_spool(int spool_fd, sqlite3 *db, const struct convert_progress *progress);

#endif
