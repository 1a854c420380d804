#include "userspace/diff/transfer.h"

#include <errno.h>

static int copy_row(sqlite3_stmt *row, struct reader *to, sqlite3_stmt *insert)
{
	for (int i = 0; i < sqlite3_column_count(row); i++) {
		if (sqlite3_bind_value(insert, i + 1, sqlite3_column_value(row, i)))
			return reader_check(to, -ENOMEM);
	}
	return reader_insert(to, insert, NULL, 0);
}

int transfer_rows(struct reader *from, sqlite3_stmt *rows, struct reader *to, const char *table)
{
	static const char marks[] = "?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?";
	sqlite3_stmt *const insert = reader_prepare(to, "INSERT INTO %s VALUES (%.*s)", table,
						    2 * sqlite3_column_count(rows) - 1, marks);
	int result = insert ? 0 : -EINVAL;

	while (!result && (result = reader_step(from, rows)) > 0)
		result = copy_row(rows, to, insert);
	sqlite3_finalize(insert);
	return result;
}
