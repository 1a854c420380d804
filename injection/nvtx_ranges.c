#include "injection/nvtx_ranges.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>

#include "injection/channel.h"
#include "injection/process.h"

#define MAX_OPEN_DOMAINS 16
#define NO_RANGE         (-1)
#define LAST_BIT         63

/* At depth 0 it is free for any domain. */
struct stack {
	const struct text *domain;
	int depth;
	/* A bit for each open range whose push was not recorded. The last covers all deeper ones.
	 */
	uint64_t missing_pushes;
};

struct thread {
	_Atomic bool busy; /* set against signal handlers that use NVTX */
	bool exiting;
	unsigned int generation; /* of the channel that the next three belong to */
	uint32_t tid;
	int ring; /* negative if the thread writes to the common ring */
	struct ring_writer writer;
	unsigned int stack_count;
	struct stack stacks[MAX_OPEN_DOMAINS];
};

static _Thread_local struct thread this_thread;
static pthread_key_t exit_key;
static bool have_exit_key;

static void release_ring(struct thread *thread)
{
	const int ring = thread->ring;

	thread->ring = -1;
	atomic_signal_fence(memory_order_seq_cst);
	channel_release_ring(thread->generation, (unsigned int)ring);
}

static void on_thread_exit(void *value)
{
	struct thread *const thread = value;

	/* The job's own destructors may still pop ranges. Setting the key earns a second call. */
	if (!thread->exiting) {
		thread->exiting = true;
		if (pthread_setspecific(exit_key, thread) == 0)
			return;
	}
	if (thread->ring >= 0)
		release_ring(thread);
}

__attribute__((constructor)) static void create_exit_key(void)
{
	have_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
}

/* Runs at a thread's first event, and again at its first event in a forked child. */
static void attach(struct thread *thread, struct channel *channel)
{
	thread->generation = channel_generation(channel);
	thread->tid = (uint32_t)syscall(SYS_gettid);
	for (unsigned int i = 0; i < thread->stack_count; i++)
		thread->stacks[i].missing_pushes = UINT64_MAX;

	/* A ring that could not be given back at the thread's exit is not taken. */
	thread->ring = -1;
	if (have_exit_key && pthread_setspecific(exit_key, thread) == 0)
		thread->ring = channel_claim_ring(channel);
	if (thread->ring >= 0)
		ring_open(&thread->writer, channel_memory(channel), (unsigned int)thread->ring);
}

/* Returns the domain's stack if it has an open range, or else a free one, or else NULL. */
static struct stack *find_stack(struct thread *thread, const struct text *domain)
{
	struct stack *unused = NULL;

	for (unsigned int i = 0; i < thread->stack_count; i++) {
		struct stack *const stack = &thread->stacks[i];

		if (stack->domain == domain)
			return stack;
		if (stack->depth == 0)
			unused = stack;
	}
	if (!unused && thread->stack_count < MAX_OPEN_DOMAINS)
		unused = &thread->stacks[thread->stack_count++];
	if (unused)
		unused->domain = domain;
	return unused;
}

static uint64_t depth_bit(int depth)
{
	return 1ULL << (depth < LAST_BIT ? depth : LAST_BIT);
}

static bool send_event(struct thread *thread, struct channel *channel, enum protocol_type type,
		       const struct stack *stack, struct text name)
{
	const struct protocol_range range = {
		.time = process_now(),
		.tid = thread->tid,
		.depth = (unsigned int)stack->depth & INT_MAX,
		.push_missing =
			type == PROTOCOL_POP && stack->missing_pushes & depth_bit(stack->depth),
	};
	const struct text scope = stack->domain ? *stack->domain : (struct text){ 0 };
	const struct message message = { type, &range, sizeof(range), scope, name };

	if (thread->ring < 0)
		return channel_write_common(channel, &message);
	if (ring_write(&thread->writer, &message))
		return true;
	ring_count_drop(&thread->writer);
	return false;
}

static int push(struct thread *thread, struct channel *channel, struct stack *stack,
		struct text name)
{
	if (stack->depth == INT_MAX)
		return NO_RANGE;
	if (stack->depth <= LAST_BIT)
		stack->missing_pushes &= ~depth_bit(stack->depth);
	if (!channel || !send_event(thread, channel, PROTOCOL_PUSH, stack, name))
		stack->missing_pushes |= depth_bit(stack->depth);
	return stack->depth++;
}

static int pop(struct thread *thread, struct channel *channel, struct stack *stack)
{
	if (stack->depth == 0)
		return NO_RANGE;
	stack->depth--;
	if (channel)
		send_event(thread, channel, PROTOCOL_POP, stack, (struct text){ 0 });
	return stack->depth;
}

/* Pushes `name`, or pops if it is NULL. The depth is kept even while nobody records. */
static int change_stack(struct thread *thread, const struct text *domain, const struct text *name)
{
	struct channel *const channel = channel_get();
	struct stack *const stack = find_stack(thread, domain);

	if (!stack) {
		channel_count_drop();
		return NO_RANGE;
	}
	if (channel && thread->generation != channel_generation(channel))
		attach(thread, channel);
	return name ? push(thread, channel, stack, *name) : pop(thread, channel, stack);
}

static int on_event(const struct text *domain, const struct text *name)
{
	const int saved_errno = errno;
	struct thread *const thread = &this_thread;
	int depth = NO_RANGE;

	if (atomic_load_explicit(&thread->busy, memory_order_relaxed)) {
		channel_count_drop();
	} else {
		atomic_store_explicit(&thread->busy, true, memory_order_relaxed);
		atomic_signal_fence(memory_order_seq_cst);
		depth = change_stack(thread, domain, name);
		atomic_signal_fence(memory_order_seq_cst);
		atomic_store_explicit(&thread->busy, false, memory_order_relaxed);
	}
	errno = saved_errno;
	return depth;
}

int nvtx_ranges_push(const struct text *domain, struct text name)
{
	return on_event(domain, &name);
}

int nvtx_ranges_pop(const struct text *domain)
{
	return on_event(domain, NULL);
}
