/* The names, stacks and frames that the rest of the page refers to by id. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "userspace/report/json.h"
#include "userspace/report/signature.h"
#include "userspace/view/draft.h"

/* Stacks are mentioned in the order of their weight, and those beyond this are left out. */
#define FRAMES_MAX 2000000

/* The whole name, and then what fits on a kernel's box if that is less. */
static int write_name(struct draft *draft, sqlite3_stmt *lookup, int64_t id)
{
	const int result =
		reader_bind(draft->reader, lookup, ":id", id) ?: reader_step(draft->reader, lookup);

	if (result > 0) {
		output_printf(&draft->json, "\"%" PRId64 "\": [", id);
		json_string(&draft->json, reader_text(lookup, 0));
		if (strcmp(reader_text(lookup, 0), reader_text(lookup, 1)) != 0) {
			output_printf(&draft->json, ", ");
			json_string(&draft->json, reader_text(lookup, 1));
		}
		output_printf(&draft->json, "]");
	}
	/* This can only repeat an error that has been reported. */
	(void)sqlite3_reset(lookup);
	return result < 0 ? result : 0;
}

static int write_names(struct draft *draft)
{
	sqlite3_stmt *const lookup =
		reader_prepare(draft->reader, "SELECT interned(:id), base_name(interned(:id))");
	int err = lookup ? 0 : -EINVAL;

	output_printf(&draft->json, ", \"names\": {");
	for (size_t i = 0; !err && i < draft->names.count; i++) {
		output_printf(&draft->json, "%s", i ? ", " : "");
		err = write_name(draft, lookup, draft->names.ids[i]);
	}
	output_printf(&draft->json, "}");
	sqlite3_finalize(lookup);
	return err;
}

static int write_stack(struct output *json, const struct callstack *stack, struct mentions *frames)
{
	int err = 0;

	output_printf(json, "[");
	for (size_t depth = 0; !err && depth < stack->depth; depth++) {
		output_printf(json, "%s%" PRIu32, depth ? "," : "", stack->frames[depth]->id);
		err = mentions_add(frames, stack->frames[depth]->id);
	}
	output_printf(json, "]");
	return err;
}

static int write_stacks(struct draft *draft, struct mentions *frames)
{
	size_t frame_count = 0;
	int err = 0;

	output_printf(&draft->json, ", \"stacks\": {");
	for (size_t i = 0; !err && i < draft->stacks.count && frame_count < FRAMES_MAX; i++) {
		const int64_t id = draft->stacks.ids[i];
		const struct callstack *stack;
		const int code = callstacks_get(reader_callstacks(draft->reader), id, &stack);

		if (code)
			return reader_check(draft->reader,
					    code == SQLITE_NOMEM ? -ENOMEM : -EBADMSG);
		output_printf(&draft->json, "%s\"%" PRId64 "\": ", i ? ", " : "", id);
		err = write_stack(&draft->json, stack, frames);
		frame_count += stack->depth;
	}
	output_printf(&draft->json, "}");
	return err;
}

static int write_frame(struct output *json, const struct place *frame)
{
	char *const name = strdup(frame->name);

	if (!name)
		return draft_out_of_memory();
	if (frame->kind == PLACE_NATIVE)
		signature_drop_types(name);
	output_printf(json, "\"%" PRIu32 "\": {\"kind\": \"%s\"", frame->id,
		      place_kind_name(frame->kind));
	json_text_member(json, "name", name);
	json_text_member(json, "module", frame->module ? place_file_name(frame->module) : NULL);
	json_text_member(json, "file", frame->file ? place_file_name(frame->file) : NULL);
	json_number_member(json, "line", frame->line);
	output_printf(json, "}");
	free(name);
	return 0;
}

int dictionary_write(struct draft *draft)
{
	struct mentions frames = { 0 };
	int err = write_names(draft) ?: write_stacks(draft, &frames);

	output_printf(&draft->json, ", \"frames\": {");
	for (size_t i = 0; !err && i < frames.count; i++) {
		output_printf(&draft->json, "%s", i ? ", " : "");
		err = write_frame(&draft->json,
				  places_find(reader_places(draft->reader), frames.ids[i]));
	}
	output_printf(&draft->json, "}");
	mentions_release(&frames);
	return err;
}
