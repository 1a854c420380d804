#ifndef USERSPACE_RECORD_DIAGNOSE_H
#define USERSPACE_RECORD_DIAGNOSE_H

#include "correlate/records.h"

/* Sends a diagnostic about the whole recording. Returns what the sink does. */
static inline int diagnose(const struct record_sink *sink, enum severity severity, const char *code,
			   const char *message)
{
	const struct record_diagnostic diagnostic = { .severity = severity,
						      .code = code,
						      .message = message };

	return record_put(sink, &(struct record){ RECORD_DIAGNOSTIC, .diagnostic = diagnostic });
}

#endif
