/* SQLite itself judges the pages: it checks them, reads them, and goes on to change them. */
#include <endian.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "correlate/btree_reader.h"
#include "correlate/btree_writer.h"
#include "correlate/hash.h"
#include "correlate/sorted_table.h"
#include "correlate/sqlite_file.h"
#include "tests/unit/timeline.h"

#define WIDE ((int64_t)1 << 60)

struct database {
	int fd;
	struct store store;
};

static int open_database(void **state)
{
	static struct database database;

	database = (struct database){ .fd = memfd_create("database", 0) };
	assert_int_equal(sqlite_descriptor_open(database.fd, &database.store.db), 0);
	store_script(&database.store, "PRAGMA page_size = " AS_TEXT(BTREE_PAGE_SIZE));
	store_script(&database.store, "PRAGMA journal_mode = OFF; BEGIN;"
				      "CREATE TABLE t (a, b, c, PRIMARY KEY (a, b)) WITHOUT ROWID");
	*state = &database;
	return database.store.error;
}

static int close_database(void **state)
{
	struct database *const database = *state;

	store_release(&database->store);
	return sqlite3_close(database->store.db) || close(database->fd);
}

static struct store *store_of(void **state)
{
	return &((struct database *)*state)->store;
}

static void expect(struct store *store, const char *sql, const char *rows)
{
	assert_int_equal(store->error, 0);
	assert_rows(&(struct timeline){ .db = store->db }, sql, rows);
}

static void expect_sound(struct store *store)
{
	expect(store, "PRAGMA integrity_check", "ok; ");
}

/* The reader must give what a query does, in the columns after the first. */
static void expect_same_rows(struct store *store, const char *table, const char *sql)
{
	struct btree_reader *const reader = btree_reader_open(store, table);
	sqlite3_stmt *const rows = store_select(store, sql, NULL, 0);
	struct cell read[3];
	struct cell queried[ARRAY_SIZE(read)];

	while (store_next(store, rows)) {
		assert_true(btree_reader_next(reader, read, ARRAY_SIZE(read)));
		store_integers(rows, queried, ARRAY_SIZE(queried));
		for (size_t i = 1; i < ARRAY_SIZE(read); i++) {
			assert_int_equal(read[i].type, queried[i].type);
			assert_int_equal(read[i].integer, queried[i].integer);
		}
	}
	assert_false(btree_reader_next(reader, read, ARRAY_SIZE(read)));
	assert_int_equal(store->error, 0);
	btree_reader_close(reader);
}

static void integers_of_every_width_come_back(void **state)
{
	struct store *const store = store_of(state);
	struct row_sorter sorter = row_sorter_by(store, 2);

	sorter.batch_max = 10;
	for (unsigned int bit = 0; bit < 64; bit++) {
		const uint64_t power = UINT64_C(1) << bit;
		const uint64_t values[] = { power, power - 1, -power, ~power };

		for (size_t i = 0; i < ARRAY_SIZE(values); i++)
			row_sorter_add(&sorter, CELLS(INTEGER(values[i]), INTEGER(4 * bit + i),
						      i ? INTEGER(bit) : NO_VALUE));
	}
	sorted_table_write(&sorter, "t", TIES_KEEP_ALL);
	expect_sound(store);
	expect(store,
	       "SELECT count(*), count(c) FROM t WHERE CASE b % 4 WHEN 0 THEN a = 1 << b / 4"
	       " WHEN 1 THEN a = ~(-1 << c) WHEN 2 THEN a = -1 << c ELSE a = ~(1 << c) END",
	       "256 192; ");
	expect_same_rows(store, "t", "SELECT * FROM t");
}

