#include "correlate/import.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "correlate/import_json.h"
#include "correlate/import_nsys.h"
#include "correlate/import_pytorch.h"
#include "correlate/import_session.h"

#define HEAD_SIZE 4096

static const struct importer {
	bool (*recognises)(const char *head);
	void (*present)(struct import *import);
} importers[] = {
	[IMPORT_NSYS_SQLITE] = { import_nsys_recognises, import_nsys_present },
	[IMPORT_PYTORCH] = { import_json_recognises, import_pytorch_present },
};

static const unsigned char import_views_sql[] = {
#include "import_views.sql.inc"
	0
};

enum import_format import_identify(int fd)
{
	gzFile stream = import_stream_open(fd);
	char head[HEAD_SIZE + 1] = { 0 };

	if (!stream)
		return IMPORT_UNKNOWN;
	/* What cannot be read stays zero, and is not recognised. */
	(void)gzread(stream, head, HEAD_SIZE);
	(void)gzclose(stream);
	for (enum import_format format = IMPORT_UNKNOWN + 1; format < ARRAY_SIZE(importers);
	     format++) {
		if (importers[format].recognises(head))
			return format;
	}
	return IMPORT_UNKNOWN;
}

int import_read(struct import_source *source, const struct record_sink *sink,
		const struct convert_progress *progress)
{
	struct import import = { .source = source, .sink = sink, .progress = progress };
	struct stat status;

	if (source->format == IMPORT_UNKNOWN) {
		import_reject(&import, IMPORT_FOREIGN);
		return import.error;
	}
	if (fstat(source->fd, &status))
		return -errno;
	import.size = status.st_size;
	import.stream = import_stream_open(source->fd);
	if (!import.stream)
		return -errno;
	importers[source->format].present(&import);
	import_script(&import, (const char *)import_views_sql);
	import_session_send(&import);
	/* Neither holds anything that is still to be written. */
	(void)sqlite3_close(import.db);
	(void)gzclose(import.stream);
	return import.error;
}
