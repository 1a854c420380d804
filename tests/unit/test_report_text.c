/* The pieces that text reports are made of: units, widths and shortened names. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "correlate/macros.h"
#include "userspace/report/display.h"
#include "userspace/report/signature.h"
#include "userspace/report/units.h"

static void test_durations_keep_three_digits(void **state)
{
	static const struct {
		double ns;
		const char *text;
	} cases[] = {
		{ 0, "0" },           { 7, "7 ns" },         { 999, "999 ns" },
		{ 999.5, "1.00 us" }, { 9994, "9.99 us" },   { 9996, "10.0 us" },
		{ 99960, "100 us" },  { 999600, "1.00 ms" }, { 1.5e9, "1.50 s" },
		{ 3.6e12, "3600 s" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(units_duration(cases[i].ns).text, cases[i].text);
}

static void test_counts_and_instants_keep_every_digit(void **state)
{
	(void)state;
	assert_string_equal(units_count(999).text, "999");
	assert_string_equal(units_count(INT64_MAX).text, "9,223,372,036,854,775,807");
	assert_string_equal(units_instant(1000250000).text, "1.000250000");
	assert_string_equal(units_instant(-5).text, "-0.000000005");
	assert_string_equal(units_instant(INT64_MIN).text, "-9223372036.854775808");
}

static void test_base_names(void **state)
{
	static const char *const cases[][2] = {
		{ "scale(float*, int)", "scale" },
		{ "ampere_sgemm_128x64_tn", "ampere_sgemm_128x64_tn" },
		{ "void a::(anonymous namespace)::b<c::d<int>, 4>(void (*)(int))", "b" },
		{ "void a::<unnamed>::b<(bool)1, ((2)>(1))>(T1)", "b" },
		{ "std::enable_if<!(T7), void>::type gemvx::kernel<int>(T1)", "kernel" },
		{ "void run<main::{lambda(int)#1}>(main::{lambda(int)#1})", "run" },
		{ "not a signature", "not a signature" },
		{ "a copy (pinned)", "a copy (pinned)" },
		{ "cut_off<int, a::b>)", "cut_off<int, a::b>)" },
		{ "", "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		size_t length;
		const char *const base = signature_base(cases[i][0], &length);

		assert_int_equal(length, strlen(cases[i][1]));
		assert_memory_equal(base, cases[i][1], length);
	}
}

static void assert_fits_as(const char *text, size_t width, bool is_signature, const char *expected)
{
	char *const fitted = display_fit(text, width, is_signature);

	assert_string_equal(fitted, expected);
	free(fitted);
}

static void test_a_signature_gives_up_the_least_first(void **state)
{
	static const char name[] = "void ops::fill<(anonymous namespace)::Zero>(float*)";

	(void)state;
	assert_fits_as(name, sizeof(name) - 1, true, name);
	assert_fits_as(name, 40, true, "ops::fill<(anonymous namespace)::Zero>");
	assert_fits_as(name, 20, true, "fill<Zero>");
	assert_fits_as(name, 9, true, "fill<Z...");
	assert_fits_as(name, 20, false, "void ops::fill<(a...");
	assert_fits_as("void map<(int)4, Add<float>, Array<Add<float>, 2> >(int)", 20, true,
		       "map<Add,Array>");
	assert_fits_as("gemv<int, int, double, 128>", 16, true, "gemv<int, int...");
	assert_fits_as("void a::b<a::relu()::{lambda()#1}>()", 26, true, "b<relu()::{lambda()#1}>");
}

static void test_widths_are_in_cells(void **state)
{
	(void)state;
	assert_int_equal(display_width("训练"), 4);
	assert_int_equal(display_width("e\u0301"), 1);
	assert_fits_as("训练训练", 8, false, "训练训练");
	assert_fits_as("训练训练", 6, false, "训...");
	assert_fits_as("a\033b", 6, false, "a\\x1bb");
}

/* Under the sanitizers, this also checks the edits that are made in place. */
static void test_any_name_fits_any_width(void **state)
{
	static const char *const pieces[] = { "<",  ">", "(", ")",  "{",  "}",
					      "::", ":", " ", "ab", "训", "\xff" };
	unsigned int seed = 1;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		char name[64] = "";
		char *end = name;
		const size_t width = (size_t)rand_r(&seed) % 24;

		for (int count = rand_r(&seed) % 20; count > 0; count--)
			end = stpcpy(end, pieces[(size_t)rand_r(&seed) % ARRAY_SIZE(pieces)]);

		char *const fitted = display_fit(name, width, true);

		assert_true(display_width(fitted) <= width);
		free(fitted);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_durations_keep_three_digits),
		cmocka_unit_test(test_counts_and_instants_keep_every_digit),
		cmocka_unit_test(test_base_names),
		cmocka_unit_test(test_a_signature_gives_up_the_least_first),
		cmocka_unit_test(test_widths_are_in_cells),
		cmocka_unit_test(test_any_name_fits_any_width),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
