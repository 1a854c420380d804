/* Which processes run Python, and how their interpreters and threads are found. */
#ifndef BPF_PYTHON_PROCESS_H
#define BPF_PYTHON_PROCESS_H

#include "bpf/arch.h"
#include "bpf/threads.h"
#include "bpf/user_memory.h"

#define MAX_PYTHONS      4096
#define MAX_PYTHON_FILES 64
#define MAX_INTERPRETERS 64
#define MAX_THREADS      4096
/* pthread_self() is the thread pointer on x86-64, and lies a control block below it on arm64. */
#define MAX_CONTROL_BLOCK 4096

/* By process key. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PYTHONS);
	__type(key, __u64);
	__type(value, struct python_process);
} pythons SEC(".maps");

/* By a mapping's part_key. Here `runtime` counts from the start of the mapping. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PYTHON_FILES);
	__type(key, __u64);
	__type(value, struct python_process);
} python_files SEC(".maps");

/* For these the recorder is woken at once, to be ready by the script's first line. */
static __always_inline bool looks_like_python(const char *file_name)
{
	return *(const __u32 *)file_name == *(const __u32 *)"pyth" ||
	       *(const __u64 *)file_name == *(const __u64 *)"libpytho";
}

/* A child runs Python from its first instruction, so it cannot wait for the recorder to say so. */
static __always_inline void inherit_python(const struct thread *parent, const struct thread *child)
{
	const struct python_process *python = bpf_map_lookup_elem(&pythons, &parent->process);

	/* If the map is full the recorder fails too, and reports it. */
	if (python)
		(void)bpf_map_update_elem(&pythons, &child->process, python, BPF_ANY);
}

/* The recorder may be busy for a second with the symbols of this file's first process. */
static __always_inline void recognise_python(const struct thread *thread, __u64 part_key,
					     __u64 start)
{
	struct python_process *python = bpf_map_lookup_elem(&python_files, &part_key);

	if (!python || bpf_map_update_elem(&pythons, &thread->process, python, BPF_NOEXIST))
		return;
	python = bpf_map_lookup_elem(&pythons, &thread->process);
	if (python)
		python->runtime += start;
}

static __always_inline void forget_python(const struct thread *thread)
{
	/* For most processes there is nothing to delete. */
	(void)bpf_map_delete_elem(&pythons, &thread->process);
}

struct python_reader {
	struct task_struct *task;
	struct python_process *python; /* NULL if the process runs none */
	bool remote;
};

static __always_inline struct python_reader python_reader(struct task_struct *task,
							  const struct thread *thread, bool remote)
{
	return (struct python_reader){ task, bpf_map_lookup_elem(&pythons, &thread->process),
				       remote };
}

/*
 * Makes two bpf_loop() callbacks of a step. A program that may not sleep must not even contain a
 * remote read, so the compiler has to know which kind each is.
 */
#define DEFINE_CALLBACKS(step, tag)                                                                \
	static long own_##step(__u32 index, struct tag *state)                                     \
	{                                                                                          \
		return step(&(struct python_reader){ NULL, state->reader.python, false }, state,   \
			    index);                                                                \
	}                                                                                          \
	static long remote_##step(__u32 index, struct tag *state)                                  \
	{                                                                                          \
		return step(                                                                       \
			&(struct python_reader){ state->reader.task, state->reader.python, true }, \
			state, index);                                                             \
	}

/* What cannot be read comes out as zeros. */
static __always_inline long python_read(const struct python_reader *reader, void *into, __u64 size,
					__u64 address)
{
	return read_user(reader->task, reader->remote, into, size, address);
}

static __always_inline __u64 python_word(const struct python_reader *reader, __u64 address)
{
	__u64 word;

	(void)python_read(reader, &word, sizeof(word), address);
	return word;
}

static __always_inline __u64 first_interpreter(const struct python_reader *reader)
{
	const struct python_process *python = reader->python;

	return python_word(reader, python->runtime + python->layout.runtime_interpreters);
}

struct gil_search {
	struct python_reader reader;
	__u64 interpreter;
	__u64 futex;
	__u64 distance; /* from the last GIL seen up to the futex */
};

static __always_inline long try_gil(const struct python_reader *reader, struct gil_search *search,
				    __u32 step)
{
	const struct python_layout *layout = &reader->python->layout;
	const __u64 interpreter = search->interpreter;

	search->distance =
		search->futex - python_word(reader, interpreter + layout->interpreter_gil);
	search->interpreter = python_word(reader, interpreter + layout->interpreter_next);
	return search->distance < PYTHON_GIL_SIZE || !search->interpreter ? LOOP_STOP
									  : LOOP_CONTINUE;
}

DEFINE_CALLBACKS(try_gil, gil_search)

/* From 3.12 each interpreter may have a GIL of its own. */
static __always_inline bool is_gil(struct task_struct *task, const struct thread *thread,
				   bool remote, __u64 futex)
{
	const struct python_reader reader = python_reader(task, thread, remote);
	const struct python_process *python = reader.python;

	if (!python)
		return false;
	if (python->layout.runtime_gil)
		return futex - (python->runtime + python->layout.runtime_gil) < PYTHON_GIL_SIZE;

	struct gil_search search = { reader, first_interpreter(&reader), futex, futex };

	return bpf_loop(MAX_INTERPRETERS, remote ? remote_try_gil : own_try_gil, &search, 0) > 0 &&
	       search.distance < PYTHON_GIL_SIZE;
}

struct thread_search {
	struct python_reader reader;
	__u64 thread_pointer;
	__u64 next_interpreter;
	__u64 state;
	__u64 frame; /* the innermost; 0 until the search succeeds */
	__u64 cframe;
};

/*
 * A thread may own several states: one for each interpreter, and those that it prepares for new
 * threads. The one that counts has a frame.
 */
static __always_inline long try_thread_state(const struct python_reader *reader,
					     struct thread_search *search, __u32 step)
{
	const struct python_layout *layout = &reader->python->layout;
	const __u64 state = search->state;

	if (!state) {
		const __u64 interpreter = search->next_interpreter;

		if (!interpreter)
			return LOOP_STOP;
		search->state = python_word(reader, interpreter + layout->interpreter_threads);
		search->next_interpreter =
			python_word(reader, interpreter + layout->interpreter_next);
		return LOOP_CONTINUE;
	}
	if (search->thread_pointer - python_word(reader, state + layout->thread_id) <
	    MAX_CONTROL_BLOCK) {
		search->cframe = python_word(reader, state + layout->thread_cframe);
		search->frame = python_word(
			reader, layout->thread_frame ? state + layout->thread_frame
						     : search->cframe + layout->cframe_frame);
		if (search->frame)
			return LOOP_STOP;
	}
	/* The first state is the remembered one, which may have been freed and lead anywhere. */
	search->state = step ? python_word(reader, state + layout->thread_next) : 0;
	return LOOP_CONTINUE;
}

DEFINE_CALLBACKS(try_thread_state, thread_search)

#endif
