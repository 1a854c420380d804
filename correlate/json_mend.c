#include "correlate/json_mend.h"

/* No JSON has an "i" outside a string. Unless "nf" follows it, the text is left invalid. */
static enum json_mend_state mend_byte(enum json_mend_state state, unsigned char *byte)
{
	switch (state) {
	case JSON_MEND_IN_STRING:
		if (*byte < ' ')
			*byte = '?';
		if (*byte == '\\')
			return JSON_MEND_ESCAPED;
		return *byte == '"' ? JSON_MEND_START : JSON_MEND_IN_STRING;
	case JSON_MEND_ESCAPED:
		return JSON_MEND_IN_STRING;
	case JSON_MEND_AFTER_I:
		*byte = *byte == 'n' ? '?' : '\0';
		return JSON_MEND_AFTER_IN;
	case JSON_MEND_AFTER_IN:
		*byte = *byte == 'f' ? '"' : '\0';
		return JSON_MEND_START;
	default:
		if (*byte != 'i')
			return *byte == '"' ? JSON_MEND_IN_STRING : JSON_MEND_START;
		*byte = '"';
		return JSON_MEND_AFTER_I;
	}
}

enum json_mend_state json_mend(enum json_mend_state state, unsigned char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		state = mend_byte(state, &text[i]);
	return state;
}
