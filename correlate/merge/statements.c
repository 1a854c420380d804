#include "correlate/merge/statements.h"

#include <sqlite3.h>
#include <stdlib.h>

static size_t table_count(void)
{
	size_t count = 0;

	while (merge_tables[count].name)
		count++;
	return count;
}

static char *select_of(const struct merge_table *table)
{
	sqlite3_str *const sql = sqlite3_str_new(NULL);

	for (const struct merge_column *column = table->columns; column->name; column++)
		sqlite3_str_appendf(sql, "%s %s", column == table->columns ? "SELECT" : ",",
				    column->name);
	sqlite3_str_appendf(sql, " FROM %s", table->name);
	return sqlite3_str_finish(sql);
}

/* It names no columns, so that it fails if the schema has one that tables.c lacks. */
static char *insert_of(const struct merge_table *table)
{
	sqlite3_str *const sql = sqlite3_str_new(NULL);

	sqlite3_str_appendf(sql, "INSERT OR %s INTO %s VALUES (?",
			    table->treatment == TREAT_SHARED ? "REPLACE" : "IGNORE", table->name);
	for (size_t i = 1; table->columns[i].name; i++)
		sqlite3_str_appendall(sql, ", ?");
	sqlite3_str_appendall(sql, ")");
	return sqlite3_str_finish(sql);
}

static char *take_open_of(const struct merge_table *table)
{
	const bool tells = merge_column_find(table, "unfinished") >= 0;

	/* Of ranges of one name that are nested, the outermost comes first in both inputs. */
	return sqlite3_mprintf(
		"DELETE FROM %s WHERE thread_id = ?1 AND %s IS ?2 AND start_ns = ("
		"  SELECT min(start_ns) FROM %s WHERE thread_id = ?1 AND %s IS ?2"
		"    AND start_ns <= ?3 AND start_ns + duration_ns = ?3 %s)"
		" AND start_ns + duration_ns = ?3 RETURNING start_ns, duration_ns, %s",
		table->name, table->likeness, table->name, table->likeness,
		tells ? "AND unfinished & 1" : "", tells ? "unfinished" : "0");
}

static bool write_all(struct statements *own, const struct merge_table *table)
{
	if (!table->columns[0].name)
		return true;
	own->select = select_of(table);
	own->insert = insert_of(table);
	own->take_open = table->likeness ? take_open_of(table) : NULL;
	return own->select && own->insert && (own->take_open || !table->likeness);
}

struct statements *statements_new(void)
{
	struct statements *const all = calloc(table_count() + 1, sizeof(*all));

	for (size_t i = 0; all && merge_tables[i].name; i++) {
		if (!write_all(&all[i], &merge_tables[i])) {
			statements_free(all);
			return NULL;
		}
	}
	return all;
}

void statements_free(struct statements *all)
{
	for (size_t i = 0; all && merge_tables[i].name; i++) {
		sqlite3_free(all[i].select);
		sqlite3_free(all[i].insert);
		sqlite3_free(all[i].take_open);
	}
	free(all);
}
