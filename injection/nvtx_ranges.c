#include "injection/nvtx_ranges.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>

#include "injection/channel.h"
#include "injection/nvtx_kept.h"
#include "injection/process.h"

#define MAX_OPEN_DOMAINS 16
#define NO_RANGE         (-1)
#define LAST_BIT         63
#define IDS_IN_BLOCK     1024

/* At depth 0 it is free for any domain. */
struct stack {
	const struct text *domain;
	int depth;
	/* A bit for each open range whose push went unrecorded. The last covers the rest. */
	uint64_t missing_pushes;
};

struct thread {
	_Atomic bool busy; /* set against signal handlers that use NVTX */
	bool exiting;
	_Atomic uint64_t last_range_id;
	unsigned int generation; /* of the channel that the next three belong to */
	uint32_t tid;
	int ring; /* negative if the thread writes to the common ring */
	struct ring_writer writer;
	unsigned int stack_count;
	struct stack stacks[MAX_OPEN_DOMAINS];
	struct nvtx_kept kept;
};

struct event {
	enum protocol_type type;
	const struct text *domain;
	struct text name;
	uint64_t range;     /* of a start or an end */
	uint32_t named_tid; /* of a thread's name */
};

static _Atomic uint64_t range_ids_given_out;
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

/* Runs at a thread's first event, in each recording and in each forked child. */
__attribute__((noinline)) static void attach(struct thread *thread, struct channel *channel)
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

static struct text scope_of(const struct text *domain)
{
	return domain ? *domain : (struct text){ 0 };
}

static bool send_message(struct thread *thread, struct channel *channel,
			 const struct message *message)
{
	if (thread->ring < 0) {
		/* As only a copy's address leaves, the usual way keeps the message in registers. */
		const struct message copy = *message;

		return channel_write_common(channel, &copy);
	}
	if (ring_write(&thread->writer, message))
		return true;
	ring_count_drop(&thread->writer);
	return false;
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
	const struct message message = { type, &range, sizeof(range), scope_of(stack->domain),
					 name };

	return send_message(thread, channel, &message);
}

static int push(struct thread *thread, struct channel *channel, struct stack *stack,
		struct text name)
{
	if (stack->depth == INT_MAX)
		return NO_RANGE;
	if (channel_dormant_since())
		nvtx_kept_push(&thread->kept, stack->domain, stack->depth, name);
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
	if (thread->kept.count)
		nvtx_kept_pop(&thread->kept, stack->domain, stack->depth);
	if (channel)
		send_event(thread, channel, PROTOCOL_POP, stack, (struct text){ 0 });
	return stack->depth;
}

static void send_point(struct thread *thread, struct channel *channel, const struct event *event)
{
	const struct protocol_point point = {
		.time = process_now(),
		.tid = event->type == PROTOCOL_THREAD_NAME ? event->named_tid : thread->tid,
		.range = event->range,
	};
	const struct message message = { event->type, &point, sizeof(point),
					 scope_of(event->domain), event->name };

	send_message(thread, channel, &message);
}

static void send_kept_range(struct thread *thread, struct channel *channel,
			    const struct nvtx_kept_range *kept)
{
	struct stack *const stack = find_stack(thread, kept->domain);
	const struct protocol_range range = { .time = kept->time,
					      .tid = thread->tid,
					      .depth = (unsigned int)kept->depth & INT_MAX };
	const struct message message = { PROTOCOL_PUSH, &range, sizeof(range),
					 scope_of(kept->domain), nvtx_kept_text(&kept->name) };

	if (stack && kept->depth < LAST_BIT && send_message(thread, channel, &message))
		stack->missing_pushes &= ~depth_bit(kept->depth);
}

