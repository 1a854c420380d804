/* cmocka, the headers that it needs first, and a repeatable source of random numbers. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "correlate/hash.h"

static inline uint64_t next_random(uint64_t *seed)
{
	return hash_number(hash_number(++*seed));
}

#endif
