#include "userspace/stacks/python_lines.h"

#define CODE_UNIT_SIZE 2
#define PAIR_NO_LINE   0x80

#define ENTRY_BEGINS    0x80
#define VARINT_GOES_ON  0x40
#define VARINT_BITS     6
#define VARINT_MAX_BITS 36

/* How an entry gives its line. The forms below these stay on the line before. */
enum entry_form {
	FORM_SAME_LINE = 10, /* and the next two forms are one and two lines further */
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NO_LINE = 15,
};

/* Python 3.10: pairs of a length in bytes and a signed step in lines. */
static int64_t find_in_pairs(const struct python_lines *lines, int32_t offset)
{
	int64_t line = lines->first_line;
	int64_t end = 0;

	for (size_t at = 0; at + 1 < lines->size; at += 2) {
		const uint8_t step = lines->table[at + 1];

		end += lines->table[at];
		if (step != PAIR_NO_LINE)
			line += (int8_t)step;
		if (offset < end)
			return step == PAIR_NO_LINE ? 0 : line;
	}
	return 0;
}

static int64_t signed_varint_at(const struct python_lines *lines, size_t at)
{
	int64_t value = 0;

	for (int shift = 0; at < lines->size && shift < VARINT_MAX_BITS; shift += VARINT_BITS) {
		const uint8_t byte = lines->table[at++];

		value |= (int64_t)(byte & (VARINT_GOES_ON - 1)) << shift;
		if (!(byte & VARINT_GOES_ON))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* From Python 3.11: entries of varying size. Only the first byte of each has its top bit set. */
static int64_t find_in_entries(const struct python_lines *lines, int32_t offset)
{
	int64_t line = lines->first_line;
	int64_t end = 0;

	for (size_t at = 0; at < lines->size; at++) {
		const uint8_t head = lines->table[at];
		const int form = head >> 3 & 0xf;

		if (!(head & ENTRY_BEGINS))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += signed_varint_at(lines, at + 1);
		else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
			line += form - FORM_SAME_LINE;
		end += ((head & 7) + 1) * CODE_UNIT_SIZE;
		if (offset < end)
			return form == FORM_NO_LINE ? 0 : line;
	}
	return 0;
}

uint32_t python_lines_find(const struct python_lines *lines, int32_t offset)
{
	int64_t line = lines->first_line;

	if (offset >= 0)
		line = lines->minor == 10 ? find_in_pairs(lines, offset)
					  : find_in_entries(lines, offset);
	return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
