#include "correlate/wait_kind.h"

#include <fnmatch.h>
#include <string.h>

#include "correlate/macros.h"

/* How far from a bare futex call the name of a lock's own code may be. */
#define LOCK_CODE_FRAMES 3

static bool matches(const char *pattern, const char *text)
{
	return text && fnmatch(pattern, text, FNM_CASEFOLD) == 0;
}

static const char *kind_of_function(const char *function)
{
	static const struct {
		const char *pattern;
		const char *kind;
	} rules[] = {
		{ "GIL", "gil" },
		{ "pthread_mutex_*", "mutex" },
		{ "mtx_*", "mutex" },
		{ "pthread_rwlock_*", "rwlock" },
		{ "pthread_cond_*", "condition" },
		{ "cnd_*", "condition" },
		{ "sem_*", "semaphore" },
		{ "pthread_barrier_*", "barrier" },
		{ "pthread_*join*", "join" },
		{ "thrd_join", "join" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (matches(rules[i].pattern, function))
			return rules[i].kind;
	}
	/* Such as malloc() or fwrite(), which have locks of their own. */
	return "libc";
}

/* Python builds every wait from a lock, and that from a semaphore: only the caller tells. */
static const char *kind_of_python_wait(const struct place *caller)
{
	static const struct {
		const char *file;
		const char *function;
		const char *kind;
	} rules[] = {
		{ "*/threading.py", "*wait", "condition" },
		{ "*/threading.py", "*join", "join" },
		{ "*/threading.py", "*_wait_for_tstate_lock", "join" },
		{ "*/threading.py", "_shutdown", "join" },
		{ "*/concurrent/futures/thread.py", "_worker", "condition" },
		{ "*/multiprocessing/synchronize.py", "*wait", "condition" },
		{ "*/multiprocessing/queues.py", "*get", "condition" },
		{ "*/multiprocessing/queues.py", "*put", "condition" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (matches(rules[i].file, caller->file) &&
		    matches(rules[i].function, caller->name))
			return rules[i].kind;
	}
	return "python-lock";
}

static const char *kind_of_semaphore(const struct callstack *stack)
{
	for (size_t depth = 0; depth < stack->depth; depth++) {
		const struct place *const frame = stack->frames[depth];

		/* SimpleQueue is written in C. */
		if (matches("_queue.*", place_file_name(frame->module)))
			return "condition";
		if (frame->kind == PLACE_PYTHON && !place_is_collector(frame) &&
		    !matches("*__enter__", frame->name))
			return kind_of_python_wait(frame);
	}
	return "semaphore";
}

/* Rust, Go, OpenMP and others make the call themselves. */
static const char *kind_of_bare_futex(const struct callstack *stack)
{
	const size_t caller = callstack_caller(stack, "syscall");

	for (size_t depth = caller; depth < MIN(caller + LOCK_CODE_FRAMES, stack->depth); depth++) {
		const char *const name = stack->frames[depth]->name;

		if (matches("*condvar*", name))
			return "condition";
		if (matches("*rwlock*", name))
			return "rwlock";
		if (matches("*mutex*", name))
			return "mutex";
	}
	return "futex";
}

const char *wait_kind_of(const char *function, const struct callstack *stack)
{
	if (!function || strcmp(function, "syscall") == 0)
		return kind_of_bare_futex(stack);

	const char *const kind = kind_of_function(function);

	return strcmp(kind, "semaphore") == 0 ? kind_of_semaphore(stack) : kind;
}
