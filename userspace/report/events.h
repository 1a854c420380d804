/* Every event that the filter chooses, from all the views, in time order. */
#ifndef USERSPACE_REPORT_EVENTS_H
#define USERSPACE_REPORT_EVENTS_H

#include "userspace/report/reader.h"

/* The statement's columns. Any but the kind may be NULL. */
enum event_field {
	EVENT_TIME,
	EVENT_COMM,
	EVENT_IDS, /* "pid/tid", or the pid alone */
	EVENT_KIND,
	EVENT_DURATION,
	EVENT_UNFINISHED,
	EVENT_DETAIL,
	EVENT_SIGNATURE, /* the name of a GPU operation or a function, which follows the detail */
};

/* At most once per reader. On failure it prints one line and returns NULL. */
sqlite3_stmt *events_prepare(struct reader *reader);

#endif
