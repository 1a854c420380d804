/* The readers of what is copied out of a Python process, and the placing of its frames. */
#include "tests/unit/unit.h"

#include <stdlib.h>

#include "correlate/macros.h"
#include "userspace/record/python_frames.h"
#include "userspace/record/python_layout.h"
#include "userspace/stacks/python_codes.h"
#include "userspace/stacks/python_stack.h"

#define NATIVE(name, pointer)                                  \
	{                                                      \
		FRAME_NATIVE, name, .stack_pointer = (pointer) \
	}
#define PYTHON(name, pointer)                                  \
	{                                                      \
		FRAME_PYTHON, name, .stack_pointer = (pointer) \
	}
#define IN_FILE(name, path)                        \
	{                                          \
		FRAME_PYTHON, name, .file = (path) \
	}

static const uint8_t table_3_10[] = { 4, 1, 2, 0x80, 254, 0, 6, 127, 0, 127, 2, 0xf6 };
static const uint8_t table_3_11[] = { 0x80, 0, 0xd9, 4, 8, 0xf8, 0xe8, 0x48, 3, 0xf1, 7, 0, 1, 1 };

static void assert_utf8(const void *characters, size_t size, unsigned int width, const char *utf8)
{
	const struct python_text text = { characters, size, width, false };
	char *const out = malloc(python_text_room(&text));

	assert_int_equal(python_text_to_utf8(&text, out), strlen(utf8));
	assert_string_equal(out, utf8);
	free(out);
}

static void test_text_of_each_width(void **state)
{
	(void)state;
	assert_utf8("\xe9\xff", 2, 1, "éÿ");
	assert_utf8((uint16_t[]){ 0x7761, 0x7ff, 0x800 }, 6, 2, "睡\xdf\xbf\xe0\xa0\x80");
	assert_utf8((uint32_t[]){ 0x1f40d, 'a', 0, 'b' }, 16, 4, "🐍a");
	assert_utf8((uint32_t[]){ 0xdcfe, 0xd800, 0x110000 }, 12, 4,
		    "\xfe\xef\xbf\xbd\xef\xbf\xbd");
	assert_utf8("abc", 3, 3, "");
}

static void test_lines_at_the_edges(void **state)
{
	const struct python_lines old = { table_3_10, sizeof(table_3_10), 10, 10 };
	const struct python_lines new = { table_3_11, sizeof(table_3_11), 10, 11 };

	(void)state;
	assert_int_equal(python_lines_find(&old, -2), 10);
	assert_int_equal(python_lines_find(&old, 2), 11);
	assert_int_equal(python_lines_find(&old, 4), 0);
	assert_int_equal(python_lines_find(&old, 266), 255);
	assert_int_equal(python_lines_find(&old, 268), 0);
	assert_int_equal(python_lines_find(&new, 4), 11);
	assert_int_equal(python_lines_find(&new, 6), 0);
	assert_int_equal(python_lines_find(&new, 8), 111);
	assert_int_equal(python_lines_find(&new, 12), 108);
	assert_int_equal(python_lines_find(&new, 14), 0);
}

static void note_forgotten(void *context, uint64_t key)
{
	((bool *)context)[key] = true;
}

static void test_codes_unused_the_longest_make_room(void **state)
{
	enum {
		ROOM = 100,
		ADDED = 1000
	};
	const struct python_code code = { { "f", 1, 1, false },
					  { "f.py", 4, 1, false },
					  { table_3_10, 2, 7, 10 } };
	bool forgotten[ADDED] = { 0 };
	struct python_codes *const codes =
		python_codes_new(ROOM * PYTHON_CODE_MIN_COST, note_forgotten, forgotten);
	struct frame frame;
	size_t kept = 0;

	(void)state;
	for (uint64_t key = 1; key < ADDED; key++) {
		assert_int_equal(python_codes_add(codes, key, &code), 0);
		assert_true(python_codes_name(codes, 1, 0, &frame));
	}
	assert_string_equal(frame.file, "f.py");
	assert_int_equal(frame.line, 8);
	for (uint64_t key = 1; key < ADDED; key++) {
		assert_int_equal(python_codes_name(codes, key, 0, &frame), !forgotten[key]);
		kept += !forgotten[key];
	}
	assert_in_range(kept, ROOM / 2, ROOM + 1);
	assert_false(forgotten[ADDED - 1]);
	python_codes_free(codes);
}

/* Each frame's name is one letter. */
static void assert_merged(const struct frame *native, size_t count, const struct frame *python,
			  size_t python_count, const char *expected)
{
	struct frame frames[16];
	char order[ARRAY_SIZE(frames) + 1] = "";

	memcpy(frames, native, count * sizeof(*frames));
	count = python_stack_merge(frames, count, python, python_count);
	for (size_t i = 0; i < count; i++)
		order[i] = *frames[i].function;
	assert_string_equal(order, expected);
}

static void test_frames_go_inside_the_native_frame_that_runs_them(void **state)
{
	const struct frame native[] = {
		{ FRAME_KERNEL, .function = "K" },
		NATIVE("A", 100),
		NATIVE("B", 200),
		NATIVE("C", 300),
		NATIVE("D", 300),
		NATIVE("E", 400),
		{ FRAME_TRUNCATED, .function = "T" },
	};
	const struct frame python[] = {
		PYTHON("a", 0),   PYTHON("b", 200), PYTHON("c", 399),
		PYTHON("d", 450), PYTHON("e", 0),
	};

	(void)state;
	assert_merged(native, ARRAY_SIZE(native), python, ARRAY_SIZE(python), "KAabBCcDETde");
	assert_merged(native, 1, python, ARRAY_SIZE(python), "Kabcde");
	assert_merged(native, ARRAY_SIZE(native), python, 0, "KABCDET");
}

