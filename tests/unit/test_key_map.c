#include "correlate/key_map.h"
#include "tests/unit/unit.h"

#define KEYS 500

struct model {
	bool present[KEYS];
	unsigned int visits[KEYS];
	uint64_t seed;
};

static bool keep_some(void *value, void *context)
{
	struct model *const model = context;
	bool *const present = value;

	model->visits[present - model->present]++;
	return *present = next_random(&model->seed) % 3;
}

static void filter(struct key_map *map, struct model *model)
{
	const struct model before = *model;

	key_map_filter(map, keep_some, model);
	for (size_t key = 0; key < KEYS; key++)
		assert_int_equal(model->visits[key] - before.visits[key], before.present[key]);
}

static void behaves_like_an_array(void **state)
{
	struct key_map map = { 0 };
	struct model model = { .seed = 1 };

	(void)state;
	for (int step = 1; step <= 200000; step++) {
		const uint64_t key = next_random(&model.seed) % KEYS;
		bool *const present = &model.present[key];

		assert_ptr_equal(key_map_get(&map, key), *present ? present : NULL);
		*present = next_random(&model.seed) % 2;
		if (*present)
			assert_int_equal(key_map_put(&map, key, present), 0);
		else
			key_map_remove(&map, key);
		if (step % 1000 == 0)
			filter(&map, &model);
	}
	key_map_clear(&map, NULL);
	assert_null(key_map_get(&map, 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(behaves_like_an_array) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
