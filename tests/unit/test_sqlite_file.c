/* The check that SQLite, which goes by names, opened the file that was made for it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "correlate/sqlite_file.h"
#include "tests/unit/unit.h"

static int check_opening(const char *path, int fd)
{
	sqlite3 *db = NULL;

	assert_int_equal(sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE, NULL), SQLITE_OK);

	const int result = sqlite_file_check_same(db, fd);

	assert_int_equal(sqlite3_close(db), SQLITE_OK);
	return result;
}

static void test_a_name_swapped_for_a_link_is_noticed(void **state)
{
	char ours[] = "/tmp/gtrace-test-XXXXXX";
	char other[] = "/tmp/gtrace-test-XXXXXX";
	const int fd = mkstemp(ours);
	const int other_fd = mkstemp(other);

	(void)state;
	assert_int_equal(check_opening(ours, fd), 0);
	assert_int_equal(unlink(ours), 0);
	assert_int_equal(symlink(other, ours), 0);
	assert_int_equal(check_opening(ours, fd), -ESTALE);
	assert_int_equal(lseek(fd, 0, SEEK_END), 0);
	assert_int_equal(lseek(other_fd, 0, SEEK_END), 0);
	assert_int_equal(unlink(ours) | unlink(other) | close(fd) | close(other_fd), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_name_swapped_for_a_link_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
