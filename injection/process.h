/* What the injection needs to know about the process that it is in. */
#ifndef INJECTION_PROCESS_H
#define INJECTION_PROCESS_H

#include <stddef.h>
#include <stdint.h>

#define NS_PER_MS 1000000ULL
#define NS_PER_S  1000000000ULL

/* Finds the time namespace's offset. A forked child calls it again: it may be in another one. */
void process_calibrate_clock(void);

/* The kernel's monotonic clock, as BPF programs read it. */
uint64_t process_now(void);

/* The name of the main thread, or "". */
void process_comm(char *comm, size_t size);

/*
 * Reads an optionally negative decimal after any spaces, and moves `*text` past it. This stands in
 * for strtoll(), which newer glibc headers bind to a symbol that older libraries lack.
 */
int64_t process_parse_number(const char **text);

#endif
