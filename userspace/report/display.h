/* Text as a terminal shows it. Widths are in cells, of which a CJK character takes two. */
#ifndef USERSPACE_REPORT_DISPLAY_H
#define USERSPACE_REPORT_DISPLAY_H

#include <stdbool.h>
#include <stddef.h>

/* Even with no terminal to fit, a template's name is no use at full length. */
#define DISPLAY_WIDEST_NAME 100

size_t display_width(const char *text);

/* How many bytes of the text, in whole characters, fit in `width`. */
size_t display_prefix(const char *text, size_t width);

/*
 * A copy to free() that is harmless to a terminal and fits in `width`. A signature gives up what
 * tells least before it is cut. If memory ran out, prints one line and returns NULL.
 */
char *display_fit(const char *text, size_t width, bool is_signature);

/* The same for a path, which gives up its start. */
char *display_fit_path(const char *path, size_t width);

#endif