static void test_entry_is_what_run_calls(void **state)
{
	const struct frame target[] = {
		IN_FILE("wait", "/lib/threading.py"),
		IN_FILE("feed", "/my_threading.py"),
		IN_FILE("Thread.run", "/lib/threading.py"),
		IN_FILE("Thread._bootstrap", "/lib/threading.py"),
	};
	const struct frame ending[] = { IN_FILE("_remove", "/lib/_weakrefset.py"), target[3] };

	(void)state;
	assert_string_equal(python_stack_entry(target, 4), "feed");
	assert_string_equal(python_stack_entry(target, 2), "feed");
	assert_null(python_stack_entry(target + 2, 2));
	assert_null(python_stack_entry(ending, 2));
}

static void test_builds_with_another_layout_are_refused(void **state)
{
	struct python_layout layout;

	(void)state;
	assert_int_equal(python_layout_find(&(struct python_build){ 11, 184, { 0 } }, &layout),
			 PYTHON_SUPPORTED);
	assert_int_equal(python_layout_find(&(struct python_build){ 11, 0, { 0 } }, &layout),
			 PYTHON_OTHER_LAYOUT);
	assert_int_equal(python_layout_find(&(struct python_build){ 13, 200, { 0 } }, &layout),
			 PYTHON_OTHER_LAYOUT);
}

static int count_unnamed(void *context, const struct record *record)
{
	if (record->kind == RECORD_DIAGNOSTIC)
		*(uint64_t *)context += record->diagnostic.count;
	return 0;
}

static void mutate(void *bytes, size_t size, uint64_t *seed)
{
	for (uint64_t flips = next_random(seed) % 4; flips; flips--)
		((uint8_t *)bytes)[next_random(seed) % size] = (uint8_t)next_random(seed);
}

/* It is allocated to size, so that the sanitizer sees a read beyond it. */
static void send_mutated_code(struct python_frames *python, uint64_t key, uint64_t *seed)
{
	const bool old = key % 2;
	const size_t lines_size = old ? sizeof(table_3_10) : sizeof(table_3_11);
	const size_t size = offsetof(struct python_code_notice, lines) + lines_size;
	struct python_code_notice *const notice = malloc(size);
	const struct python_code_notice head = {
		.minor = old ? 10 : 11,
		.first_line = 10,
		.name = { 3, 1 },
		.file = { 12, 1U << key % 3 },
		.lines_size = (uint32_t)lines_size,
		.name_bytes = "run",
		.file_bytes = "threading.py",
	};

	memcpy(notice, &head, size - lines_size);
	memcpy(notice->lines, old ? table_3_10 : table_3_11, lines_size);
	mutate(notice, offsetof(struct python_code_notice, name_bytes) + 8, seed);
	mutate(notice->file_bytes, 12, seed);
	mutate(notice->lines, lines_size, seed);
	notice->code = key;
	/* The process chooses the length, but the BPF program cuts it to what it sends. */
	notice->lines_size = MIN(notice->lines_size, (uint32_t)lines_size);
	python_frames_take_code(python, notice);
	free(notice);
}

static void mutate_stack(struct python_stack *stack, uint64_t newest_key, uint64_t *seed)
{
	*stack = (struct python_stack){ .count = 8 };
	for (uint32_t i = 0; i < stack->count; i++) {
		stack->frames[i] = (struct python_frame){
			.code = newest_key - MIN(i, newest_key - 1),
			.instruction = (int32_t)(next_random(seed) % 20),
			.c_stack = i % 2 * i * 100,
		};
	}
	mutate(stack, offsetof(struct python_stack, frames[8]), seed);
}

static void test_mutated_codes_and_stacks(void **state)
{
	const struct frame native[] = { NATIVE("A", 50), NATIVE("B", 250), NATIVE("C", 600) };
	uint64_t reported = 0, unnamed = 0, with_lines = 0, seed = 1;
	const struct record_sink sink = { count_unnamed, &reported };
	struct python_frames *const python = python_frames_new(-1, &sink);
	struct frame frames[ARRAY_SIZE(native) + PYTHON_FRAMES_ROOM];
	struct python_stack stack;

	(void)state;
	for (uint64_t key = 1; key < 50000; key++) {
		size_t count = ARRAY_SIZE(native), natives = 0;

		send_mutated_code(python, key, &seed);
		mutate_stack(&stack, key, &seed);
		memcpy(frames, native, sizeof(native));
		assert_int_equal(python_frames_add(python, key, &stack, frames, &count), 0);
		for (const struct frame *frame = frames; frame < frames + count; frame++) {
			if (frame->kind == FRAME_NATIVE)
				assert_ptr_equal(frame->function, native[natives++].function);
			if (frame->file)
				assert_in_range(strlen(frame->file), 1, 2 * PYTHON_FILE_SIZE);
			unnamed += frame->kind == FRAME_PYTHON && !frame->function;
			with_lines += frame->line > 0;
		}
		assert_int_equal(natives, ARRAY_SIZE(native));
	}
	assert_int_equal(python_frames_report(python), 0);
	assert_in_range(reported, 1000, unnamed);
	assert_true(with_lines > 100000);
	python_frames_free(python);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_text_of_each_width),
		cmocka_unit_test(test_lines_at_the_edges),
		cmocka_unit_test(test_codes_unused_the_longest_make_room),
		cmocka_unit_test(test_frames_go_inside_the_native_frame_that_runs_them),
		cmocka_unit_test(test_entry_is_what_run_calls),
		cmocka_unit_test(test_builds_with_another_layout_are_refused),
		cmocka_unit_test(test_mutated_codes_and_stacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
