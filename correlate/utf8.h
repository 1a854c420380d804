/* Turning bytes from a traced program into text. */
#ifndef CORRELATE_UTF8_H
#define CORRELATE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Decodes the character at `text`. Returns its length, or 0 if the bytes are not UTF-8. */
size_t utf8_decode(const char *text, uint32_t *code_point);

bool utf8_is_ascii(const char *text);

/* True of controls and direction overrides. */
bool utf8_acts_on_terminal(uint32_t code_point);

/* A copy to free(), with each invalid byte written as \xNN. NULL if memory ran out. */
char *utf8_repair(const char *text);

/* The same, and also escapes what would act on a terminal. */
char *utf8_printable(const char *text);

/*
 * Ends a text that was cut to `length` bytes with "..." and a NUL, in place of its last characters.
 * `length` is at least 3. Returns the new one.
 */
size_t utf8_mark_cut(char *text, size_t length);

#endif
