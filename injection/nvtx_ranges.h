/*
 * Each thread's stacks of NVTX ranges. A push or a pop is a clock read and a copy into the thread's
 * own ring: no lock, no syscall, and no write to a cache line that another thread writes.
 *
 * A domain is an interned text, or NULL for the default one. Both calls return the range's depth,
 * 0 for the outermost, or a negative number if there is no such range. Both preserve errno.
 */
#ifndef INJECTION_NVTX_RANGES_H
#define INJECTION_NVTX_RANGES_H

#include "injection/ring.h"

int nvtx_ranges_push(const struct text *domain, struct text name);
int nvtx_ranges_pop(const struct text *domain);

#endif
