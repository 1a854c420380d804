/* Unwinds this program's own stack, in the shapes that real ones take. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/unit/own_stack.h"

static int set_up(void **state)
{
	*state = native_new();
	native_found(*state, own_process());
	return 0;
}

static int tear_down(void **state)
{
	native_free(*state);
	return 0;
}

static uint32_t line_of_inlined;
static uint32_t line_of_holder;

static inline __attribute__((always_inline)) void inlined(void)
{
	line_of_inlined = __LINE__ + 1;
	take_stack();
	NO_TAIL_CALL();
}

OWN_FRAME static void holder(void)
{
	line_of_holder = __LINE__ + 1;
	inlined();
}

static void assert_reaches(const struct unwound *unwound, const char *inner, const char *test)
{
	assert_true(unwound->result.complete);
	assert_in_range(depth_of(unwound, inner), 0, depth_of(unwound, test) - 1);
	assert_in_range(depth_of(unwound, test), 0, depth_of(unwound, "main") - 1);
	assert_int_equal(depth_of(unwound, "_start"), unwound->result.count - 1);
}

static void frames_have_names_and_lines(void **state)
{
	holder();

	const struct unwound *const unwound = unwind(*state, own_capture(1));
	const struct frame *const frames = unwound->frames;

	assert_reaches(unwound, "take_stack", __func__);
	assert_string_equal(frames[1].function, "inlined");
	assert_int_equal(frames[1].line, line_of_inlined);
	assert_string_equal(frames[2].function, "holder");
	assert_int_equal(frames[2].line, line_of_holder);
	assert_string_equal(basename(frames[2].file), "test_native_unwind.c");
	assert_string_equal(basename(frames[2].module), "test_native_unwind");
	assert_true(frames[0].stack_pointer < frames[1].stack_pointer);
	assert_int_equal(frames[1].stack_pointer, frames[2].stack_pointer);
	assert_null(unwound->result.called);
	assert_null(native_next_unreadable(*state));
}

static void a_short_copy_gives_a_prefix_that_is_not_complete(void **state)
{
	holder();

	struct native_capture capture = own_capture(1);
	const struct unwound whole = *unwind(*state, capture);
	const uint64_t needed = whole.frames[depth_of(&whole, "main")].stack_pointer -
				whole.frames[0].stack_pointer;

	for (capture.stack_size = 0; capture.stack_size < needed; capture.stack_size += 4) {
		const struct unwound *const part = unwind(*state, capture);

		assert_false(part->result.complete);
		assert_in_range(part->result.count, 1, whole.result.count - 1);
		for (size_t i = 0; i < part->result.count; i++)
			assert_ptr_equal(part->frames[i].function, whole.frames[i].function);
	}
}

static void too_little_room_is_not_complete(void **state)
{
	struct frame frames[2];

	holder();

	const struct native_capture capture = own_capture(1);
	const struct native_result result = native_unwind(*state, &capture, frames, 2);

	assert_int_equal(result.count, 2);
	assert_false(result.complete);
}

/* With both, gcc finds the caller's frame through an expression. */
OWN_FRAME static void realigned(size_t size)
{
	_Alignas(256) char aligned[256];
	char *const variable = __builtin_alloca(size);

	__asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
	take_stack();
	NO_TAIL_CALL();
}

static void a_realigned_stack_unwinds(void **state)
{
	void (*volatile const call)(size_t size) = realigned;

	call(100);
	assert_reaches(unwind(*state, own_capture(1)), "realigned", __func__);
}

OWN_FRAME static void handler(int number)
{
	(void)number;
	take_stack();
	NO_TAIL_CALL();
}

static void a_signal_frame_leads_to_what_it_interrupted(void **state)
{
	assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL), 0);
	assert_int_equal(raise(SIGUSR1), 0);
	assert_reaches(unwind(*state, own_capture(1)), "handler", __func__);
}

OWN_FRAME static void *thread_main(void *unused)
{
	take_stack();
	return unused;
}

static void a_thread_is_complete_at_clone(void **state)
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, thread_main, NULL), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);

	const struct unwound *const unwound = unwind(*state, own_capture(1));

	assert_true(unwound->result.complete);
	assert_int_equal(depth_of(unwound, "thread_main"), 1);
	assert_int_equal(depth_of(unwound, "main"), -1);
}

static void stacks_are_named_as_of_their_time(void **state)
{
	const struct native_process child = { .key = 2, .pid = getpid() };
	struct native_capture capture;

	holder();
	native_forked(*state, own_process().key, child, 10 * SECOND);
	native_executed(*state, child, 20 * SECOND);
	native_exited(*state, child.key, 30 * SECOND);
	native_forget(*state, 15 * SECOND);
	capture = own_capture(15 * SECOND);
	capture.process = child;
	assert_reaches(unwind(*state, capture), "holder", __func__);
	capture.time = 25 * SECOND;
	assert_int_equal(depth_of(unwind(*state, capture), "take_stack"), -1);
}

static void a_mapping_replaces_only_what_it_covers(void **state)
{
	holder();

	const uint64_t start = (uint64_t)take_stack;
	struct native_mapping hole = { .start = (uint64_t)frames_have_names_and_lines };

	hole.end = hole.start + 1;
	native_mapped(*state, own_process(), 10, &hole);
	assert_reaches(unwind(*state, own_capture(11)), "holder", __func__);

	native_mapped(*state, own_process(), 20,
		      &(struct native_mapping){ .start = start, .end = start + 4096 });
	assert_string_equal(unwind(*state, own_capture(21))->frames[0].module, "[jit]");
	assert_reaches(unwind(*state, own_capture(19)), "holder", __func__);
}

