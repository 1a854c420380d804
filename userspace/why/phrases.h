/* The words for each reason. */
#ifndef USERSPACE_WHY_PHRASES_H
#define USERSPACE_WHY_PHRASES_H

#include "correlate/why/blame.h"

struct phrases {
	/*
	 * What the culprit did. %c is its call, %f its file, %v its victim and %u their CPU. Of
	 * the choices in [a|b], the first in which these are known is taken, if any.
	 */
	const char *deed;
	const char *advice;
	bool stands_alone; /* the deed is a whole sentence, about no thread */
};

const struct phrases *phrases_of(enum reason reason);

#endif
