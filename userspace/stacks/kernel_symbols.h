/* Names for kernel addresses, from /proc/kallsyms. */
#ifndef USERSPACE_STACKS_KERNEL_SYMBOLS_H
#define USERSPACE_STACKS_KERNEL_SYMBOLS_H

#include "userspace/stacks/frame.h"

struct kernel_symbols;

/*
 * NULL if the file cannot be read or hides its addresses, as it does without CAP_SYSLOG. Reading it
 * takes about 0.1 s, so `meanwhile` is called often, unless it is NULL. Its error ends the reading.
 */
struct kernel_symbols *kernel_symbols_load(int (*meanwhile)(void *context), void *context);
void kernel_symbols_free(struct kernel_symbols *symbols);

/*
 * `symbols` may be NULL. The module is "[kernel]" or a kernel module's "[name]". The frame's
 * address stays 0, so that a trace does not give away where the kernel lies.
 */
struct frame kernel_symbols_name(const struct kernel_symbols *symbols, uint64_t address);

#endif
