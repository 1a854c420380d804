#include "userspace/stacks/python_text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "correlate/utf8.h"

#define FIRST_SURROGATE    0xd800
#define LAST_SURROGATE     0xdfff
#define FIRST_ESCAPED_BYTE 0xdc80 /* PEP 383 */
#define LAST_ESCAPED_BYTE  0xdcff
#define REPLACEMENT        0xfffd
#define LAST_CHARACTER     0x10ffff

static uint32_t character_at(const struct python_text *text, size_t index)
{
	const uint8_t *const at = (const uint8_t *)text->characters + index * text->width;
	uint16_t narrow;
	uint32_t wide;

	switch (text->width) {
	case sizeof(narrow):
		memcpy(&narrow, at, sizeof(narrow));
		return narrow;
	case sizeof(wide):
		memcpy(&wide, at, sizeof(wide));
		return wide;
	default:
		return *at;
	}
}

static size_t encode(uint32_t character, uint8_t *out)
{
	static const uint8_t lead_by_length[] = { [2] = 0xc0, [3] = 0xe0, [4] = 0xf0 };

	if (character < 0x80 ||
	    (character >= FIRST_ESCAPED_BYTE && character <= LAST_ESCAPED_BYTE)) {
		*out = (uint8_t)character;
		return 1;
	}
	if ((character >= FIRST_SURROGATE && character <= LAST_SURROGATE) ||
	    character > LAST_CHARACTER)
		character = REPLACEMENT;

	const size_t length = 2U + (character >= 0x800) + (character >= 0x10000);

	for (size_t i = length - 1; i; i--, character >>= 6)
		out[i] = (uint8_t)(0x80 | (character & 0x3f));
	*out = (uint8_t)(lead_by_length[length] | character);
	return length;
}

size_t python_text_room(const struct python_text *text)
{
	/* Latin-1 grows the most. */
	return 2 * text->size + 1;
}

size_t python_text_to_utf8(const struct python_text *text, char *utf8)
{
	const bool known_width = text->width == 1 || text->width == 2 || text->width == 4;
	const size_t count = known_width ? text->size / text->width : 0;
	size_t length = 0;

	for (size_t i = 0; i < count; i++) {
		const uint32_t character = character_at(text, i);

		if (!character)
			break;
		length += encode(character, (uint8_t *)utf8 + length);
	}
	utf8[length] = '\0';
	return text->is_cut && length > 3 ? utf8_mark_cut(utf8, length) : length;
}
