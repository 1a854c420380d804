#include "correlate/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/utf8.h"

void store_fail(struct store *store, int error)
{
	if (!store->error)
		store->error = error;
}

static void check(struct store *store, int result, int system_error)
{
	switch (result & 0xff) {
	case SQLITE_OK:
		break;
	case SQLITE_NOMEM:
		store_fail(store, -ENOMEM);
		break;
	case SQLITE_FULL:
		store_fail(store, -ENOSPC);
		break;
	case SQLITE_INTERRUPT:
		store_fail(store, -ECANCELED);
		break;
	case SQLITE_IOERR:
	case SQLITE_CANTOPEN:
		store_fail(store, system_error ? -system_error : -EIO);
		break;
	default:
		store_fail(store, -EBADMSG);
	}
}

void store_check(struct store *store, int result)
{
	check(store, result, sqlite3_system_errno(store->db));
}

void store_check_file(struct store *store, int result)
{
	check(store, result, result == SQLITE_IOERR_SHORT_READ ? EIO : errno);
}

void store_poll(struct store *store)
{
	if (store->is_cancelled && store->is_cancelled(store->context))
		store_fail(store, -ECANCELED);
}

static sqlite3_stmt *prepare(struct store *store, const char *sql)
{
	sqlite3_stmt *statement = key_map_get(&store->statements, (uintptr_t)sql);

	if (statement)
		return statement;

	const int result =
		sqlite3_prepare_v3(store->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL);

	if (result != SQLITE_OK) {
		store_check(store, result);
		return NULL;
	}
	if (key_map_put(&store->statements, (uintptr_t)sql, statement)) {
		(void)sqlite3_finalize(statement);
		store_fail(store, -ENOMEM);
		return NULL;
	}
	return statement;
}

static int bind(sqlite3_stmt *statement, int index, const struct cell *cell)
{
	if (cell->type == CELL_INTEGER)
		return sqlite3_bind_int64(statement, index, cell->integer);
	if (cell->type == CELL_REAL)
		return sqlite3_bind_double(statement, index, cell->real);
	if (cell->type == CELL_NULL || !cell->text)
		return sqlite3_bind_null(statement, index);
	if (cell->type == CELL_BYTES)
		return sqlite3_bind_blob64(statement, index, cell->text, strlen(cell->text),
					   SQLITE_STATIC);

	if (utf8_is_ascii(cell->text))
		return sqlite3_bind_text(statement, index, cell->text, -1, SQLITE_STATIC);

	char *const repaired = utf8_repair(cell->text);

	return repaired ? sqlite3_bind_text(statement, index, repaired, -1, free) : SQLITE_NOMEM;
}

sqlite3_stmt *store_select(struct store *store, const char *sql, const struct cell *cells,
			   size_t count)
{
	sqlite3_stmt *const statement = store->error ? NULL : prepare(store, sql);
	int result = SQLITE_OK;

	if (!statement)
		return NULL;
	/* This only repeats the last step's result. */
	(void)sqlite3_reset(statement);
	for (size_t i = 0; i < count && result == SQLITE_OK; i++)
		result = bind(statement, (int)i + 1, &cells[i]);
	if (result == SQLITE_OK)
		return statement;
	store_check(store, result);
	return NULL;
}

bool store_next(struct store *store, sqlite3_stmt *rows)
{
	const int result = store->error ? SQLITE_DONE : sqlite3_step(rows);

	if (result != SQLITE_ROW && result != SQLITE_DONE)
		store_check(store, result);
	return result == SQLITE_ROW;
}

void store_integers(sqlite3_stmt *row, struct cell *cells, size_t count)
{
	for (int i = 0; i < (int)count; i++)
		cells[i] = sqlite3_column_type(row, i) == SQLITE_NULL
				   ? NO_VALUE
				   : INTEGER(sqlite3_column_int64(row, i));
}

int64_t store_query(struct store *store, const char *sql, const struct cell *cells, size_t count)
{
	sqlite3_stmt *const rows = store_select(store, sql, cells, count);

	if (!store_next(store, rows))
		return 0;

	const int64_t value = sqlite3_column_int64(rows, 0);

	/* An unfinished query would hold its tables. The step has given the result. */
	(void)sqlite3_reset(rows);
	return value;
}

char *store_query_text(struct store *store, const char *sql, const struct cell *cells, size_t count)
{
	sqlite3_stmt *const rows = store_select(store, sql, cells, count);
	char *copy = NULL;

	if (store_next(store, rows) && sqlite3_column_type(rows, 0) != SQLITE_NULL) {
		const char *const text = (const char *)sqlite3_column_text(rows, 0);

		copy = text ? strdup(text) : NULL;
		if (!copy)
			store_fail(store, -ENOMEM);
	}
	/* As above. */
	(void)sqlite3_reset(rows);
	return copy;
}

char *store_string(struct store *store, int64_t id)
{
	return store_query_text(store, "SELECT text FROM string WHERE id = ?", CELLS(INTEGER(id)));
}

void store_run(struct store *store, const char *sql, const struct cell *cells, size_t count)
{
	(void)store_query(store, sql, cells, count);
}

int64_t store_insert(struct store *store, const char *sql, const struct cell *cells, size_t count)
{
	store_run(store, sql, cells, count);
	return !store->error && sqlite3_changes(store->db) ? sqlite3_last_insert_rowid(store->db)
							   : 0;
}

void store_script(struct store *store, const char *sql)
{
	if (!store->error)
		store_check(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL));
}

sqlite3_file *store_commit_for(struct store *store, const char *name, uint32_t *root_page)
{
	sqlite3_file *file = NULL;

	*root_page = (uint32_t)store_query(
		store, "SELECT rootpage FROM sqlite_master WHERE name = ?", CELLS(TEXT(name)));
	if (!sqlite3_get_autocommit(store->db))
		store_script(store, "COMMIT; BEGIN");
	store_check(store,
		    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_FILE_POINTER, &file));
	if (!*root_page || !file || !file->pMethods)
		store_fail(store, -EINVAL);
	return store->error ? NULL : file;
}

void store_diagnostic(struct store *store, enum severity severity, const char *code, uint64_t count,
		      const char *message)
{
	store_run(store,
		  "INSERT INTO diagnostic (severity, code, count, message) VALUES (?, ?, ?, ?)",
		  CELLS(INTEGER(severity), TEXT(code), NONZERO(count), TEXT(message)));
}

static void finalize(void *statement)
{
	(void)sqlite3_finalize(statement);
}

void store_release(struct store *store)
{
	key_map_clear(&store->statements, finalize);
}
