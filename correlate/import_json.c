#include "correlate/import_json.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "correlate/decimal.h"
#include "correlate/hash.h"
#include "correlate/json_mend.h"
#include "correlate/key_map.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define WHITE_SPACE     " \t\r\n"
#define TABLES_MAX      4
#define DEPTH_MAX       128
#define PATH_SIZE       128
#define US_TO_NS_DIGITS 3

/* Above any pid that Linux gives out. */
#define FIRST_NAMED_ID (1 << 30)

struct target {
	const struct import_json_field *field;
	sqlite3_stmt *statement;
	int parameter;
};

struct level {
	size_t length; /* of the container's own path */
	int elements;
};

struct parser {
	struct import *import;
	const char *array_path;
	struct key_map targets; /* by the hash of their paths */
	size_t depth;
	struct level levels[DEPTH_MAX + 1];
	size_t length; /* of the next value's path; PATH_SIZE if that is too long to be wanted */
	char path[PATH_SIZE];
};

static size_t mark_length(const char *text, size_t length)
{
	const size_t mark = sizeof(BYTE_ORDER_MARK) - 1;

	return length >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
}

bool import_json_recognises(const char *head)
{
	head += mark_length(head, strlen(head));
	head += strspn(head, WHITE_SPACE);
	if (*head != '{' && *head != '[')
		return false;

	/* A log or a settings file may start with a bracket too. */
	const char next = head[1 + strspn(head + 1, WHITE_SPACE)];

	return !next || strchr(*head == '{' ? "\"}" : "{]", next);
}

static void extend_path(struct parser *parser, const void *text, size_t length)
{
	if (length >= PATH_SIZE - parser->length) {
		parser->length = PATH_SIZE;
		return;
	}
	memcpy(parser->path + parser->length, text, length);
	parser->length += length;
}

static const struct target *find_target(const struct parser *parser)
{
	const struct target *const target =
		key_map_get(&parser->targets, hash_bytes(parser->path, parser->length));

	if (target && strlen(target->field->path) == parser->length &&
	    memcmp(target->field->path, parser->path, parser->length) == 0)
		return target;
	return NULL;
}

static int bind_text(sqlite3_stmt *statement, int parameter, const char *text, size_t length)
{
	return sqlite3_bind_text(statement, parameter, text, (int)MIN(length, RECORD_STRING_MAX),
				 SQLITE_TRANSIENT);
}

static int bind_value(const struct target *target, int element, const char *text, size_t length)
{
	const enum import_json_type type = target->field->type;
	const int parameter = target->parameter + (type == JSON_TRIPLE ? element : 0);
	int64_t number;

	if (type == JSON_ROW || (type == JSON_TRIPLE && element >= 3))
		return SQLITE_OK;
	if (type == JSON_TEXT)
		return bind_text(target->statement, parameter, text, length);
	if (decimal_parse(text, length, type == JSON_MICROSECONDS ? US_TO_NS_DIGITS : 0, &number))
		return sqlite3_bind_int64(target->statement, parameter, number);
	if (type != JSON_ID)
		return sqlite3_bind_null(target->statement, parameter);

	const int64_t id = FIRST_NAMED_ID + (int64_t)(hash_bytes(text, length) % FIRST_NAMED_ID);
	const int result = sqlite3_bind_int64(target->statement, parameter, id);

	return result ? result : bind_text(target->statement, parameter + 1, text, length);
}

/* A callback returns whether to go on. */
static int on_number(void *context, const char *text, size_t length)
{
	struct parser *const parser = context;
	const struct target *const target = find_target(parser);
	int *const elements = &parser->levels[parser->depth].elements;
	const int element = *elements;

	*elements = MIN(element + 1, 3);
	return !target || import_check(parser->import, bind_value(target, element, text, length));
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
	return on_number(context, (const char *)text, length);
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
	struct parser *const parser = context;

	parser->length = parser->levels[parser->depth].length;
	extend_path(parser, "/", 1);
	extend_path(parser, key, length);
	return true;
}

