/* What becomes of a copy of this program must never give its frames the wrong names. */
#include <dirent.h>
#include <stdio.h>
#include <sys/resource.h>

#include "tests/unit/own_stack.h"
#include "tests/unit/specimen.h"

#define PATH "./program"

/* No process has this pid, so only the path leads to the file. */
static const struct native_process gone = { .key = 2, .pid = INT32_MAX };

static struct native *native;
static struct native_mapping own_code;
static struct specimen original;
static struct specimen rebuilt; /* the same size, with another name for take_stack() */

static bool find_own_code(void *context, const struct native_mapping *mapping)
{
	(void)context;
	own_code = *mapping;
	return (uint64_t)take_stack >= mapping->end;
}

static int set_up_group(void **state)
{
	(void)state;
	native = native_new();
	native_found(native, own_process());
	native_each_mapping(native, own_process().key, find_own_code, NULL);
	native_free(native);
	original = read_specimen("/proc/self/exe");
	rebuilt = read_specimen("/proc/self/exe");
	for (unsigned char *at = rebuilt.bytes;
	     (at = memmem(at, (size_t)(rebuilt.bytes + rebuilt.size - at), "take_stack", 10));)
		*at = 'f';
	take_stack();
	return 0;
}

static int set_up(void **state)
{
	(void)state;
	native = native_new();
	write_specimen(PATH, original);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	native_free(native);
	(void)remove(PATH); /* some tests already have */
	return 0;
}

/* An old file is not worth a snapshot. */
static void make_old(const char *path, time_t seconds)
{
	const struct timespec times[] = { { .tv_sec = seconds }, { .tv_sec = seconds } };

	assert_int_equal(utimensat(AT_FDCWD, path, times, 0), 0);
}

static void map(const char *path, struct native_process process)
{
	const struct native_mapping mapping = mapping_of(path, own_code);

	native_mapped(native, process, 1, &mapping);
}

static const char *innermost_name(struct native_process process)
{
	struct native_capture capture = own_capture(2);

	capture.process = process;

	const struct unwound *const unwound = unwind(native, capture);

	assert_true(unwound->result.count > 0);
	return unwound->frames[0].function;
}

static void assert_unreadable(void)
{
	assert_null(innermost_name(gone));
	assert_string_equal(native_next_unreadable(native), PATH);
	assert_null(innermost_name(gone));
	assert_null(native_next_unreadable(native));
}

static void a_replaced_file_keeps_its_names_and_the_new_one_has_its_own(void **state)
{
	const struct native_process next = { .key = 3, .pid = gone.pid };

	(void)state;
	make_old(PATH, 1);
	map(PATH, gone);
	native_exited(native, gone.key, 3);
	assert_int_equal(unlink(PATH), 0);
	write_specimen(PATH, rebuilt);
	map(PATH, next);
	assert_string_equal(innermost_name(gone), "take_stack");
	assert_string_equal(innermost_name(next), "fake_stack");
}

static void a_fresh_file_survives_being_written_over(void **state)
{
	(void)state;
	map(PATH, gone);
	write_specimen(PATH, rebuilt);
	assert_string_equal(innermost_name(gone), "take_stack");
}

static void an_old_file_that_is_written_over_has_no_names(void **state)
{
	(void)state;
	make_old(PATH, 1);
	map(PATH, gone);
	write_specimen(PATH, rebuilt);
	assert_unreadable();
}

static void a_truncated_file_keeps_the_names_already_read(void **state)
{
	(void)state;
	make_old(PATH, 1);
	map(PATH, gone);
	assert_string_equal(innermost_name(gone), "take_stack");
	assert_int_equal(truncate(PATH, 0), 0);
	assert_string_equal(innermost_name(gone), "take_stack");
}

static void a_file_that_changed_before_it_was_opened_has_no_names(void **state)
{
	(void)state;
	make_old(PATH, 1);

	const struct native_mapping mapping = mapping_of(PATH, own_code);

	write_specimen(PATH, rebuilt);
	native_mapped(native, gone, 1, &mapping);
	assert_unreadable();
}

static void a_fifo_in_its_place_is_not_opened(void **state)
{
	const struct native_mapping mapping = mapping_of(PATH, own_code);

	(void)state;
	assert_int_equal(unlink(PATH), 0);
	assert_int_equal(mkfifo(PATH, 0600), 0);
	native_mapped(native, gone, 1, &mapping);
	assert_unreadable();
}

static size_t count_descriptors(void)
{
	DIR *const directory = opendir("/proc/self/fd");
	size_t count = 0;

	while (directory && readdir(directory))
		count++;
	assert_true(directory && closedir(directory) == 0);
	return count;
}

static void descriptors_are_bounded_and_given_back(void **state)
{
	const size_t before = count_descriptors();
	struct native_process process = gone;
	struct rlimit limit;
	char path[32];

	(void)state;
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 30, limit.rlim_max }), 0);
	native_free(native);
	native = native_new();
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);

	make_old(PATH, 1);
	for (process.key = 0; process.key < 40; process.key++) {
		assert_true(snprintf(path, sizeof(path), "./link-%d", (int)process.key) > 0);
		assert_int_equal(link(PATH, path), 0);
		map(path, process);
	}
	assert_int_equal(count_descriptors(), before + 10);
	for (process.key = 0; process.key < 40; process.key++) {
		assert_string_equal(innermost_name(process), "take_stack");
		native_exited(native, process.key, 3);
		assert_true(snprintf(path, sizeof(path), "./link-%d", (int)process.key) > 0);
		assert_int_equal(unlink(path), 0);
	}
	for (uint64_t second = 1; second <= 5; second++)
		native_forget(native, second * SECOND);
	assert_int_equal(count_descriptors(), before);
}

static void a_process_whose_exit_was_never_heard_of_is_forgotten(void **state)
{
	(void)state;
	map(PATH, gone);
	map(PATH, own_process());
	for (uint64_t second = 1; second <= 70; second++) {
		assert_true(second > 60 || native_knows(native, gone.key));
		native_forget(native, second * SECOND);
	}
	assert_false(native_knows(native, gone.key));
	assert_true(native_knows(native, own_process().key));
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_replaced_file_keeps_its_names_and_the_new_one_has_its_own),
		TEST(a_fresh_file_survives_being_written_over),
		TEST(an_old_file_that_is_written_over_has_no_names),
		TEST(a_truncated_file_keeps_the_names_already_read),
		TEST(a_file_that_changed_before_it_was_opened_has_no_names),
		TEST(a_fifo_in_its_place_is_not_opened),
		TEST(descriptors_are_bounded_and_given_back),
		TEST(a_process_whose_exit_was_never_heard_of_is_forgotten),
	};

	return cmocka_run_group_tests(tests, set_up_group, NULL);
}
