#include <bpf/btf.h>

#include "tests/unit/unit.h"
#include "userspace/record/btf_excerpt.h"

static int add_struct(struct btf *btf, const char *name, __u32 size, int field_type, __u32 bits)
{
	const int id = btf__add_struct(btf, name, size);

	assert_true(id > 0);
	assert_int_equal(btf__add_field(btf, "field", field_type, bits, 0), 0);
	return id;
}

static const struct btf_type *find_struct(const struct btf *btf, const char *name)
{
	const __s32 id = btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT);

	return id > 0 ? btf__type_by_id(btf, (__u32)id) : NULL;
}

static void namesakes_come_with_what_they_contain_and_no_more(void **state)
{
	struct btf *const kernel = btf__new_empty();
	struct btf *const ours = btf__new_empty();
	const int number = btf__add_int(kernel, "int", 4, BTF_INT_SIGNED);
	const int far = add_struct(kernel, "far", 4, number, 0);
	const int inner = add_struct(kernel, "inner", 16, btf__add_ptr(kernel, far), 64);
	const int array =
		btf__add_array(kernel, number, btf__add_typedef(kernel, "in_t", inner), 3);

	(void)state;
	add_struct(kernel, "outer", 80, btf__add_const(kernel, array), 256);
	add_struct(ours, "outer___old", 4, btf__add_int(ours, "int", 4, BTF_INT_SIGNED), 0);

	struct btf *const excerpt = btf_excerpt_new(kernel, ours);
	const struct btf_type *const outer = find_struct(excerpt, "outer");

	assert_non_null(outer);
	assert_int_equal(outer->size, 80);
	assert_int_equal(btf_member_bit_offset(outer, 0), 256);
	assert_int_equal(btf__resolve_size(excerpt, btf_members(outer)->type), 3 * 16);
	assert_true(btf_is_ptr(
		btf__type_by_id(excerpt, btf_members(find_struct(excerpt, "inner"))->type)));
	assert_null(find_struct(excerpt, "far"));
	btf__free(excerpt);
	btf__free(ours);
	btf__free(kernel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(namesakes_come_with_what_they_contain_and_no_more),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
