/*
 * What the fuzz targets share. Each takes its format in two forms. One is lines of text, which
 * lines.c mutates without breaking them and the target turns into a sound file, so that most runs
 * reach the last pass. The other is the file's own bytes, for the code that meets damage.
 */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "correlate/convert.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts, which libFuzzer takes for a finding. */
void fuzz_expect(bool condition, const char *what);

bool fuzz_starts_with(const uint8_t *data, size_t size, const char *prefix);

/* The input as a string, for the caller to free. */
char *fuzz_text(const uint8_t *data, size_t size);

/* A spool must convert, unless it has no events. `window` is NULL for a plain one. */
void fuzz_convert_spool(int fd, const struct window_files *window);

/* A foreign file must be imported, or refused with a reason. */
void fuzz_import(enum import_format format, const void *bytes, size_t size, bool gzipped);

#endif
