/* What the C library's files and functions are called. */
#ifndef USERSPACE_STACKS_LIBC_NAMES_H
#define USERSPACE_STACKS_LIBC_NAMES_H

#include <stdbool.h>

#define LIBC_NAME_SIZE 64

enum libc_part {
	LIBC_NONE,
	LIBC_PROPER,
	LIBC_LOADER
};

enum libc_part libc_part_of_file(const char *path);

/* The name that a program's source has for a symbol: "read" for __read_chk. False if too long. */
bool libc_source_name(const char *symbol, char name[LIBC_NAME_SIZE]);

/* Whether a frame with this symbol tells which function was called, or is only a helper's. */
bool libc_is_telling(const char *symbol, bool global);

/* The function that most likely made a tail call to this helper, or NULL. */
const char *libc_served_by(const char *symbol);

/* Whether the function runs the program or a thread, rather than being called by one. */
bool libc_is_starter(const char *symbol);

#endif
