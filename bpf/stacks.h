/* Copying a thread's registers and stacks into a ring, for the recorder to unwind. */
#ifndef BPF_STACKS_H
#define BPF_STACKS_H

#include "bpf/arch.h"
#include "bpf/python.h"
#include "bpf/threads.h"
#include "bpf/user_memory.h"

/* A wait this long is worth a whole stack. */
#define LONG_WAIT_NS 80000

#define PAGE 4096
/* Enough to get out of the C library. */
#define SHORT_STACK 1024
/* For a stack whose top is not known, such as a coroutine's. */
#define BLIND_STACK 16384
#define WHOLE_STACK 65536
/* A top that lies further above the stack pointer belongs to another stack. */
#define PLAUSIBLE_DEPTH (64 << 20)
/* So many of the smallest rings hold as much as one of the largest. */
#define RINGS_TRIED 16

struct stack_request {
	void *context; /* the program's */
	struct task_struct *task;
	struct thread *thread;
	__u64 start;
	__u64 duration;
	__u64 futex;
	__u32 correlation; /* makes a call's stack that of a CUDA call */
	bool in_syscall;
	bool whole;
	bool kernel_only;
};

static __always_inline __u64 stack_depth(const struct task_struct *task,
					 const struct thread *thread, __u64 pointer)
{
	if (thread->stack_top - pointer < PLAUSIBLE_DEPTH)
		return thread->stack_top - pointer;
	if (task->mm->start_stack - pointer < PLAUSIBLE_DEPTH)
		return task->mm->start_stack - pointer;
	/* The C library keeps a thread's control block right above its stack. */
	if (thread_pointer(task) - pointer < PLAUSIBLE_DEPTH)
		return thread_pointer(task) - pointer;
	return BLIND_STACK;
}

/*
 * One absent page fails a whole read, and a large buffer that was never touched has such pages. So
 * the second try goes page by page and leaves zeros there. `bytes` has a page of room to spare.
 */
static __always_inline __u32 copy_stack(struct task_struct *task, bool remote, __u8 *bytes,
					__u64 capacity, __u64 pointer, __u64 size)
{
	barrier_var(size);
	if (size > capacity)
		size = capacity;
	if (!read_user(task, remote, bytes, size, pointer))
		return size;

	__u64 first = PAGE - pointer % PAGE;

	barrier_var(first);
	if (first > capacity || read_user(task, remote, bytes, first, pointer))
		return 0;

	__u32 copied = first;

	for (__u64 page = 0; page < capacity / PAGE && first + page * PAGE < size; page++) {
		const __u64 offset = first + page * PAGE;

		if (!read_user(task, remote, bytes + offset, PAGE, pointer + offset))
			copied = offset + PAGE;
	}
	return copied < capacity ? copied : capacity;
}

static __always_inline long copy_kernel_stack(const struct stack_request *request,
					      enum stack_purpose purpose, __u64 *frames)
{
	const __u32 size = KERNEL_FRAMES * sizeof(*frames);

	if (!request->whole || request->correlation)
		return 0;
	if (purpose == STACK_OF_OPEN_CALL)
		return bpf_get_task_stack(request->task, frames, size, 0);
	if (purpose != STACK_OF_CALL)
		return bpf_get_stack(request->context, frames, size, 0);
	if (!request->thread->longest_wait ||
	    bpf_probe_read_kernel(frames, size, request->thread->wait_frames))
		return 0;
	return request->thread->wait_frames_size;
}

/* The frames go into the spare page, which the copy of the stack no longer needs. */
static __always_inline void add_python(const struct stack_request *request,
				       enum stack_purpose purpose, struct stack_event *event,
				       __u64 capacity)
{
	_Static_assert(sizeof(struct python_stack) <= PAGE, "Python frames must fit");

	struct task_struct *task = request->task;
	struct python_stack *stack = (void *)event->stack + capacity;
	const bool remote = purpose == STACK_OF_OPEN_CALL;

	event->on_gil = false;
	event->python_offset = 0;
	if (request->futex)
		event->on_gil = remote ? is_gil(task, request->thread, true, request->futex)
				       : is_own_gil(request->futex);
	if (capacity != SHORT_STACK &&
	    (remote ? walk_python(task, request->thread, true, stack) : walk_own_python(stack)))
		event->python_offset = capacity;
}

