/* Names for kernel addresses, which are asked of the kernel one at a time and remembered. */
#ifndef USERSPACE_RECORD_KERNEL_NAMES_H
#define USERSPACE_RECORD_KERNEL_NAMES_H

#include "userspace/stacks/frame.h"

struct kernel_names;

/* `program_fd` is that of bpf/kernel_names.bpf.c. NULL if memory ran out. */
struct kernel_names *kernel_names_new(int program_fd);
void kernel_names_free(struct kernel_names *names);

/*
 * The module is "[kernel]" or a kernel module's "[name]". The frame's address stays 0, so that a
 * trace does not give away where the kernel lies.
 */
struct frame kernel_names_find(struct kernel_names *names, uint64_t address);

#endif
