#include "correlate/demangle.h"
#include "correlate/macros.h"
#include "tests/unit/unit.h"
#include "userspace/record/kernel_names.h"
#include "userspace/stacks/libc_names.h"

static void symbols_are_demangled(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZN2at6native3addERKNS_6TensorEi", "at::native::add(at::Tensor const&, int)" },
		{ "_ZN4pool6Worker3run17h0123456789abcdefE", "pool::Worker::run" },
		{ "_ZN4pool13Slot$LT$T$GT$3get17h0123456789abcdefE.llvm.12", "pool::Slot<T>::get" },
		{ "_RNvNtCs1234_4pool6worker3run", "pool::worker::run" },
		{ "_RINvCs1234_4pool3runmEB2_", "pool::run::<u32>" },
	};
	char name[64];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(demangle(cases[i][0], name, sizeof(name)));
		assert_string_equal(name, cases[i][1]);
		assert_false(demangle(cases[i][0], name, 8));
	}
	assert_false(demangle("_Read", name, sizeof(name)));
	assert_false(demangle("main", name, sizeof(name)));
}

static void libc_symbols_lead_back_to_the_source(void **state)
{
	static const char *const cases[][2] = {
		{ "open64", "open" },       { "__open64_2", "open" },
		{ "__read_chk", "read" },   { "__pread64_chk", "pread" },
		{ "_IO_fread", "fread" },   { "__isoc99_fscanf", "fscanf" },
		{ "__fxstat64", "fstat" },  { "__fxstatat64", "fstatat" },
		{ "_exit", "_exit" },       { "getdents64", "getdents64" },
		{ "sem_wait", "sem_wait" },
	};
	char name[LIBC_NAME_SIZE];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(libc_source_name(cases[i][0], name));
		assert_string_equal(name, cases[i][1]);
	}
	assert_string_equal(libc_served_by("__new_sem_wait_slow64.constprop.0"), "sem_wait");
	assert_false(libc_source_name("_IO_", name));
	assert_false(libc_is_telling("_IO_file_underflow", true));
	assert_false(libc_is_telling("new_do_write", false));
}

static void libc_files_are_told_from_lookalikes(void **state)
{
	(void)state;
	assert_int_equal(libc_part_of_file("/lib64/libpthread-2.28.so"), LIBC_PROPER);
	assert_int_equal(libc_part_of_file("/lib/ld-musl-x86_64.so.1"), LIBC_PROPER);
	assert_int_equal(libc_part_of_file("/lib64/ld-2.28.so"), LIBC_LOADER);
	assert_int_equal(libc_part_of_file("/lib/libc-client.so"), LIBC_NONE);
	assert_int_equal(libc_part_of_file("/lib/libc10.so"), LIBC_NONE);
}

static void a_kernel_frame_never_gives_its_address(void **state)
{
	struct kernel_names *const names = kernel_names_new(-1);
	const struct frame frame = kernel_names_find(names, 0xffffffff81000000);

	(void)state;
	kernel_names_free(names);
	assert_int_equal(frame.kind, FRAME_KERNEL);
	assert_string_equal(frame.module, "[kernel]");
	assert_null(frame.function);
	assert_int_equal(frame.address, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_are_demangled),
		cmocka_unit_test(libc_symbols_lead_back_to_the_source),
		cmocka_unit_test(libc_files_are_told_from_lookalikes),
		cmocka_unit_test(a_kernel_frame_never_gives_its_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
