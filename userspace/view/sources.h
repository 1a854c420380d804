/* The kinds of track. To add one, give it a row in sources.c and one in page/kinds.js. */
#ifndef USERSPACE_VIEW_SOURCES_H
#define USERSPACE_VIEW_SOURCES_H

#include <stddef.h>

#define TRACK_LANES_MAX 24

/* The columns of a source's query. Its rows come track by track, in the order of their starts. */
enum source_field {
	FIELD_OWNER, /* these three tell the track */
	FIELD_PROCESS,
	FIELD_UNIT,
	FIELD_START,
	FIELD_END,
	FIELD_NAME,
	FIELD_PART,   /* this and the rest are as in lanes.h */
	FIELD_VALUES, /* the first of them */
};

struct source {
	const char *kind;
	size_t lanes_max; /* for events that overlap; further ones share the last */
	const char *sql;
};

/* Ends with one that has no kind. */
extern const struct source view_sources[];

#endif
