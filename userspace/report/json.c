#include "userspace/report/json.h"

#include <inttypes.h>

#include "correlate/utf8.h"

/* How many bytes need no thought. Exports have gigabytes of these. */
static size_t plain_length(const char *text)
{
	const unsigned char *end = (const unsigned char *)text;

	while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\' && *end != '/')
		end++;
	return (size_t)((const char *)end - text);
}

void json_string(struct output *output, const char *text)
{
	(void)fputc('"', output->stream);
	for (uint32_t previous = 0; *text;) {
		const size_t plain = plain_length(text);

		if (plain) {
			(void)fwrite(text, 1, plain, output->stream);
			text += plain;
			previous = (unsigned char)text[-1];
			continue;
		}

		uint32_t code_point = 0;
		const size_t length = utf8_decode(text, &code_point);

		if (!length)
			output_printf(output, "\\\\x%02x", (unsigned char)*text);
		else if (utf8_acts_on_terminal(code_point))
			output_printf(output, "\\u%04" PRIx32, code_point);
		else if (*text == '"' || *text == '\\' || (*text == '/' && previous == '<'))
			output_printf(output, "\\%c", *text);
		else
			output_printf(output, "%.*s", (int)length, text);
		previous = code_point;
		text += length ? length : 1;
	}
	(void)fputc('"', output->stream);
}

void json_text_member(struct output *output, const char *key, const char *text)
{
	output_printf(output, ", \"%s\": %s", key, text ? "" : "null");
	if (text)
		json_string(output, text);
}

void json_number_member(struct output *output, const char *key, int64_t number)
{
	output_printf(output, ", \"%s\": %" PRId64, key, number);
}

void json_frame(struct output *output, const struct place *frame)
{
	const bool has_address = frame->is_nameless && frame->name[0] != '[';

	output_printf(output, "{\"kind\": \"%s\"", place_kind_name(frame->kind));
	json_text_member(output, "function", frame->is_nameless ? NULL : frame->name);
	json_text_member(output, "address", has_address ? frame->name : NULL);
	json_text_member(output, "module", frame->module);
	json_text_member(output, "file", frame->file);
	output_printf(output, ", \"inlined\": %s", frame->is_inlined ? "true" : "false");
	if (frame->line)
		output_printf(output, ", \"line\": %" PRId64 "}", frame->line);
	else
		output_printf(output, ", \"line\": null}");
}

void json_stack(struct output *output, const struct callstack *stack)
{
	output_printf(output, "[");
	for (size_t depth = 0; stack && depth < stack->depth; depth++) {
		output_printf(output, "%s", depth ? ", " : "");
		json_frame(output, stack->frames[depth]);
	}
	output_printf(output, "]");
}
