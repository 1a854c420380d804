#include "userspace/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "correlate/utf8.h"

__attribute__((format(printf, 2, 0))) static void say(const char *label, const char *format,
						      va_list arguments)
{
	char *line;
	char *printable = NULL;

	if (vasprintf(&line, format, arguments) >= 0) {
		printable = utf8_printable(line);
		free(line);
	}
	/* If stderr fails there is nobody left to tell. */
	(void)fprintf(stderr, "gtrace: %s%s\n", label, printable ? printable : "out of memory");
	free(printable);
}

void message_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("", format, arguments);
	va_end(arguments);
}

void message_warning(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("warning: ", format, arguments);
	va_end(arguments);
}

void message_info(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say("", format, arguments);
	va_end(arguments);
}
