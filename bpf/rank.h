/* A process's rank, from its launcher's variables. Only the number leaves the kernel. */
#ifndef BPF_RANK_H
#define BPF_RANK_H

#include "bpf/output.h"
#include "bpf/user_memory.h"

/* Room for the longest name, nine digits and a NUL. */
#define RANK_WINDOW    32
#define RANK_DIGITS    9
#define RANK_STEPS_MAX 16384
#define NO_RANK        (-1)

struct rank {
	__u32 number;
	bool looked_up;
	bool exists;
};

struct rank_window {
	char text[RANK_WINDOW];
};

struct rank_search {
	struct task_struct *task;
	__u64 cursor;
	__u64 end;
	bool mid_variable;
	__s64 best;
};

/* The value, if the window holds this variable and it is a number. */
static __always_inline __s64 rank_named(const char *text, const char *name, const __u32 length)
{
	__s64 rank = 0;

	for (__u32 i = 0; i < length; i++) {
		if (text[i] != name[i])
			return NO_RANK;
	}
	for (__u32 i = 0; i <= RANK_DIGITS; i++) {
		const __u8 digit = text[length + i] - '0';

		if (digit > 9)
			return i && !text[length + i] ? rank : NO_RANK;
		rank = 10 * rank + digit;
	}
	return NO_RANK;
}

#define RANK_NAMED(text, name) rank_named(text, name "=", sizeof(name))

/* The rank, under a precedence in the upper half; negative for any other variable. */
__noinline __s64 weighted_rank(const struct rank_window *window)
{
	if (!window)
		return NO_RANK;

	/* Slurm may start mpirun, and either may start torchrun: the innermost counts. */
	switch (window->text[0]) {
	case 'R':
		return RANK_NAMED(window->text, "RANK") | 4LL << 32;
	case 'O':
		return RANK_NAMED(window->text, "OMPI_COMM_WORLD_RANK") | 3LL << 32;
	case 'P':
		return window->text[3] == '_' ? RANK_NAMED(window->text, "PMI_RANK") | 2LL << 32
					      : RANK_NAMED(window->text, "PMIX_RANK") | 1LL << 32;
	default:
		return RANK_NAMED(window->text, "SLURM_PROCID");
	}
}

__noinline __u32 length_in_window(const struct rank_window *window)
{
	__u32 length = 0;

	while (window && length < RANK_WINDOW && window->text[length])
		length++;
	return length;
}

static __always_inline long search_step(struct rank_search *search, bool remote)
{
	struct rank_window window = { 0 };
	__u64 size = search->end - search->cursor;

	barrier_var(size);
	if (size > RANK_WINDOW)
		size = RANK_WINDOW;
	if (search->cursor >= search->end ||
	    read_user(search->task, remote, &window, size, search->cursor))
		return LOOP_STOP;

	const __s64 found = search->mid_variable ? NO_RANK : weighted_rank(&window);
	const __u32 length = length_in_window(&window);

	if (found > search->best)
		search->best = found;
	search->mid_variable = length == RANK_WINDOW;
	search->cursor += length + !search->mid_variable;
	return LOOP_CONTINUE;
}

static long search_own(__u32 step, struct rank_search *search)
{
	return search_step(search, false);
}

static long search_remote(__u32 step, struct rank_search *search)
{
	return search_step(search, true);
}

/* From the environment that the process was started with. Leaves `*rank` alone if there is none. */
static __always_inline void find_rank(struct task_struct *task, bool remote, struct rank *rank)
{
	struct rank_search search = {
		.task = task,
		.cursor = task->mm->env_start,
		.end = task->mm->env_end,
		.best = NO_RANK,
	};

	if (remote)
		(void)bpf_loop(RANK_STEPS_MAX, search_remote, &search, 0);
	else
		(void)bpf_loop(RANK_STEPS_MAX, search_own, &search, 0);

	const __s64 best = READ_ONCE(search.best);

	rank->looked_up = true;
	if (best < 0)
		return;
	rank->number = (__u32)best;
	rank->exists = true;
}

static __noinline void send_rank(const struct rank *rank, __u64 process, __u64 time)
{
	if (!rank->exists)
		return;

	const struct outgoing out = reserve_vital(sizeof(struct rank_event));
	struct rank_event *event = out.event;

	if (!event) {
		count_loss(LOSS_LIFECYCLE, 1);
		return;
	}
	*event = (struct rank_event){ EVENT_RANK, rank->number, time, process };
	submit(out);
}

#endif
