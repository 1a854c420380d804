#ifndef USERSPACE_SHELL_QUOTE_H
#define USERSPACE_SHELL_QUOTE_H

#include <stdio.h>

/* Writes a word so that a POSIX shell reads it back unchanged. Errors stay in the stream. */
void shell_quote(FILE *out, const char *word);

#endif
