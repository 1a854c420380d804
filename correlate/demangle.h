#ifndef CORRELATE_DEMANGLE_H
#define CORRELATE_DEMANGLE_H

#include <stdbool.h>
#include <stddef.h>

/* Writes a C++ or Rust symbol as the source has it. False if it is not one, or would not fit. */
bool demangle(const char *symbol, char *name, size_t size);

#endif
