#include "userspace/record/python_frames.h"

#include <bpf/bpf.h>
#include <stdlib.h>

#include "correlate/hash.h"
#include "correlate/macros.h"
#include "correlate/places.h"
#include "userspace/stacks/python_codes.h"
#include "userspace/stacks/python_stack.h"

#define CODE_BUDGET (16 << 20)

struct python_frames {
	int seen_fd;
	const struct record_sink *sink;
	struct python_codes *codes;
	uint64_t unnamed;
	uint64_t labelled[4096]; /* threads, by hash: a collision only repeats a label */
	struct frame named[PYTHON_FRAMES_ROOM];
};

/* Has the BPF programs send the code object again when they next meet it. */
static void forget(void *context, uint64_t key)
{
	const struct python_frames *const python = context;
	const __u32 index = key % SEEN_SIZE;
	const __u64 nothing = 0;

	/* It cannot fail for an array, and the next frame without a name would try again. */
	(void)bpf_map_update_elem(python->seen_fd, &index, &nothing, BPF_ANY);
}

struct python_frames *python_frames_new(int seen_fd, const struct record_sink *sink)
{
	struct python_frames *const python = calloc(1, sizeof(*python));

	if (!python)
		return NULL;
	python->seen_fd = seen_fd;
	python->sink = sink;
	python->codes = python_codes_new(CODE_BUDGET, forget, python);
	if (python->codes)
		return python;
	free(python);
	return NULL;
}

void python_frames_free(struct python_frames *python)
{
	if (!python)
		return;
	python_codes_free(python->codes);
	free(python);
}

void python_frames_take_code(struct python_frames *python, const struct python_code_notice *notice)
{
	const struct python_code code = {
		.name = { notice->name_bytes, MIN(notice->name.size, PYTHON_NAME_SIZE),
			  notice->name.width, notice->name.size >= PYTHON_NAME_SIZE },
		.file = { notice->file_bytes, MIN(notice->file.size, PYTHON_FILE_SIZE),
			  notice->file.width, notice->file.size >= PYTHON_FILE_SIZE },
		.lines = { notice->lines, notice->lines_size, notice->first_line, notice->minor },
	};

	if (python_codes_add(python->codes, notice->code, &code))
		forget(python, notice->code);
}

/* From 3.13, a call of a class puts a frame under __init__ that Python's tracebacks hide too. */
static bool is_shim(const struct frame *frame)
{
	return frame->file && !strcmp(frame->file, "__init__") && !frame->line;
}

/* The first address from the thread's stack pointer up that has this low half. 0 is unknown. */
static uint64_t widen(uint32_t low_half, const struct frame *frames, size_t count)
{
	for (size_t i = 0; low_half && i < count; i++) {
		if (frames[i].kind == FRAME_NATIVE)
			return frames[i].stack_pointer +
			       (uint32_t)(low_half - (uint32_t)frames[i].stack_pointer);
	}
	return 0;
}

static int label(struct python_frames *python, uint64_t thread, size_t count)
{
	uint64_t *const slot =
		&python->labelled[hash_number(thread) % ARRAY_SIZE(python->labelled)];
	const char *const entry = *slot == thread ? NULL : python_stack_entry(python->named, count);

	if (!entry)
		return 0;
	*slot = thread;
	return record_put(python->sink,
			  &(struct record){ RECORD_LABEL, .label = { thread, entry } });
}

int python_frames_add(struct python_frames *python, uint64_t thread,
		      const struct python_stack *stack, struct frame *frames, size_t *count)
{
	struct frame *const named = python->named;
	size_t named_count = 0;
	uint32_t c_stack = 0;

	if (stack->is_collecting)
		named[named_count++] =
			(struct frame){ .kind = FRAME_PYTHON, .function = PLACE_COLLECTOR };
	for (size_t i = 0; i < MIN(stack->count, PYTHON_FRAMES); i++) {
		const struct python_frame *const walked = &stack->frames[i];
		struct frame frame;

		if (!python_codes_name(python->codes, walked->code, walked->instruction, &frame)) {
			python->unnamed++;
			forget(python, walked->code);
		}
		if (!is_shim(&frame))
			named[named_count++] = frame;
		c_stack = walked->c_stack;
		if (c_stack && named_count)
			named[named_count - 1].stack_pointer = widen(c_stack, frames, *count);
	}
	if (stack->truncated && named_count) {
		/* It belongs to the same evaluation as the last frame that fitted. */
		named[named_count - 1].stack_pointer = 0;
		named[named_count++] = (struct frame){
			.kind = FRAME_TRUNCATED,
			.stack_pointer = widen(c_stack, frames, *count),
		};
	}
	*count = python_stack_merge(frames, *count, named, named_count);
	return stack->is_main_thread ? 0 : label(python, thread, named_count);
}

int python_frames_report(struct python_frames *python)
{
	const struct record_diagnostic diagnostic = {
		.severity = SEVERITY_WARNING,
		.code = "python-unnamed",
		.message =
			"Python frames have no names, because the recorder fell behind; leave it some CPU",
		.count = python->unnamed,
	};

	if (!python->unnamed)
		return 0;
	python->unnamed = 0;
	return record_put(python->sink,
			  &(struct record){ RECORD_DIAGNOSTIC, .diagnostic = diagnostic });
}
