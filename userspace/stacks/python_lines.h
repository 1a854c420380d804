/* CPython's line tables, which say what line each instruction of a code object came from. */
#ifndef USERSPACE_STACKS_PYTHON_LINES_H
#define USERSPACE_STACKS_PYTHON_LINES_H

#include <stddef.h>
#include <stdint.h>

/* A co_linetable. It may be cut short, or be anything at all. */
struct python_lines {
	const uint8_t *table;
	size_t size;
	int32_t first_line;
	unsigned int minor; /* of the version that wrote it, as in 3.minor */
};

/* `offset` is in bytes, and negative before the first instruction. Returns 0 if it has no line. */
uint32_t python_lines_find(const struct python_lines *lines, int32_t offset);

#endif
