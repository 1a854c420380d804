/*
 * What the checks find, printed on stdout as they go. The text of a warning or a failure gives the
 * cause and then, after a semicolon, the remedy, as gtrace's other messages do.
 */
#ifndef USERSPACE_DOCTOR_FINDINGS_H
#define USERSPACE_DOCTOR_FINDINGS_H

enum verdict {
	VERDICT_OK,
	VERDICT_SKIPPED, /* there is nothing to check on this machine */
	VERDICT_WARNING, /* recording works, and may miss something */
	VERDICT_FAILED,  /* recording does not work */
	VERDICT_COUNT,
};

struct findings {
	const char *check; /* the one that is running */
	unsigned int counts[VERDICT_COUNT];
};

/* Arguments may hold any bytes: they are shown as text. */
__attribute__((format(printf, 3, 4))) void
findings_add(struct findings *findings, enum verdict verdict, const char *format, ...);

void findings_conclude(const struct findings *findings);

#endif