static int on_open(void *context)
{
	struct parser *const parser = context;

	if (parser->depth == DEPTH_MAX) {
		import_reject(parser->import, IMPORT_FOREIGN);
		return false;
	}
	parser->levels[++parser->depth] = (struct level){ .length = parser->length };
	return true;
}

static int on_open_array(void *context)
{
	struct parser *const parser = context;

	if (!parser->depth)
		extend_path(parser, parser->array_path, strlen(parser->array_path));
	if (!on_open(parser))
		return false;
	extend_path(parser, "[]", 2);
	return true;
}

static int on_close(void *context)
{
	struct parser *const parser = context;

	parser->length = parser->levels[parser->depth--].length;
	return true;
}

static int on_close_object(void *context)
{
	struct parser *const parser = context;

	on_close(parser);

	const struct target *const target = find_target(parser);

	if (target && target->field->type == JSON_ROW) {
		import_step(parser->import, target->statement);
		/* The one only repeats the step's result, and the other cannot fail. */
		(void)sqlite3_reset(target->statement);
		(void)sqlite3_clear_bindings(target->statement);
	}
	return !parser->import->error;
}

static void reject_syntax(struct import *import, yajl_handle handle, size_t offset)
{
	unsigned char *const complaint = yajl_get_error(handle, false, NULL, 0);
	const char *const text = complaint ? (const char *)complaint : "";

	import_reject(import, "is not valid JSON near byte %zu (%.*s); mend it or export it again",
		      offset, (int)strcspn(text, ".\n"), text);
	if (complaint)
		yajl_free_error(handle, complaint);
}

static void parse(struct parser *parser)
{
	static const yajl_callbacks callbacks = {
		.yajl_number = on_number,
		.yajl_string = on_string,
		.yajl_start_map = on_open,
		.yajl_map_key = on_key,
		.yajl_end_map = on_close_object,
		.yajl_start_array = on_open_array,
		.yajl_end_array = on_close,
	};
	struct import *const import = parser->import;
	yajl_handle handle = yajl_alloc(&callbacks, NULL, parser);
	unsigned char chunk[IMPORT_CHUNK_SIZE];
	enum json_mend_state state = JSON_MEND_START;
	size_t offset = 0;

	/* Names are often not UTF-8, and the timeline writer repairs them. */
	if (!handle || !yajl_config(handle, yajl_dont_validate_strings, 1))
		import_fail(import, -ENOMEM);
	for (size_t length; (length = import_stream_read(import, chunk)); offset += length) {
		const size_t skip = offset ? 0 : mark_length((const char *)chunk, length);

		state = json_mend(state, chunk, length);
		if (yajl_parse(handle, chunk + skip, length - skip) == yajl_status_error)
			reject_syntax(import, handle,
				      offset + skip + yajl_get_bytes_consumed(handle));
	}
	if (!import->error && yajl_complete_parse(handle) != yajl_status_ok)
		import_reject(import, IMPORT_CUT_OFF);
	if (handle)
		yajl_free(handle);
}

static void add_targets(struct parser *parser, const struct import_json_field *field,
			sqlite3_stmt *statement)
{
	for (; statement && field->path; field++) {
		struct target *const target = key_map_put_new(
			&parser->targets, hash_bytes(field->path, strlen(field->path)),
			sizeof(*target));

		if (!target) {
			import_fail(parser->import, -ENOMEM);
			return;
		}
		*target = (struct target){ field, statement, 0 };
		if (field->parameter)
			target->parameter =
				sqlite3_bind_parameter_index(statement, field->parameter);
	}
}

void import_json_read(struct import *import, const struct import_json_table *tables, size_t count,
		      const char *array_path)
{
	struct parser parser = { .import = import, .array_path = array_path };
	sqlite3_stmt *statements[TABLES_MAX] = { 0 };

	assert(count <= TABLES_MAX);
	for (size_t i = 0; i < count; i++) {
		statements[i] = import_prepare(import, tables[i].insert_sql);
		add_targets(&parser, tables[i].fields, statements[i]);
	}
	parse(&parser);
	for (size_t i = 0; i < count; i++)
		(void)sqlite3_finalize(statements[i]);
	key_map_clear(&parser.targets, free);
}
