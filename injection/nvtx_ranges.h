/*
 * Each thread's NVTX events. One costs a clock read and a copy into the thread's own ring: no lock,
 * no syscall, and no write to a cache line that another thread writes, except for a start's number.
 *
 * A domain is an interned text, or NULL for the default one. Every call preserves errno.
 */
#ifndef INJECTION_NVTX_RANGES_H
#define INJECTION_NVTX_RANGES_H

#include "injection/ring.h"

/* Both return the range's depth, 0 for the outermost, or a negative number if there is none. */
int nvtx_ranges_push(const struct text *domain, struct text name);
int nvtx_ranges_pop(const struct text *domain);

/* Returns the range's number, which is above 0. Any thread may end it. */
uint64_t nvtx_ranges_start(const struct text *domain, struct text name);
void nvtx_ranges_end(uint64_t range);

void nvtx_ranges_mark(const struct text *domain, struct text name);
void nvtx_ranges_name_thread(uint32_t tid, struct text name);

#endif
