#include <string.h>

#include "userspace/export/export.h"

extern const struct export_format export_chrome;
extern const struct export_format export_folded;
extern const struct export_format export_nsys_sqlite;

const struct export_format *const export_formats[] = {
	&export_chrome,
	&export_folded,
	&export_nsys_sqlite,
	NULL,
};

const struct export_format *export_format_find(const char *name)
{
	for (const struct export_format *const *format = export_formats; *format; format++) {
		if (strcmp((*format)->name, name) == 0)
			return *format;
	}
	return NULL;
}
