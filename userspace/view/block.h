/*
 * A block of data in the page, compressed and in base64. No text of a user's is ever part of the
 * markup, so none can end an element or start one.
 */
#ifndef USERSPACE_VIEW_BLOCK_H
#define USERSPACE_VIEW_BLOCK_H

#include <stdio.h>

/* What is written to the result goes into an element of `page`. NULL if memory ran out. */
FILE *block_open(FILE *page, const char *id);

#endif
