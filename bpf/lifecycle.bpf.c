/* Fork, exec, rename and exit. They are followed through a delay, to miss no descendant. */
#include "bpf/mappings.h"
#include "bpf/python_process.h"

/* The caller submits the event, if there is one. */
static __always_inline struct outgoing
begin_change(enum event_kind kind, const struct task_struct *task, struct thread *thread)
{
	if (!thread || !control.recording)
		return (struct outgoing){ 0 };
	introduce(task, thread);

	const struct outgoing out = reserve_vital(sizeof(struct lifecycle_event));

	if (out.event)
		describe(out.event, kind, task, thread->key);
	else
		count_loss(LOSS_LIFECYCLE, 1);
	return out;
}

/* Unlike sched_process_fork, this also sees io_uring's workers. */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_fork, struct task_struct *child)
{
	struct task_struct *current = bpf_get_current_task_btf();
	const struct thread *parent = find_thread(current);

	if (settings.all_tasks || settings.cgroup_fd ? !is_selected(child) : !parent)
		return 0;

	struct thread *thread = adopt(child, EVENT_ORIGIN_FORKED);

	if (!thread)
		return 0;

	const __u64 pointer = ((const struct pt_regs *)bpf_task_pt_regs(child))->sp;
	const __u64 popped = 16; /* glibc's clone() passes the function and its argument there */

	/* A child either starts on a stack of its own, or carries on where its parent is. */
	if (pointer != ((const struct pt_regs *)bpf_task_pt_regs(current))->sp)
		thread->stack_top = pointer + popped;
	else if (parent)
		thread->stack_top = parent->stack_top;
	if (parent)
		thread->rank = parent->rank;
	/* The parent is older than the recording, or not traced. */
	if (settings.details && !thread->rank.looked_up && thread->key == thread->process)
		find_rank(current, false, &thread->rank);
	if (!control.recording)
		return 0;
	thread->creator = parent ? parent->key : 0;
	introduce(child, thread);
	if (parent && parent->process != thread->process) {
		inherit_python(parent, thread);
		notify(NOTICE_FORK, thread, parent->process);
	}
	return 0;
}

/* The other threads of a process that moves as a whole are left to the next sweep. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_cgroup_move, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
	struct thread *thread = adopt_if_selected(task);

	if (thread && control.recording)
		introduce(task, thread);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	struct thread *thread = find_thread(task);

	/* The job is taken up here, so that none of the launcher's work is charged to it. */
	if (!thread && control.job_pid && visible_id(task) == control.job_pid &&
	    is_selected(task)) {
		thread = adopt(task, EVENT_ORIGIN_LAUNCHED);
		if (thread && thread->origin == EVENT_ORIGIN_LAUNCHED && traces(SOURCE_SYSCALLS)) {
			thread->call_number = NR_EXECVE;
			thread->call_class = CLASS_EXEC;
			thread->call_start = thread->since;
			thread->call_phase = CALL_INSIDE;
		}
	}

	const struct outgoing out = begin_change(EVENT_EXEC, task, thread);

	if (out.event)
		submit(out);
	if (!thread)
		return 0;
	thread->stack_top = 0;
	if (settings.details)
		find_rank(task, false, &thread->rank);
	if (settings.details && control.recording) {
		send_rank(&thread->rank, thread->process, bpf_ktime_get_ns());
		forget_python(thread);
		notify(NOTICE_EXEC, thread, 0);
		note_exec_mappings(task, thread);
	}
	return 0;
}

SEC("tp_btf/task_rename")
int BPF_PROG(on_rename, struct task_struct *task, const char *comm)
{
	/* The exec event has the new name. */
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return 0;

	const struct outgoing out = begin_change(EVENT_RENAME, task, find_thread(task));
	struct lifecycle_event *event = out.event;

	if (!event)
		return 0;
	if (bpf_probe_read_kernel_str(event->comm, sizeof(event->comm), comm) < 0)
		event->comm[0] = '\0';
	submit(out);
	return 0;
}

static __always_inline __u8 process_exit_status(const struct task_struct *task)
{
	const struct signal_struct *signal = task->signal;
	const int code = signal->flags & SIGNAL_GROUP_EXIT ? signal->group_exit_code
							   : task->group_leader->exit_code;

	return code & 0x7f ? 128 + (code & 0x7f) : code >> 8;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	struct thread *thread = find_thread(task);

	if (!thread)
		return 0;

	const bool ends_process = task->signal->live.counter == 0;

	if (ends_process && control.recording) {
		forget_python(thread);
		notify(NOTICE_EXIT, thread, 0);
	}
	if (ends_process && !settings.all_tasks) {
		const __u32 pid = visible_pid(task);

		/* Its pid may be reused. For most processes there is nothing to delete. */
		(void)bpf_map_delete_elem(&targets, &pid);
	}

	const struct outgoing out = begin_change(EVENT_EXIT, task, thread);
	struct lifecycle_event *event = out.event;

	if (!event)
		return 0;
	if (traces(SOURCE_SCHED))
		event->coverage = thread->knowledge == STATE_LOST ? EVENT_COVERAGE_AFTER_GAP
								  : EVENT_COVERAGE_FULL;
	event->ends_process = ends_process;
	event->exit_status = process_exit_status(task);
	submit(out);
	return 0;
}

/* Tells the recorder whether a signal that it got has reached the job too. */
SEC("tp_btf/signal_generate")
int BPF_PROG(on_signal, int signal, void *info, struct task_struct *task)
{
	if ((signal != SIGTERM && signal != SIGHUP) || visible_pid(task) != control.job_pid)
		return 0;
	if (signal == SIGTERM)
		control.job_got_term = bpf_ktime_get_ns();
	else
		control.job_got_hup = bpf_ktime_get_ns();
	return 0;
}
