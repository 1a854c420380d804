/* Affinity masks of machines larger than the one that runs the tests. */
#include <string.h>
#include <unistd.h>

#include "tests/unit/unit.h"
#include "userspace/record/cpu_list.h"

static void ranges_cross_words_and_reach_the_last_cpu(void **state)
{
	__u64 mask[16] = { 0xc00000000000010f, 0x3, [15] = 1ULL << 63 };
	char list[CPU_LIST_SIZE];

	(void)state;
	assert_int_equal(cpu_list_format(mask, 16, list), 10);
	assert_string_equal(list, "0-3,8,62-65,1023");
}

static void the_longest_list_fits(void **state)
{
	__u64 mask[CPU_MASK_WORDS];
	char list[CPU_LIST_SIZE];

	(void)state;
	memset(mask, 0xdb, sizeof(mask));
	assert_int_equal(cpu_list_format(mask, CPU_MASK_WORDS, list), 6 * sizeof(mask));
	assert_string_equal(strrchr(list, ','), ",4094-4095");
}

static void the_online_cpus_are_those_that_the_c_library_counts(void **state)
{
	__u64 mask[CPU_MASK_WORDS] = { 0 };
	char list[CPU_LIST_SIZE];

	(void)state;
	assert_int_equal(cpu_list_format(mask, cpu_list_online(mask), list),
			 sysconf(_SC_NPROCESSORS_ONLN));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ranges_cross_words_and_reach_the_last_cpu),
		cmocka_unit_test(the_longest_list_fits),
		cmocka_unit_test(the_online_cpus_are_those_that_the_c_library_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