static void unknown_addresses_are_looked_up_in_proc(void **state)
{
	struct native_capture capture;

	holder();
	capture = own_capture(1);
	capture.process.key = 99;
	assert_reaches(unwind(*state, capture), "holder", __func__);
}

struct export_search {
	struct native *native;
	struct native_symbol symbol;
	uint64_t start;
};

static bool search_mapping(void *context, const struct native_mapping *mapping)
{
	struct export_search *const search = context;

	search->start = mapping->start;
	return !native_find_export(search->native, own_process().key, mapping->start,
				   "gnu_get_libc_version", &search->symbol);
}

static void exports_are_found_and_read(void **state)
{
	const void *const function = dlsym(RTLD_DEFAULT, "gnu_get_libc_version");
	struct export_search search = { .native = *state };
	unsigned char code[8];

	native_each_mapping(*state, own_process().key, search_mapping, &search);
	assert_int_equal(search.symbol.address, (uint64_t)function);
	assert_true(native_read_constant(*state, own_process().key, search.start,
					 search.symbol.address, code, sizeof(code)));
	assert_memory_equal(code, function, sizeof(code));
	assert_false(native_read_constant(*state, own_process().key, search.start, 8, code, 8));
}

#if defined(__x86_64__)

#define PC_WORD 16
#define SP_WORD 19

/* As if take_stack() had just made a call, and `pushed` more words had followed. */
static const struct unwound *unwind_from_callee(struct native *native, uint64_t pc, size_t pushed)
{
	const size_t size = (pushed + 1) * sizeof(uint64_t);

	holder();
	own_stack.size = MIN(own_stack.size + size, sizeof(own_stack.bytes));
	memmove(own_stack.bytes + size, own_stack.bytes, own_stack.size - size);
	memcpy(own_stack.bytes + size - sizeof(pc), &own_stack.registers[PC_WORD], sizeof(pc));
	own_stack.registers[SP_WORD] -= size;
	own_stack.registers[PC_WORD] = pc;
	return unwind(native, own_capture(1));
}

static void a_plt_entry_unwinds_and_has_a_name(void **state)
{
	uint64_t entry;

	__asm__("lea getppid@PLT(%%rip), %0" : "=r"(entry));

	const struct unwound *const unwound = unwind_from_callee(*state, entry, 0);

	assert_string_equal(unwound->frames[0].function, "getppid@plt");
	assert_reaches(unwound, "holder", __func__);
	/* Without IBT, the entry's own push comes next, and only its expression knows of that. */
	if (*(const uint8_t *)(entry + 6) == 0x68)
		assert_reaches(unwind_from_callee(*state, entry + 11, 1), "holder", __func__);
}

static void the_vdso_unwinds_and_has_names(void **state)
{
	void *const vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);

	assert_non_null(vdso);

	const struct unwound *const unwound =
		unwind_from_callee(*state, (uint64_t)dlsym(vdso, "__vdso_time"), 0);

	assert_string_equal(unwound->frames[0].module, "[vdso]");
	assert_string_equal(unwound->frames[0].function, "time");
	assert_reaches(unwound, "holder", __func__);
}

static void append_to_map(const char *path, const char *text)
{
	FILE *const map = fopen(path, "a");

	assert_non_null(map);
	fputs(text, map);
	assert_int_equal(fclose(map), 0);
}

static void generated_code_is_named_by_a_growing_map(void **state)
{
	/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
	static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
	void *const page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const struct unwound *unwound;
	char start[32];
	char path[64];

	assert_ptr_not_equal(page, MAP_FAILED);
	memcpy(page, code, sizeof(code));
	((void (*)(void (*)(void)))page)(take_stack);
	assert_true(snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid()) > 0);
	assert_true(snprintf(start, sizeof(start), "%lx", (unsigned long)page) > 0);

	append_to_map(path, start);
	append_to_map(path, " 8 half wri");
	unwound = unwind(*state, own_capture(1));
	assert_string_equal(unwound->frames[1].module, "[jit]");
	assert_null(unwound->frames[1].function);
	assert_reaches(unwound, "take_stack", __func__);

	append_to_map(path, "tten\n");
	assert_string_equal(unwind(*state, own_capture(2))->frames[1].function, "half written");

	append_to_map(path, start);
	append_to_map(path, " 8 recompiled\n");
	assert_int_equal(unlink(path), 0);
	native_forget(*state, SECOND);
	assert_string_equal(unwind(*state, own_capture(SECOND))->frames[1].function, "recompiled");
	assert_int_equal(munmap(page, 4096), 0);
}

#endif

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(frames_have_names_and_lines),
		TEST(a_short_copy_gives_a_prefix_that_is_not_complete),
		TEST(too_little_room_is_not_complete),
		TEST(a_realigned_stack_unwinds),
		TEST(a_signal_frame_leads_to_what_it_interrupted),
		TEST(a_thread_is_complete_at_clone),
		TEST(stacks_are_named_as_of_their_time),
		TEST(a_mapping_replaces_only_what_it_covers),
		TEST(unknown_addresses_are_looked_up_in_proc),
		TEST(exports_are_found_and_read),
#if defined(__x86_64__)
		TEST(a_plt_entry_unwinds_and_has_a_name),
		TEST(the_vdso_unwinds_and_has_names),
		TEST(generated_code_is_named_by_a_growing_map),
#endif
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
