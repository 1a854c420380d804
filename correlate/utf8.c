#include "correlate/utf8.h"

#include <stdlib.h>
#include <string.h>

#define ESCAPE_LENGTH 4

size_t utf8_decode(const char *text, uint32_t *code_point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;

	if (bytes[0] < 0x80) {
		*code_point = bytes[0];
		return 1;
	}
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	const size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t value = bytes[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code_point = value;
	return length;
}

bool utf8_is_ascii(const char *text)
{
	while ((signed char)*text > 0)
		text++;
	return !*text;
}

bool utf8_acts_on_terminal(uint32_t code_point)
{
	return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) ||
	       (code_point >= 0x2028 && code_point <= 0x202e) ||
	       (code_point >= 0x2066 && code_point <= 0x2069);
}

static char *escape(const char *text, bool for_terminal)
{
	static const char digits[] = "0123456789abcdef";
	char *const copy = malloc(strlen(text) * ESCAPE_LENGTH + 1);
	char *out = copy;

	if (!copy)
		return NULL;
	while (*text) {
		uint32_t code_point;
		const size_t length = utf8_decode(text, &code_point);

		if (length && !(for_terminal && utf8_acts_on_terminal(code_point))) {
			out = mempcpy(out, text, length);
			text += length;
			continue;
		}

		const unsigned char byte = (unsigned char)*text++;

		*out++ = '\\';
		*out++ = 'x';
		*out++ = digits[byte >> 4];
		*out++ = digits[byte & 0xf];
	}
	*out = '\0';
	return copy;
}

char *utf8_repair(const char *text)
{
	return escape(text, false);
}

char *utf8_printable(const char *text)
{
	return escape(text, true);
}

size_t utf8_mark_cut(char *text, size_t length)
{
	static const char mark[] = "...";
	size_t kept = length - strlen(mark);

	/* No character is left half there. */
	for (int back = 0; back < 3 && kept && (text[kept] & 0xc0) == 0x80; back++)
		kept--;
	memcpy(text + kept, mark, sizeof(mark));
	return kept + strlen(mark);
}
