/*
 * Mends, in place, two mistakes for which a parser would refuse a whole PyTorch trace. A raw
 * control character in a string becomes "?". A bare inf, the bandwidth of a copy that took no time,
 * becomes a string.
 */
#ifndef CORRELATE_JSON_MEND_H
#define CORRELATE_JSON_MEND_H

#include <stddef.h>

enum json_mend_state {
	JSON_MEND_START, /* or anywhere else outside a string */
	JSON_MEND_IN_STRING,
	JSON_MEND_ESCAPED,
	JSON_MEND_AFTER_I,
	JSON_MEND_AFTER_IN,
};

/* Takes the text in pieces. Returns the state to pass with the next. */
enum json_mend_state json_mend(enum json_mend_state state, unsigned char *text, size_t length);

#endif
