#include "userspace/record/python_layout.h"

#include <stdbool.h>
#include <stddef.h>

#include "correlate/macros.h"

#define FIRST_MINOR_TO_LIST_OFFSETS 13
#define FREE_THREADED_WORD          2

/* tests/e2e/test_python_layout.py checks every number here against that version's headers. */
// clang-format off
static const struct python_layout layouts[] = {
	{
		.minor = 10,
		.runtime_interpreters = 32, .runtime_gil = 352,
		.interpreter_next = 0, .interpreter_threads = 8,
		.interpreter_gc = 616, .gc_collecting = 200,
		.thread_next = 8, .thread_interpreter = 16, .thread_id = 176, .thread_frame = 24,
		.thread_cframe = 48, .cframe_previous = 8,
		.frame_code = 32, .frame_previous = 24, .frame_instruction = 96, .frame_size = 104,
		.code_first_line = 40, .code_file = 104, .code_short_name = 112, .code_name = 112,
		.code_lines = 120, .code_size = 176, .ascii_size = 48, .compact_size = 72,
	}, {
		.minor = 11,
		.runtime_interpreters = 40, .runtime_gil = 360,
		.interpreter_next = 0, .interpreter_threads = 16,
		.interpreter_gc = 648, .gc_collecting = 200,
		.thread_next = 8, .thread_interpreter = 16, .thread_id = 152, .thread_cframe = 56,
		.cframe_frame = 8, .cframe_previous = 16,
		.frame_code = 32, .frame_previous = 48, .frame_instruction = 56, .frame_entry = 68,
		.frame_size = 72,
		.code_first_line = 72, .code_file = 112, .code_short_name = 120, .code_name = 128,
		.code_lines = 136, .code_size = 184, .ascii_size = 48, .compact_size = 72,
	}, {
		.minor = 12,
		.runtime_interpreters = 40,
		.interpreter_next = 0, .interpreter_threads = 72, .interpreter_gil = 384,
		.interpreter_gc = 112, .gc_collecting = 200,
		.thread_next = 8, .thread_interpreter = 16, .thread_id = 136, .thread_cframe = 56,
		.cframe_frame = 0,
		.frame_code = 0, .frame_previous = 8, .frame_instruction = 56, .frame_entry = 70,
		.frame_size = 72,
		.code_first_line = 68, .code_file = 112, .code_short_name = 120, .code_name = 128,
		.code_lines = 136, .code_size = 192, .ascii_size = 40, .compact_size = 56,
	}, {
		.minor = 13,
		.frame_code = 0, .frame_previous = 8, .frame_instruction = 56, .frame_entry = 70,
		.frame_size = 72,
		.code_first_line = 68, .code_file = 112, .code_short_name = 120, .code_name = 128,
		.code_lines = 136, .code_size = 200, .ascii_size = 40, .compact_size = 56,
	}, {
		.minor = 14,
		.frame_code = 0, .frame_previous = 8, .frame_instruction = 56, .frame_entry = 74,
		.frame_size = 80,
		.code_first_line = 68, .code_file = 112, .code_short_name = 120, .code_name = 128,
		.code_lines = 136, .code_size = 208, .ascii_size = 40, .compact_size = 56,
	},
};
// clang-format on

/*
 * The large structures differ with how Python was configured, so their offsets are taken from the
 * list in _PyRuntime where there is one. These are the words that hold them, in 3.13 and 3.14.
 */
static const struct {
	size_t field;
	uint8_t word[PYTHON_NEWEST_MINOR - FIRST_MINOR_TO_LIST_OFFSETS + 1];
} listed[] = {
	{ offsetof(struct python_layout, runtime_interpreters), { 5, 5 } },
	{ offsetof(struct python_layout, interpreter_next), { 8, 8 } },
	{ offsetof(struct python_layout, interpreter_threads), { 9, 9 } },
	{ offsetof(struct python_layout, interpreter_gil), { 14, 15 } },
	{ offsetof(struct python_layout, interpreter_gc), { 10, 11 } },
	{ offsetof(struct python_layout, gc_collecting), { 72, 82 } },
	{ offsetof(struct python_layout, thread_next), { 21, 24 } },
	{ offsetof(struct python_layout, thread_interpreter), { 22, 25 } },
	{ offsetof(struct python_layout, thread_frame), { 23, 26 } },
	{ offsetof(struct python_layout, thread_id), { 24, 27 } },
};

static bool take_listed(const struct python_build *build, struct python_layout *layout)
{
	for (size_t i = 0; i < ARRAY_SIZE(listed); i++) {
		const uint64_t offset =
			build->runtime[listed[i].word[build->minor - FIRST_MINOR_TO_LIST_OFFSETS]];

		if (!offset || offset > UINT16_MAX)
			return false;
		*(__u16 *)((char *)layout + listed[i].field) = (__u16)offset;
	}
	return true;
}

enum python_support python_layout_find(const struct python_build *build,
				       struct python_layout *layout)
{
	if (build->minor < PYTHON_OLDEST_MINOR)
		return PYTHON_TOO_OLD;
	if (build->minor > PYTHON_NEWEST_MINOR)
		return PYTHON_TOO_NEW;
	*layout = layouts[build->minor - PYTHON_OLDEST_MINOR];
	if (build->minor >= FIRST_MINOR_TO_LIST_OFFSETS) {
		if (build->runtime[FREE_THREADED_WORD])
			return PYTHON_FREE_THREADED;
		if (!take_listed(build, layout))
			return PYTHON_OTHER_LAYOUT;
	}
	/* This differs if every object has a larger header, as it has with --with-trace-refs. */
	return build->code_size == layout->code_size ? PYTHON_SUPPORTED : PYTHON_OTHER_LAYOUT;
}