/* These rows are so long that a few thousand make a tree of three levels. */
static void check_tree(struct store *store, int64_t count)
{
	struct row_sorter sorter = row_sorter_by(store, 2);

	store_script(store,
		     "DROP TABLE t; CREATE TABLE t (a, b, c, d, e, f, g, h, i, j, k, l, m, n,"
		     " o, p, q, r, s, t, PRIMARY KEY (a, b)) WITHOUT ROWID");
	for (int64_t row = 0; row < count; row++) {
		struct cell cells[PACKED_COLUMNS_MAX];

		for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
			cells[i] = INTEGER(WIDE + row);
		row_sorter_add(&sorter, cells, ARRAY_SIZE(cells));
	}
	sorted_table_write(&sorter, "t", TIES_KEEP_ALL);
	expect_sound(store);
	assert_int_equal(store_query(store, "SELECT count(*) FROM t WHERE a = t", NULL, 0), count);
	expect_same_rows(store, "t", "SELECT * FROM t");
}

static void a_tree_may_end_anywhere_in_a_page(void **state)
{
	/* A page holds 44, so the first range passes a leaf's end and the second a parent's. */
	for (int64_t count = 0; count < 100; count++)
		check_tree(store_of(state), count);
	for (int64_t count = 1880; count < 2040; count += count % 44 < 2 ? 1 : 7)
		check_tree(store_of(state), count);
}

static void a_seek_goes_either_way_from_any_key(void **state)
{
	const int64_t count = 2100;
	struct store *const store = store_of(state);

	check_tree(store, count);

	struct btree_reader *const reader = btree_reader_open(store, "t");
	struct cell first;

	for (int64_t from = 0; from <= count; from++) {
		const int64_t key[] = { WIDE + from, WIDE + from };

		btree_reader_seek(reader, key, ARRAY_SIZE(key), FORWARDS);
		for (int64_t row = from; row <= MIN(from + 50, count); row++)
			assert_int_equal(btree_reader_next(reader, &first, 1) ? first.integer - WIDE
									      : count,
					 row);
		btree_reader_seek(reader, key, ARRAY_SIZE(key), BACKWARDS);
		for (int64_t row = from - 1; row >= MAX(from - 50, -1); row--)
			assert_int_equal(btree_reader_next(reader, &first, 1) ? first.integer - WIDE
									      : -1,
					 row);
	}
	assert_int_equal(store->error, 0);
	btree_reader_close(reader);
}

static void a_table_agrees_with_its_index_and_can_be_changed(void **state)
{
	struct store *const store = store_of(state);
	struct row_sorter index = row_sorter_by(store, 1);

	store_script(store,
		     "CREATE TABLE n (id INTEGER PRIMARY KEY, a, b, c, d, e, f, g, h, i, j, k,"
		     " l, m, n, o, p, q, r, s); CREATE INDEX by_a ON n (a)");

	struct btree_writer *const table = btree_writer_open(store, "n");

	for (int64_t id = 1; id <= 50000; id++) {
		struct cell cells[PACKED_COLUMNS_MAX] = {
			NO_VALUE, INTEGER(hash_number((uint64_t)id) % 5000)
		};

		for (size_t i = 2; i < ARRAY_SIZE(cells); i++)
			cells[i] = INTEGER(WIDE + id);
		assert_int_equal(btree_writer_add_numbered(table, cells, ARRAY_SIZE(cells)), id);
		row_sorter_add(&index, CELLS(cells[1], INTEGER(id)));
	}
	btree_writer_close(table);
	sorted_table_write(&index, "by_a", TIES_KEEP_ALL);
	expect(store, "SELECT count(*) FROM n WHERE s - id = 1 << 60", "50000; ");
	store_script(store, "DELETE FROM n WHERE id % 100 = 0; INSERT INTO n (a) VALUES (7)");
	expect_sound(store);
	expect_same_rows(store, "n", "SELECT * FROM n");

	struct btree_reader *const reader = btree_reader_open(store, "n");

	for (int64_t id = 0; id <= 50000; id++) {
		struct cell cells[3];
		const bool is_found = btree_reader_find(reader, id, cells, ARRAY_SIZE(cells));

		assert_int_equal(is_found, id % 100 != 0 || id == 50000);
		assert_true(id % 100 == 0 || cells[2].integer == WIDE + id);
	}
	btree_reader_close(reader);
}

