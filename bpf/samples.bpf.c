/* The two perf events: a timer on each CPU, and every major page fault. */
#include "bpf/mappings.h"
#include "bpf/missed_events.h"
#include "bpf/stacks.h"
#include "bpf/waits.h"

/* As in linux/bpf_perf_event.h, whose struct pt_regs would clash with the kernel's own. */
struct bpf_perf_event_data {
	__u64 regs[USER_REGISTERS];
	__u64 sample_period;
	__u64 addr;
};

/* A wait that ended longer ago than this belongs to something other than the fault. */
#define FAULT_TAIL_NS 5000000

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = find_thread(task);

	if (!thread || !control.recording)
		return 0;

	const struct stack_request request = {
		.context = context, .task = task, .thread = thread, .whole = true
	};

	(void)send_stack(&request, STACK_OF_SAMPLE);
	return 0;
}

static __always_inline __u64 time_blocked(const struct task_struct *task,
					  const struct thread *thread, __u64 now)
{
	if (!thread->left_blocked || !has_missed_arrival(task, thread))
		return now - thread->arrived < FAULT_TAIL_NS ? thread->blocked_lately : 0;

	/* Running time is booked only at ticks and switches, so the fault's tail stays in. */
	const __u64 ran = task->se.sum_exec_runtime - thread->runtime;
	const __u64 away = now - thread->left;

	return ran < FAULT_TAIL_NS && ran < away ? thread->blocked_lately + away - ran : 0;
}

/* It fires as the fault ends. A hook at the start would tax every minor fault too. */
SEC("perf_event")
int on_major_fault(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = find_thread(task);
	struct mapping mapping = { 0 };

	if (!thread || !control.recording)
		return 0;

	const __u64 file = find_mapping(task, context->addr, &mapping)
				   ? file_key(task, mapping.file, false)
				   : 0;
	const struct outgoing out = reserve(sizeof(struct fault_event));
	struct fault_event *event = out.event;

	if (event) {
		const __u64 now = bpf_ktime_get_ns();

		*event = (struct fault_event){
			.kind = EVENT_MAJOR_FAULT,
			.time = now,
			.thread = thread->key,
			.waited = time_blocked(task, thread, now),
			.file = file,
		};
		submit(out);
	} else {
		count_loss(LOSS_FAULTS, 1);
	}
	forget_blocking(thread);
	return 0;
}
