#include "userspace/report/output.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/report/display.h"
#include "userspace/report/pager.h"

#define USUAL_WIDTH     80
#define NARROWEST_WIDTH 20
#define WRAP_INDENT     "  "

static size_t terminal_width(void)
{
	const char *const columns = getenv("COLUMNS");
	const long asked = columns ? strtol(columns, NULL, 10) : 0;
	struct winsize size;

	if (asked > 0)
		return (size_t)asked;
	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
									   : USUAL_WIDTH;
}

struct output output_open(bool for_people)
{
	struct output output = { .stream = stdout, .width = SIZE_MAX };

	if (!for_people || !isatty(STDOUT_FILENO))
		return output;

	const char *const term = getenv("TERM");
	const char *const no_color = getenv("NO_COLOR");
	const bool is_dumb = !term || strcmp(term, "dumb") == 0;
	const size_t width = terminal_width();
	FILE *const pager = is_dumb ? NULL : pager_start();

	output.width = MAX(width, NARROWEST_WIDTH);
	output.coloured = !is_dumb && !(no_color && *no_color);
	if (pager)
		output.stream = pager;
	return output;
}

void output_close(struct output *output)
{
	if (output->stream != stdout)
		pager_finish(output->stream);
}

void output_printf(struct output *output, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vfprintf(output->stream, format, arguments);
	va_end(arguments);
}

static void print_styled(struct output *output, enum style style, const char *text, size_t length)
{
	static const char *const codes[] = {
		[STYLE_TITLE] = "1",    [STYLE_HEADING] = "36", [STYLE_FAINT] = "2",
		[STYLE_WARNING] = "33", [STYLE_ERROR] = "31",
	};

	if (output->coloured && codes[style])
		output_printf(output, "\033[%sm%.*s\033[m", codes[style], (int)length, text);
	else
		(void)fwrite(text, 1, length, output->stream);
}

void output_styled(struct output *output, enum style style, const char *text)
{
	print_styled(output, style, text, strlen(text));
}

static void print_wrapped(struct output *output, enum style style, const char *text)
{
	for (const char *indent = ""; *text; indent = WRAP_INDENT) {
		size_t length = display_prefix(text, output->width - strlen(indent));
		const char *const space = text[length] ? memrchr(text, ' ', length + 1) : NULL;

		if (space && space > text)
			length = (size_t)(space - text);
		output_printf(output, "%s", indent);
		print_styled(output, style, text, length);
		output_printf(output, "\n");
		text += length + strspn(text + length, " ");
	}
}

int output_paragraph(struct output *output, enum style style, const char *format, ...)
{
	va_list arguments;
	char *line;

	va_start(arguments, format);

	const int length = vasprintf(&line, format, arguments);

	va_end(arguments);
	if (length < 0) {
		message_error("out of memory");
		return -ENOMEM;
	}

	char *const printable = display_fit(line, SIZE_MAX, false);

	free(line);
	if (!printable)
		return -ENOMEM;
	print_wrapped(output, style, printable);
	free(printable);
	return 0;
}

void output_flush(struct output *output)
{
	(void)fflush(output->stream);
}

bool output_is_lost(const struct output *output)
{
	return ferror(output->stream);
}
