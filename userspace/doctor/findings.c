#include "userspace/doctor/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/utf8.h"

#define LINE "%-8s %-11s %s\n"

static const char *const labels[VERDICT_COUNT] = {
	[VERDICT_OK] = "ok",
	[VERDICT_SKIPPED] = "skipped",
	[VERDICT_WARNING] = "warning",
	[VERDICT_FAILED] = "FAILED",
};

/* Ends `text` at its last semicolon, and returns what follows. */
static const char *cut_remedy(char *text)
{
	char *const semicolon = strrchr(text, ';');

	if (!semicolon || semicolon[1] != ' ')
		return NULL;
	*semicolon = '\0';
	return semicolon + 2;
}

void findings_add(struct findings *findings, enum verdict verdict, const char *format, ...)
{
	va_list arguments;
	char *raw;
	char *text = NULL;

	va_start(arguments, format);
	if (vasprintf(&raw, format, arguments) >= 0) {
		text = utf8_printable(raw);
		free(raw);
	}
	va_end(arguments);

	const char *const remedy = text && verdict >= VERDICT_WARNING ? cut_remedy(text) : NULL;

	findings->counts[verdict]++;
	printf(LINE, labels[verdict], findings->check, text ? text : "(out of memory)");
	if (remedy)
		printf(LINE, "", "  to mend:", remedy);
	free(text);
	/* The next check may be slow. main() reports a write error. */
	(void)fflush(stdout);
}

void findings_conclude(const struct findings *findings)
{
	if (findings->counts[VERDICT_FAILED])
		printf("\ngtrace cannot record the kernel's events until what FAILED is mended.\n");
	else if (findings->counts[VERDICT_WARNING])
		printf("\ngtrace can record. The warnings say what a trace may lack.\n");
	else
		printf("\ngtrace can record.\n");
}
