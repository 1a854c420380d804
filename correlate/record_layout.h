/* The fields of each kind of record, in their order on disk. The spool's codec walks this table. */
#ifndef CORRELATE_RECORD_LAYOUT_H
#define CORRELATE_RECORD_LAYOUT_H

#include "correlate/records.h"

#define RECORD_FIELDS_MAX 24

/* Every field is 8 bytes in memory. docs/spool.md gives the encodings. */
enum field_type {
	FIELD_END,
	FIELD_UNSIGNED,
	FIELD_SIGNED,
	FIELD_TIME,
	FIELD_GPU_TIME,
	FIELD_SERIAL,
	FIELD_KEY,
	FIELD_STRING,
	FIELD_DOUBLE,
	FIELD_HISTOGRAM,
	FIELD_KEYS, /* at most one in a record */
};

struct field {
	uint8_t type;
	uint8_t offset; /* in struct record */
};

/* Each list ends with FIELD_END. */
extern const struct field record_layouts[RECORD_KIND_LIMIT][RECORD_FIELDS_MAX + 1];

#endif
