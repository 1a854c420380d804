#include "userspace/shell_quote.h"

#include <string.h>

void shell_quote(FILE *out, const char *word)
{
	if (*word && !strpbrk(word, " \t\n'\"\\$`!*?[]{}()<>|&;#~")) {
		(void)fputs(word, out);
		return;
	}
	(void)fputc('\'', out);
	for (; *word; word++) {
		if (*word == '\'')
			(void)fputs("'\\''", out);
		else
			(void)fputc(*word, out);
	}
	(void)fputc('\'', out);
}
