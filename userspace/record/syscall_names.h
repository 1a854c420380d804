#ifndef USERSPACE_RECORD_SYSCALL_NAMES_H
#define USERSPACE_RECORD_SYSCALL_NAMES_H

#include <stdbool.h>
#include <stdint.h>

#define SYSCALL_NAME_SIZE 32

/* The call's name, or "syscall_N" written into `fallback`. `compat` is the 32-bit table. */
const char *syscall_name(uint32_t number, bool compat, char fallback[SYSCALL_NAME_SIZE]);

#endif
