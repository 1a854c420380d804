/*
 * Where results go: stdout, or a pager in front of it. Writes are not checked one by one, since
 * main() checks stdout at exit; a long listing stops early on output_is_lost().
 */
#ifndef USERSPACE_REPORT_OUTPUT_H
#define USERSPACE_REPORT_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

struct output {
	FILE *stream;
	size_t width; /* SIZE_MAX if there is no terminal to fit */
	bool coloured;
};

enum style {
	STYLE_PLAIN,
	STYLE_TITLE,
	STYLE_HEADING,
	STYLE_FAINT,
	STYLE_WARNING,
	STYLE_ERROR,
};

/* Only output for people is fitted, coloured and paged, and only on a terminal. */
struct output output_open(bool for_people);
void output_close(struct output *output);

__attribute__((format(printf, 2, 3))) void output_printf(struct output *output, const char *format,
							 ...);
void output_styled(struct output *output, enum style style, const char *text);

/* Prints a line of any bytes as text, wrapped to the terminal. Returns 0 or a negative errno. */
__attribute__((format(printf, 3, 4))) int output_paragraph(struct output *output, enum style style,
							   const char *format, ...);

/* Call this before a message, to keep the two in order. */
void output_flush(struct output *output);

bool output_is_lost(const struct output *output);

#endif
