#include "userspace/report/names.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/report/signature.h"
#include "userspace/report/sql_function.h"

#define FIRST_CAPACITY 64

struct name {
	const char *text;
	size_t id;
	char storage[];
};

struct names {
	void *by_text; /* a tsearch() tree, which owns the names */
	const char **by_id;
	size_t count;
	size_t capacity;
};

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct name *)left)->text, ((const struct name *)right)->text);
}

static const struct name *add_name(struct names *names, const char *text)
{
	if (names->count == names->capacity) {
		const size_t capacity = MAX(2 * names->capacity, FIRST_CAPACITY);
		const char **const grown = reallocarray(names->by_id, capacity, sizeof(*grown));

		if (!grown)
			return NULL;
		names->by_id = grown;
		names->capacity = capacity;
	}

	const size_t size = strlen(text) + 1;
	struct name *const name = malloc(sizeof(*name) + size);

	if (!name)
		return NULL;
	name->text = memcpy(name->storage, text, size);
	name->id = names->count;
	if (!tsearch(name, &names->by_text, compare_names)) {
		free(name);
		return NULL;
	}
	names->by_id[names->count++] = name->text;
	return name;
}

static void intern(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	struct names *const names = sqlite3_user_data(context);
	const struct name wanted = { .text = (const char *)sqlite3_value_text(argv[0]) };

	(void)argc;
	if (!wanted.text)
		return;

	struct name *const *const found = tfind(&wanted, &names->by_text, compare_names);
	const struct name *const name = found ? *found : add_name(names, wanted.text);

	if (name)
		sqlite3_result_int64(context, (sqlite3_int64)name->id);
	else
		sqlite3_result_error_nomem(context);
}

static void interned(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct names *const names = sqlite3_user_data(context);
	const size_t id = (size_t)sqlite3_value_int64(argv[0]);

	(void)argc;
	if (sqlite3_value_type(argv[0]) == SQLITE_INTEGER && id < names->count)
		sqlite3_result_text(context, names->by_id[id], -1, SQLITE_STATIC);
}

static void base_name(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const char *const signature = (const char *)sqlite3_value_text(argv[0]);
	size_t length;

	(void)argc;
	if (!signature)
		return;

	const char *const base = signature_base(signature, &length);

	sqlite3_result_text(context, base, (int)length, SQLITE_TRANSIENT);
}

static void errno_name(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc;
	sqlite3_result_text(context, strerrorname_np(sqlite3_value_int(argv[0])), -1,
			    SQLITE_STATIC);
}

static void free_names(void *pointer)
{
	struct names *const names = pointer;

	tdestroy(names->by_text, free);
	free(names->by_id);
	free(names);
}

int names_register(sqlite3 *db)
{
	static const struct sql_function functions[] = {
		{ "interned", 1, .call = interned },
		{ "base_name", 1, .call = base_name },
		{ "errno_name", 1, .call = errno_name },
	};
	struct names *const names = calloc(1, sizeof(*names));

	if (!names)
		return SQLITE_NOMEM;

	/* This calls free_names() even if it fails. */
	const int code =
		sqlite3_create_function_v2(db, "intern", 1, SQLITE_UTF8 | SQLITE_DIRECTONLY, names,
					   intern, NULL, NULL, free_names);

	return code ? code : sql_functions_register(db, functions, ARRAY_SIZE(functions), names);
}
