#include "userspace/report/display.h"

#include <locale.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

#include "correlate/macros.h"
#include "correlate/utf8.h"
#include "userspace/message.h"
#include "userspace/report/signature.h"

#define ELLIPSIS "..."

/* Traces hold UTF-8 whatever the user's locale is, and wcwidth() knows it only in such a locale. */
static size_t character_width(uint32_t code_point)
{
	static locale_t utf8;

	if (code_point < 0x80)
		return 1;
	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

	locale_t previous = uselocale(utf8);
	const int width = wcwidth((wchar_t)code_point);

	uselocale(previous);
	return width < 0 ? 1 : (size_t)width;
}

/* Returns the bytes that fit in *width, and leaves in it the cells that they take. */
static size_t measure(const char *text, size_t *width)
{
	size_t length = 0;
	size_t used = 0;

	while (text[length]) {
		uint32_t code_point = '?';
		const size_t bytes = utf8_decode(text + length, &code_point);
		const size_t cells = character_width(code_point);

		if (cells > *width - used)
			break;
		used += cells;
		length += bytes ? bytes : 1;
	}
	*width = used;
	return length;
}

size_t display_width(const char *text)
{
	size_t width = SIZE_MAX;

	measure(text, &width);
	return width;
}

size_t display_prefix(const char *text, size_t width)
{
	return measure(text, &width);
}

static bool fits(const char *text, size_t width)
{
	return !text[display_prefix(text, width)];
}

char *display_fit(const char *text, size_t width, bool is_signature)
{
	char *const copy = utf8_printable(text);

	if (!copy) {
		message_error("out of memory");
		return NULL;
	}
	if (is_signature && !fits(copy, width))
		signature_drop_source(copy);
	if (is_signature && !fits(copy, width))
		signature_drop_types(copy);
	if (is_signature && !fits(copy, width))
		signature_drop_scopes(copy);
	if (is_signature && !fits(copy, width))
		signature_drop_plain_arguments(copy);
	if (fits(copy, width))
		return copy;

	/* What is cut off is wider than the ellipsis, and so has at least as many bytes. */
	if (width > strlen(ELLIPSIS))
		memcpy(copy + display_prefix(copy, width - strlen(ELLIPSIS)), ELLIPSIS,
		       sizeof(ELLIPSIS));
	else
		copy[display_prefix(copy, width)] = '\0';
	return copy;
}

char *display_fit_path(const char *path, size_t width)
{
	char *const copy = display_fit(path, SIZE_MAX, false);

	if (!copy || fits(copy, width))
		return copy;

	/* One cell more goes where the cut falls inside a wide character. */
	const size_t room = width - MIN(width, strlen(ELLIPSIS));
	size_t excess = display_width(copy) - room;

	excess += !fits(copy + display_prefix(copy, excess), room);

	const char *const tail = copy + display_prefix(copy, excess);

	memmove(copy + width - room, tail, strlen(tail) + 1);
	memset(copy, '.', width - room);
	return copy;
}
