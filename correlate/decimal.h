/* Decimal numbers without floating point: a double cannot hold the ns of a time since 1970. */
#ifndef CORRELATE_DECIMAL_H
#define CORRELATE_DECIMAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Reads a number as JSON spells it, times 10 to the `shift`, to the nearest integer. False if the
 * text is anything else, or the result does not fit.
 */
bool decimal_parse(const char *text, size_t length, int shift, int64_t *value);

/* For numbers by the million, where snprintf() is too slow. Writes no NUL, and returns the end. */
char *decimal_put(char *at, uint64_t number);

#endif
