/* The user's pager: $PAGER, or else less. There is at most one at a time. */
#ifndef USERSPACE_REPORT_PAGER_H
#define USERSPACE_REPORT_PAGER_H

#include <stdio.h>

/*
 * Returns the pager's input, or NULL if there is no pager to be had. Messages bound for the
 * terminal go through it too, or the first page would push them off the screen.
 */
FILE *pager_start(void);

/* Waits for the user to quit it. Having done so early is no error. */
void pager_finish(FILE *input);

#endif
