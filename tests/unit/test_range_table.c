#include "correlate/hash.h"
#include "tests/unit/unit.h"
#include "userspace/stacks/range_table.h"

/* Every start comes twice, the higher value first. */
static void check_order(uint32_t count, uint64_t start_mask)
{
	struct range_table table = { 0 };
	uint64_t values = 0;

	for (uint32_t value = count; value--;)
		assert_int_equal(
			range_table_add(&table, hash_number(value / 2) & start_mask, 1, value), 0);
	range_table_sort(&table);
	assert_int_equal(table.sorted, count);
	for (const struct range *range = table.ranges; range < table.ranges + count; range++) {
		assert_int_equal(range->start, hash_number(range->value / 2) & start_mask);
		assert_true(range == table.ranges || range[-1].start < range->start ||
			    (range[-1].start == range->start && range[-1].value < range->value));
		values += range->value;
	}
	assert_int_equal(values, (uint64_t)count * (count - 1) / 2);
	assert_int_equal(range_table_add(&table, 0, 1, 0), 0);
	range_table_clear(&table);
}

static void ranges_are_sorted_by_start_and_then_by_value(void **state)
{
	(void)state;
	for (uint32_t count = 5; count <= 5000; count *= 10) {
		check_order(count, 0);
		check_order(count, 0xff0);
		check_order(count, 0xffffff0);
		check_order(count, UINT64_MAX);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ranges_are_sorted_by_start_and_then_by_value),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
