/* Writing a trace for other tools. A new format needs a file, and a line in formats.c. */
#ifndef USERSPACE_EXPORT_EXPORT_H
#define USERSPACE_EXPORT_EXPORT_H

#include "userspace/report/output.h"
#include "userspace/report/reader.h"

struct export_options {
	bool off_cpu;
	bool per_thread;
};

struct export_format {
	const char *name;
	const char *summary;
	bool takes_options; /* or else they are refused */

	/* The caller checks the output. Returns 0, or a negative errno after printing a line. */
	int (*write)(struct reader *reader, const struct export_options *options,
		     struct output *output);
};

/* Ends with NULL. */
extern const struct export_format *const export_formats[];

/* NULL if there is none of that name. */
const struct export_format *export_format_find(const char *name);

#endif
