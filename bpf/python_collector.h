/*
 * Which thread is running Python's garbage collector. Python says only that one is, and it need not
 * be the one with the GIL, which a finalizer may have given up. So a thread counts as the collector
 * once that is proven, and from then until the collection ends.
 */
#ifndef BPF_PYTHON_COLLECTOR_H
#define BPF_PYTHON_COLLECTOR_H

#include "bpf/python_process.h"

#define USER_ADDRESS_BITS 48
#define UNKNOWN_THREAD    1

static __always_inline __u64 gil_of(const struct python_reader *reader, __u64 interpreter)
{
	const struct python_process *python = reader->python;

	if (python->layout.runtime_gil)
		return python->runtime + python->layout.runtime_gil;
	return python_word(reader, interpreter + python->layout.interpreter_gil);
}

/*
 * While it looks for garbage the collector keeps the GIL, and flags a generation's objects. It both
 * sets and clears the flags from first to last, so all that time one of those two has it.
 */
static __always_inline bool is_searching(const struct python_reader *reader, __u64 gc)
{
	__u64 flags = 0;

	for (__u64 i = 0; i < PYTHON_GENERATIONS; i++) {
		const __u64 list = gc + PYTHON_GENERATIONS_OFFSET + i * PYTHON_GENERATION_SIZE;
		const __u64 first = python_word(reader, list);
		const __u64 last = python_word(reader, list + PYTHON_GC_PREVIOUS_OFFSET);

		flags |= python_word(reader, first + PYTHON_GC_PREVIOUS_OFFSET);
		flags |= python_word(reader, last + PYTHON_GC_PREVIOUS_OFFSET);
	}
	return flags & PYTHON_GC_FLAGGED;
}

static __always_inline bool is_collecting(const struct python_reader *reader, __u64 state,
					  union python_object *copy)
{
	struct python_process *python = reader->python;
	const struct python_layout *layout = &python->layout;
	const __u64 interpreter = python_word(reader, state + layout->thread_interpreter);
	const __u64 gc = interpreter + layout->interpreter_gc;

	if (python_read(reader, copy, sizeof(copy->gil), gil_of(reader, interpreter)))
		return false;

	const __u64 holder = copy->gil.last_holder;
	const __u64 turn = mix(interpreter) + copy->gil.switches;
	const bool same_turn = turn == READ_ONCE(python->gil_turn);
	__u64 collector = READ_ONCE(python->collector);
	__u64 collection = 0;

	/* Zeros say that there is no collection. */
	(void)python_read(reader, copy, sizeof(copy->gc),
			  gc + layout->gc_collecting -
				  __builtin_offsetof(struct python_gc_progress, collecting));
	for (int i = 0; i < PYTHON_GENERATIONS; i++)
		collection += copy->gc.generations[i].collections;
	collection <<= USER_ADDRESS_BITS;

	if (copy->gc.collecting != 1)
		collector = 0;
	else if (holder == state && is_searching(reader, gc))
		collector = collection | state;
	else if (!collector || (collector ^ collection) >> USER_ADDRESS_BITS)
		/* It began since the last stack. Only if the GIL stayed put is it known where. */
		collector = collection | (same_turn ? holder : UNKNOWN_THREAD);
	WRITE_ONCE(python->collector, collector);
	WRITE_ONCE(python->gil_turn, turn);
	return collector == (collection | state);
}

/* Inlined, they would deepen the BPF stack under the frame walk, which is near its limit. */
static __noinline bool own_is_collecting(struct python_process *python, __u64 state,
					 union python_object *copy)
{
	return is_collecting(&(struct python_reader){ NULL, python, false }, state, copy);
}

static __noinline bool remote_is_collecting(struct task_struct *task, struct python_process *python,
					    __u64 state, union python_object *copy)
{
	return is_collecting(&(struct python_reader){ task, python, true }, state, copy);
}

#endif