__attribute__((noinline)) static void send_kept(struct thread *thread, struct channel *channel)
{
	const struct nvtx_kept *const kept = &thread->kept;
	const struct event naming = { PROTOCOL_THREAD_NAME,
				      .name = nvtx_kept_text(&kept->thread_name),
				      .named_tid = thread->tid };

	if (naming.name.length)
		send_point(thread, channel, &naming);
	/* Older ones belong to the parent of a forked child. */
	for (unsigned int i = 0; i < kept->count; i++)
		if (kept->ranges[i].time >= channel_dormant_since())
			send_kept_range(thread, channel, &kept->ranges[i]);
}

/* The depth is kept even while nobody records. */
static int handle(struct thread *thread, const struct event *event)
{
	struct channel *const channel = channel_get();
	struct stack *stack;

	if (channel && thread->generation != channel_generation(channel)) {
		attach(thread, channel);
		send_kept(thread, channel);
	}
	if (event->type == PROTOCOL_THREAD_NAME && channel_dormant_since() &&
	    event->named_tid == (uint32_t)syscall(SYS_gettid))
		nvtx_kept_name_thread(&thread->kept, event->name);
	if (event->type != PROTOCOL_PUSH && event->type != PROTOCOL_POP) {
		if (channel)
			send_point(thread, channel, event);
		return NO_RANGE;
	}
	stack = find_stack(thread, event->domain);
	if (!stack) {
		channel_count_drop();
		return NO_RANGE;
	}
	return event->type == PROTOCOL_PUSH ? push(thread, channel, stack, event->name)
					    : pop(thread, channel, stack);
}

/* Each look-up is a call into the loader, which the compiler would repeat for every field. */
__attribute__((noinline)) static struct thread *find_this_thread(void)
{
	return &this_thread;
}

static int on_event(const struct event *event)
{
	const int saved_errno = errno;
	struct thread *const thread = find_this_thread();
	int depth = NO_RANGE;

	if (atomic_load_explicit(&thread->busy, memory_order_relaxed)) {
		channel_count_drop();
	} else {
		atomic_store_explicit(&thread->busy, true, memory_order_relaxed);
		atomic_signal_fence(memory_order_seq_cst);
		depth = handle(thread, event);
		atomic_signal_fence(memory_order_seq_cst);
		atomic_store_explicit(&thread->busy, false, memory_order_relaxed);
	}
	errno = saved_errno;
	return depth;
}

/* These two come by the million, so each gets a copy of the code with its own branches only. */
__attribute__((flatten)) int nvtx_ranges_push(const struct text *domain, struct text name)
{
	return on_event(&(struct event){ PROTOCOL_PUSH, domain, .name = name });
}

__attribute__((flatten)) int nvtx_ranges_pop(const struct text *domain)
{
	return on_event(&(struct event){ PROTOCOL_POP, .domain = domain });
}

/*
 * A thread takes a block of ids at a time, so that threads seldom write to one cache line. Only a
 * signal handler can make it go round again.
 */
static uint64_t take_range_id(struct thread *thread)
{
	uint64_t last = atomic_load(&thread->last_range_id);
	uint64_t next;

	do {
		next = 1 + (last % IDS_IN_BLOCK
				    ? last
				    : atomic_fetch_add(&range_ids_given_out, IDS_IN_BLOCK));
	} while (!atomic_compare_exchange_weak(&thread->last_range_id, &last, next));
	return next;
}

uint64_t nvtx_ranges_start(const struct text *domain, struct text name)
{
	const uint64_t range = take_range_id(find_this_thread());

	on_event(&(struct event){ PROTOCOL_START, domain, name, .range = range });
	return range;
}

void nvtx_ranges_end(uint64_t range)
{
	on_event(&(struct event){ PROTOCOL_END, .range = range });
}

void nvtx_ranges_mark(const struct text *domain, struct text name)
{
	on_event(&(struct event){ PROTOCOL_MARK, domain, .name = name });
}

void nvtx_ranges_name_thread(uint32_t tid, struct text name)
{
	on_event(&(struct event){ PROTOCOL_THREAD_NAME, .name = name, .named_tid = tid });
}
