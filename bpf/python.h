/*
 * Walking a thread's Python frames. They live on the heap and change as soon as the thread runs on,
 * so no copy of its stack would do. docs/python.md has the method.
 */
#ifndef BPF_PYTHON_H
#define BPF_PYTHON_H

#include "bpf/python_code.h"
#include "bpf/python_collector.h"

/* Beyond the frames that fit, the walk goes on in search of their place on the C stack. */
#define MAX_FRAME_STEPS 1100
#define CODE_UNIT_SIZE  2
/* From 3.14, the low bits of a frame's references say how they are counted. */
#define REFERENCE_TAGS 0x7ULL

struct frame_walk {
	struct python_reader reader;
	struct python_stack *stack;
	__u64 frame;
	__u64 cframe;
	struct last_file last_file;
};

static __always_inline void add_frame(const struct python_reader *reader, struct frame_walk *walk,
				      __u64 code, __u64 instruction)
{
	const struct python_layout *layout = &reader->python->layout;
	struct python_stack *stack = walk->stack;
	const __u64 key = code_key(reader, &stack->scratch, &walk->last_file, code);
	/* Kept in the record, where the verifier does not follow each of its values. */
	const __u64 count = READ_ONCE(stack->count);

	/* A sample may catch the innermost frame half built. Any other leaves a gap. */
	if (!key || count >= PYTHON_FRAMES) {
		stack->truncated = count > 0;
		return;
	}
	stack->frames[count] = (struct python_frame){
		.code = key,
		.instruction = layout->minor == 10 ? instruction * CODE_UNIT_SIZE
						   : instruction - (code + layout->code_size),
	};
	stack->count = count + 1;
}

static __always_inline void end_evaluation(struct python_stack *stack, __u64 c_stack)
{
	__u64 last = READ_ONCE(stack->count) - 1ULL;

	barrier_var(last);
	if (last < PYTHON_FRAMES && !stack->frames[last].c_stack)
		stack->frames[last].c_stack = c_stack;
}

static __always_inline long walk_frame(const struct python_reader *reader, struct frame_walk *walk,
				       __u32 step)
{
	const struct python_layout *layout = &reader->python->layout;
	struct python_stack *stack = walk->stack;
	union python_object *copy = &stack->scratch;
	const __u64 frame = walk->frame;

	if (python_read(reader, copy, (__u8)layout->frame_size, frame)) {
		stack->truncated = true;
		return LOOP_STOP;
	}

	const __u8 entry = copy->bytes[(__u8)layout->frame_entry];

	walk->frame = word_in(copy, layout->frame_previous);
	if (layout->minor >= 12 && entry >= PYTHON_OWNED_BY_C) {
		end_evaluation(stack, frame);
		return walk->frame && !stack->truncated ? LOOP_CONTINUE : LOOP_STOP;
	}
	if (!stack->truncated)
		add_frame(reader, walk, word_in(copy, layout->frame_code) & ~REFERENCE_TAGS,
			  word_in(copy, layout->frame_instruction));
	if (layout->minor == 10 || (layout->minor == 11 && entry)) {
		end_evaluation(stack, walk->cframe);
		walk->cframe = python_word(reader, walk->cframe + layout->cframe_previous);
		if (stack->truncated)
			return LOOP_STOP;
	}
	return walk->frame ? LOOP_CONTINUE : LOOP_STOP;
}

DEFINE_CALLBACKS(walk_frame, frame_walk)

/* False if the thread is in no Python code. */
static __always_inline bool walk_python(struct task_struct *task, struct thread *thread,
					bool remote, struct python_stack *stack)
{
	const struct python_reader reader = python_reader(task, thread, remote);

	if (!reader.python)
		return false;

	struct thread_search search = {
		.reader = reader,
		.thread_pointer = thread_pointer(task),
		.next_interpreter = first_interpreter(&reader),
		.state = thread->python_state,
	};

	if (bpf_loop(MAX_THREADS, remote ? remote_try_thread_state : own_try_thread_state, &search,
		     0) < 0 ||
	    !search.frame)
		return false;

	struct frame_walk walk = { reader, stack, search.frame, search.cframe, { 0 } };

	stack->count = 0;
	stack->truncated = false;
	stack->is_main_thread = task->pid == task->tgid;
	stack->is_collecting =
		remote ? remote_is_collecting(task, reader.python, search.state, &stack->scratch)
		       : own_is_collecting(reader.python, search.state, &stack->scratch);
	if (bpf_loop(MAX_FRAME_STEPS, remote ? remote_walk_frame : own_walk_frame, &walk, 0) ==
	    MAX_FRAME_STEPS)
		stack->truncated = true;
	thread->python_state = stack->count ? search.state : 0;
	return true;
}

/* These two are global, so that the verifier checks them once and not for each size of record. */
__noinline int walk_own_python(struct python_stack *stack)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = settings.details ? find_thread(task) : NULL;

	return stack && thread && walk_python(task, thread, false, stack);
}

__noinline int is_own_gil(__u64 futex)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct thread *thread = settings.details ? find_thread(task) : NULL;

	return thread && is_gil(task, thread, false, futex);
}

#endif