static void check_ties(struct store *store, enum ties ties, const char *rows)
{
	struct row_sorter sorter = row_sorter_by(store, 1);

	/* More runs than can be merged at once. */
	sorter.batch_max = 3;
	for (int64_t i = 0; i < 9000; i++)
		row_sorter_add(&sorter, CELLS(INTEGER(1499 - i % 1500), INTEGER(0), INTEGER(i)));
	store_script(store, "DELETE FROM t");
	sorted_table_write(&sorter, "t", ties);
	expect_sound(store);
	expect(store, "SELECT b, c / 1500, count(*) FROM t GROUP BY 1, 2", rows);
}

static void equal_rows_keep_their_order_through_any_number_of_runs(void **state)
{
	check_ties(store_of(state), TIES_KEEP_FIRST, "0 0 1500; ");
	check_ties(store_of(state), TIES_KEEP_LAST, "0 5 1500; ");
	check_ties(store_of(state), TIES_NUMBER,
		   "0 0 1500; 1 1 1500; 2 2 1500; 3 3 1500; 4 4 1500; 5 5 1500; ");
}

static void write_rows(struct store *store, int64_t count)
{
	struct row_sorter sorter = row_sorter_by(store, 2);

	for (int64_t i = 0; i < count; i++)
		row_sorter_add(&sorter, CELLS(INTEGER(i % 3), INTEGER(i), INTEGER(WIDE)));
	sorted_table_write(&sorter, "t", TIES_KEEP_ALL);
}

static void the_page_that_sqlite_locks_is_passed_over(void **state)
{
	struct database *const database = *state;
	const off_t locked = 1 << 30;
	const uint32_t pages = htobe32((uint32_t)(locked / BTREE_PAGE_SIZE - 1));
	uint64_t bytes;

	store_script(&database->store, "COMMIT; BEGIN");
	assert_int_equal(ftruncate(database->fd, locked - BTREE_PAGE_SIZE), 0);
	assert_int_equal(pwrite(database->fd, &pages, 4, SQLITE_HEADER_PAGE_COUNT), 4);
	write_rows(&database->store, 2000);
	expect(&database->store, "SELECT count(c) FROM t", "2000; ");
	assert_int_equal(pread(database->fd, &bytes, sizeof(bytes), locked), sizeof(bytes));
	assert_int_equal(bytes, 0);
}

static void a_table_that_has_rows_is_refused(void **state)
{
	write_rows(store_of(state), 1);
	write_rows(store_of(state), 1);
	assert_int_equal(store_of(state)->error, -EINVAL);
}

static void a_query_in_progress_is_refused(void **state)
{
	struct store *const store = store_of(state);

	assert_true(store_next(store, store_select(store, "SELECT * FROM sqlite_master", NULL, 0)));
	write_rows(store, 1);
	assert_int_equal(store->error, -EBUSY);
}

static int cancel(void *context)
{
	(void)context;
	return 1;
}

static void writing_can_be_cancelled(void **state)
{
	store_of(state)->is_cancelled = cancel;
	write_rows(store_of(state), 2000);
	assert_int_equal(store_of(state)->error, -ECANCELED);
}

#define DATABASE_TEST(name) cmocka_unit_test_setup_teardown(name, open_database, close_database)

int main(void)
{
	const struct CMUnitTest tests[] = {
		DATABASE_TEST(integers_of_every_width_come_back),
		DATABASE_TEST(a_tree_may_end_anywhere_in_a_page),
		DATABASE_TEST(a_seek_goes_either_way_from_any_key),
		DATABASE_TEST(a_table_agrees_with_its_index_and_can_be_changed),
		DATABASE_TEST(equal_rows_keep_their_order_through_any_number_of_runs),
		DATABASE_TEST(the_page_that_sqlite_locks_is_passed_over),
		DATABASE_TEST(a_table_that_has_rows_is_refused),
		DATABASE_TEST(a_query_in_progress_is_refused),
		DATABASE_TEST(writing_can_be_cancelled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
