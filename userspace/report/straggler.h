/* The ranks of an open trace, and the verdict on them in words. See correlate/why/ranks.h. */
#ifndef USERSPACE_REPORT_STRAGGLER_H
#define USERSPACE_REPORT_STRAGGLER_H

#include "correlate/why/ranks.h"
#include "userspace/report/output.h"
#include "userspace/report/reader.h"

struct straggler {
	struct ranks ranks;
	char *verdict; /* a sentence or two; NULL if the trace has fewer than two ranks */
};

/*
 * Surveys all ranks within the filter's --time. On failure it prints one line and returns a
 * negative errno. Release it either way.
 */
int straggler_find(struct reader *reader, struct straggler *straggler);

/* The same for a caller that has a store, which gets the failures. */
void straggler_survey(struct store *store, struct window window, struct straggler *straggler);

void straggler_release(struct straggler *straggler);

/* Finds it and prints the verdict, if there is one. */
int straggler_print(struct reader *reader, struct output *output);

#endif
