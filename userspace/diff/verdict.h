/* What --fail-above makes of a comparison. */
#ifndef USERSPACE_DIFF_VERDICT_H
#define USERSPACE_DIFF_VERDICT_H

#include "userspace/diff/comparison.h"

enum verdict {
	VERDICT_PASSED,
	VERDICT_REGRESSED,
	VERDICT_UNDECIDED,
};

/* Returns it, or a negative errno after one line. */
int verdict_reach(const struct comparison *comparison);

/* The same, and gives it and its reasons as messages. */
int verdict_give(const struct comparison *comparison);

#endif
