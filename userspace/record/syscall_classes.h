/* Which syscalls work on a file, move bytes, wait on a futex or map memory. */
#ifndef USERSPACE_RECORD_SYSCALL_CLASSES_H
#define USERSPACE_RECORD_SYSCALL_CLASSES_H

#include "bpf/events.h"

/* `number` is as in an event, so a 32-bit call has no class. */
enum syscall_class syscall_class(__u32 number);

#endif
