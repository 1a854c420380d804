#include "userspace/report/stack_functions.h"

#include <string.h>

#include "correlate/key_map.h"
#include "correlate/macros.h"
#include "correlate/wait_kind.h"
#include "userspace/report/report.h"
#include "userspace/report/sql_function.h"

static const char *text_of(sqlite3_value *value)
{
	return (const char *)sqlite3_value_text(value);
}

static int64_t id_of(sqlite3_value *id)
{
	return sqlite3_value_type(id) == SQLITE_NULL ? CALLSTACK_MISSING : sqlite3_value_int64(id);
}

/* Reports a failure itself, and then returns NULL. */
static const struct callstack *stack_of(sqlite3_context *context, sqlite3_value *id)
{
	const struct callstack *stack;
	const int code = callstacks_get(sqlite3_user_data(context), id_of(id), &stack);

	if (!code)
		return stack;
	sqlite3_result_error_code(context, code);
	return NULL;
}

static void stack_symbol(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct callstack *const stack = stack_of(context, argv[0]);

	(void)argc;
	if (stack)
		sqlite3_result_int(context, (int)callstack_symbol(stack));
}

static void stack_caller(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct callstack *const stack = stack_of(context, argv[0]);

	(void)argc;
	if (stack)
		sqlite3_result_int(context, (int)callstack_caller(stack, text_of(argv[1])));
}

static void stack_site(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct callstack *const stack = stack_of(context, argv[0]);

	(void)argc;
	if (stack)
		sqlite3_result_int(context, (int)callstack_site(stack, text_of(argv[1])));
}

/* As stack_of(), and also NULL beyond the stack's end. */
static const struct place *frame_of(sqlite3_context *context, sqlite3_value *id,
				    sqlite3_value *wanted)
{
	if (sqlite3_value_type(wanted) != SQLITE_NULL) {
		const size_t depth = (size_t)sqlite3_value_int(wanted);
		const struct callstack *const stack = stack_of(context, id);

		return stack && depth < stack->depth ? stack->frames[depth] : NULL;
	}

	const struct place *frame;
	const int code = callstacks_innermost(sqlite3_user_data(context), id_of(id), &frame);

	if (!code)
		return frame;
	sqlite3_result_error_code(context, code);
	return NULL;
}

static const struct place *coarsen(sqlite3_context *context, const struct place *place, int facets)
{
	return places_coarsen(callstacks_places(sqlite3_user_data(context)), place,
			      facets_place_parts(facets));
}

static void stack_place(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct place *const frame = frame_of(context, argv[0], argv[1]);

	(void)argc;
	if (!frame)
		return;

	const struct place *const place = coarsen(context, frame, sqlite3_value_int(argv[2]));

	if (place)
		sqlite3_result_int64(context, place->id);
	else
		sqlite3_result_error_nomem(context);
}

/* Of a function that recurs, the outermost call is listed, since that holds the others. */
static bool list_places(sqlite3_context *context, const struct callstack *stack, int facets,
			sqlite3_str *json)
{
	struct key_map listed = { 0 };
	bool ok = true;

	for (size_t depth = stack->depth; ok && depth-- > 0;) {
		const struct place *const place = coarsen(context, stack->frames[depth], facets);

		ok = place;
		if (!ok || key_map_get(&listed, place->id))
			continue;
		sqlite3_str_appendf(json, "%s\"%u\":%d", listed.count ? "," : "{", place->id,
				    (int)depth);
		ok = key_map_put(&listed, place->id, json) == 0;
	}
	sqlite3_str_appendall(json, "}");
	key_map_clear(&listed, NULL);
	return ok;
}

static void stack_places(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct callstack *const stack = stack_of(context, argv[0]);

	(void)argc;
	if (!stack)
		return;

	sqlite3_str *const json = sqlite3_str_new(NULL);
	const bool ok = list_places(context, stack, sqlite3_value_int(argv[1]), json);
	char *const text = sqlite3_str_finish(json);

	sqlite3_result_text(context, text, -1, sqlite3_free);
	if (!ok || !text)
		sqlite3_result_error_nomem(context);
}

static void stack_python(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct callstack *const stack = stack_of(context, argv[0]);
	const struct place *const frame = stack ? callstack_python(stack) : NULL;

	(void)argc;
	if (frame)
		sqlite3_result_int64(context, frame->id);
}

static void stack_has(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct callstack *const stack = stack_of(context, argv[0]);
	const char *const function = text_of(argv[1]);
	bool found = false;

	(void)argc;
	if (!stack || !function)
		return;
	for (size_t depth = 0; !found && depth < stack->depth; depth++)
		found = strcmp(stack->frames[depth]->name, function) == 0;
	sqlite3_result_int(context, found);
}

static void wait_kind(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct callstack *const stack = stack_of(context, argv[1]);

	(void)argc;
	if (stack)
		sqlite3_result_text(context, wait_kind_of(text_of(argv[0]), stack), -1,
				    SQLITE_STATIC);
}

static const struct place *place_of(sqlite3_context *context, sqlite3_value *id)
{
	static const struct place nowhere;
	const struct place *const place =
		places_find(callstacks_places(sqlite3_user_data(context)), sqlite3_value_int64(id));

	return place ? place : &nowhere;
}

static void place_name(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc;
	sqlite3_result_text(context, place_of(context, argv[0])->name, -1, SQLITE_STATIC);
}

static void place_module(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc;
	sqlite3_result_text(context, place_of(context, argv[0])->module, -1, SQLITE_STATIC);
}

static void place_file(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc;
	sqlite3_result_text(context, place_of(context, argv[0])->file, -1, SQLITE_STATIC);
}

static void place_line(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const int64_t line = place_of(context, argv[0])->line;

	(void)argc;
	if (line)
		sqlite3_result_int64(context, line);
}

static void file_name(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc;
	sqlite3_result_text(context, place_file_name(text_of(argv[0])), -1, SQLITE_TRANSIENT);
}

int stack_functions_register(sqlite3 *db, struct callstacks *callstacks)
{
	static const struct sql_function functions[] = {
		{ "stack_symbol", 1, .call = stack_symbol },
		{ "stack_caller", 2, .call = stack_caller },
		{ "stack_site", 2, .call = stack_site },
		{ "stack_place", 3, .call = stack_place },
		{ "stack_places", 2, .call = stack_places },
		{ "stack_python", 1, .call = stack_python },
		{ "stack_has", 2, .call = stack_has },
		{ "wait_kind", 2, .call = wait_kind },
		{ "place_name", 1, .call = place_name },
		{ "place_module", 1, .call = place_module },
		{ "place_file", 1, .call = place_file },
		{ "place_line", 1, .call = place_line },
		{ "file_name", 1, .call = file_name },
	};

	return sql_functions_register(db, functions, ARRAY_SIZE(functions), callstacks);
}
