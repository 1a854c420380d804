#include "userspace/message.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "correlate/utf8.h"
#include "userspace/writable.h"

#define READER_PATIENCE_MS 1000

static atomic_bool impatient;
static atomic_uint dropped;

void message_stop_waiting_for_reader(void)
{
	impatient = true;
}

static bool may_write(void)
{
	if (impatient && !is_writable_within(STDERR_FILENO, dropped ? 0 : READER_PATIENCE_MS)) {
		dropped++;
		return false;
	}

	const unsigned int count = atomic_exchange(&dropped, 0);

	if (count)
		(void)fprintf(stderr,
			      "gtrace: warning: dropped %u message%s while stderr was full\n",
			      count, count == 1 ? "" : "s");
	return true;
}

__attribute__((format(printf, 2, 0))) static void say(const char *label, const char *format,
						      va_list arguments)
{
	char *line;
	char *printable = NULL;

	if (!may_write())
		return;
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
