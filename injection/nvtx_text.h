/* The strings that NVTX callers give: wide ones, and those that they later name by a handle. */
#ifndef INJECTION_NVTX_TEXT_H
#define INJECTION_NVTX_TEXT_H

#include <stddef.h>

#include "injection/ring.h"

/* Converts to UTF-8 in `buffer`, as far as it fits. NULL is the empty text. */
struct text nvtx_text_narrow(const wchar_t *wide, char *buffer, size_t size);

/*
 * Returns a copy that lasts as long as the process, the same one for equal texts, or NULL if there
 * is no memory. Takes no lock, so a fork at any moment is harmless.
 */
const struct text *nvtx_text_intern(struct text text);

#endif
