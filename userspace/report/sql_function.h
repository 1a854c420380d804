/* Giving C functions to SQLite from a table. */
#ifndef USERSPACE_REPORT_SQL_FUNCTION_H
#define USERSPACE_REPORT_SQL_FUNCTION_H

#include <sqlite3.h>
#include <stddef.h>

/* A scalar function has `call`, and an aggregate has `step` and `finish`. */
struct sql_function {
	const char *name;
	int argument_count;
	void (*call)(sqlite3_context *context, int argc, sqlite3_value **argv);
	void (*step)(sqlite3_context *context, int argc, sqlite3_value **argv);
	void (*finish)(sqlite3_context *context);
};

/* Returns an SQLite result code. The views and triggers of a file cannot call the functions. */
static inline int sql_functions_register(sqlite3 *db, const struct sql_function *functions,
					 size_t count, void *user_data)
{
	int code = SQLITE_OK;

	for (const struct sql_function *each = functions; !code && each < functions + count; each++)
		code = sqlite3_create_function(db, each->name, each->argument_count,
					       SQLITE_UTF8 | SQLITE_DIRECTONLY, user_data,
					       each->call, each->step, each->finish);
	return code;
}

#endif