static __always_inline bool is_crowded(__u64 used)
{
	return used > 2 * settings.stack_wake_mark;
}

/*
 * The CPU whose ring to use. While the unwinder reads a large library, one busy thread would
 * overflow its own CPU's share of the budget, with the others' shares empty. Global, so that it is
 * verified only once in a program.
 */
__noinline __u32 find_roomy_ring(__u32 own)
{
	__u32 cpu = own;

	for (int tried = 0; tried < RINGS_TRIED; tried++) {
		const __u32 key = cpu;
		void *ring = bpf_map_lookup_elem(&stack_rings, &key);

		if (ring && !is_crowded(bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA)))
			return cpu;
		cpu = ring ? cpu + 1 : 0;
		if (cpu == own)
			break;
	}
	return own;
}

/* Under overload short stacks go first, which leaves room for samples and long waits. */
static __always_inline struct outgoing reserve_stack(void *ring, __u64 size, bool whole)
{
	const __u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);

	if (!whole && is_crowded(used))
		return (struct outgoing){ 0 };
	return reserve_after(ring, used, size, settings.stack_wake_mark);
}

/* `purpose` is a constant, so that each program has only its own helpers. */
static __always_inline bool send_stack(const struct stack_request *request,
				       enum stack_purpose purpose)
{
	struct task_struct *task = request->task;
	const __u32 cpu = bpf_get_smp_processor_id();
	const __u32 ring_cpu = find_roomy_ring(cpu);
	void *ring = bpf_map_lookup_elem(&stack_rings, &ring_cpu);
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	const bool has_user = !request->kernel_only && task->mm && !(task->flags & PF_IO_WORKER);
	const __u64 pointer = regs->sp;
	const __u64 depth = has_user ? stack_depth(task, request->thread, pointer) : 0;
	const __u64 header = sizeof(struct stack_event);
	/* Snapshots are rare, and each size would have the verifier go through theirs again. */
	const bool has_sizes = purpose != STACK_OF_OPEN_CALL;
	struct outgoing out = { 0 };
	__u64 capacity = SHORT_STACK;

	if (!ring)
		return false;
	/* The verifier wants a constant size, so there are a few to choose from. */
	if (!request->whole) {
		out = reserve_stack(ring, header + SHORT_STACK, false);
	} else if (depth <= PAGE && has_sizes) {
		capacity = PAGE;
		out = reserve_stack(ring, header + PAGE + PAGE, true);
	} else if (depth <= BLIND_STACK && has_sizes) {
		capacity = BLIND_STACK;
		out = reserve_stack(ring, header + BLIND_STACK + PAGE, true);
	} else {
		capacity = WHOLE_STACK;
		out = reserve_stack(ring, header + WHOLE_STACK + PAGE, true);
	}

	struct stack_event *event = out.event;

	if (!event) {
		count_loss(LOSS_STACKS, 1);
		return false;
	}

	const long kernel_size = copy_kernel_stack(request, purpose, event->kernel_frames);

	event->purpose = request->correlation ? STACK_OF_CUDA_CALL : purpose;
	event->in_syscall = request->in_syscall;
	event->kernel_frame_count = kernel_size > 0 ? (__u64)kernel_size / sizeof(__u64) : 0;
	event->cpu = cpu;
	event->pid = request->thread->pid;
	event->start = request->start;
	event->duration = request->duration;
	event->thread = request->thread->key;
	event->process = request->thread->process;
	event->correlation = request->correlation;
	event->has_user = has_user && !bpf_probe_read_kernel(event->registers,
							     USER_REGISTERS * sizeof(__u64), regs);
	event->stack_size = copy_stack(task, purpose == STACK_OF_OPEN_CALL, event->stack, capacity,
				       pointer, depth);
	add_python(request, purpose, event, capacity);
	/* The recorder takes the notices up to this time first, and a Python walk may send some. */
	event->time =
		capacity == SHORT_STACK ? request->start + request->duration : bpf_ktime_get_ns();
	submit(out);
	return true;
}

#endif
