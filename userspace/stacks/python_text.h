/* CPython's strings, which hold one, two or four bytes for every character. */
#ifndef USERSPACE_STACKS_PYTHON_TEXT_H
#define USERSPACE_STACKS_PYTHON_TEXT_H

#include <stdbool.h>
#include <stddef.h>

struct python_text {
	const void *characters;
	size_t size;        /* in bytes */
	unsigned int width; /* of a character; at any but 1, 2 or 4 the text counts as empty */
	bool is_cut;
};

/* The most that python_text_to_utf8() writes, its NUL included. */
size_t python_text_room(const struct python_text *text);

/*
 * Writes the text up to its first NUL, and returns the length. The bytes of a file name that Python
 * could not decode come out as they went in, so only they are not UTF-8.
 */
size_t python_text_to_utf8(const struct python_text *text, char *utf8);

#endif
