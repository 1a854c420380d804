/* Streams JSON into SQL statements: each chosen value is bound, and each chosen object is a row. */
#ifndef CORRELATE_IMPORT_JSON_H
#define CORRELATE_IMPORT_JSON_H

#include "correlate/import_context.h"

/* A number may also come as a string. A value that is not of its type is NULL. */
enum import_json_type {
	JSON_TEXT,
	JSON_INTEGER,
	JSON_MICROSECONDS, /* bound as ns, exactly */
	JSON_ID,     /* an integer, or a name: that gets one, and goes in the next parameter */
	JSON_TRIPLE, /* an array of integers, for this parameter and the next two */
	JSON_ROW,    /* the object at whose end the statement runs */
};

struct import_json_field {
	const char *path; /* keys after slashes, with "[]" for any element: "/events[]/name" */
	enum import_json_type type;
	const char *parameter;
};

struct import_json_table {
	const char *insert_sql;
	const struct import_json_field *fields; /* ends with a NULL path */
};

/* `head` is a file's first bytes, and a NUL. */
bool import_json_recognises(const char *head);

/* Reads the whole of `import->stream`. A document that is an array counts as `array_path`. */
void import_json_read(struct import *import, const struct import_json_table *tables, size_t count,
		      const char *array_path);

#endif
