/* The measuring behind ranks.h. */
#ifndef CORRELATE_WHY_RANK_WAITS_H
#define CORRELATE_WHY_RANK_WAITS_H

#include "correlate/why/ranks.h"

/* Takes ranks whose wait is RANK_UNKNOWN, and fills in those that are seen in collectives. */
void rank_waits_measure(struct store *store, struct window window, struct ranks *ranks);

/* Whether a stack is in a collective, other than those that begin and end a job. */
static inline bool rank_waits_in(unsigned int stack_traits)
{
	return (stack_traits & (STACK_IN_COLLECTIVE | STACK_IN_JOINING | STACK_IN_IMPORT)) ==
	       STACK_IN_COLLECTIVE;
}

#endif
