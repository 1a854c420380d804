/*
 * The kernel's types, cut down to the fields that gtrace reads. CO-RE finds their offsets when the
 * programs load, so one binary fits many kernels and the build needs no kernel BTF.
 */
#ifndef BPF_KERNEL_H
#define BPF_KERNEL_H

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define READ_ONCE(x)         (*(const volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, value) (*(volatile typeof(x) *)&(x) = (value))

#define TASK_INTERRUPTIBLE 0x1
#define TASK_STOPPED       0x4
#define TASK_TRACED        0x8
#define TASK_PARKED        0x40
#define TASK_DEAD          0x80
#define TASK_WAKING        0x200
#define TASK_NOLOAD        0x400
#define TASK_NEW           0x800
#define TASK_FROZEN        0x8000

#define PF_EXITING   0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD   0x200000

#define SIGHUP            1
#define SIGTERM           15
#define SIGNAL_GROUP_EXIT 0x4

#define MAX_ERRNO             4095
#define ERESTARTSYS           512
#define ERESTART_RESTARTBLOCK 516

#define SOFTIRQ_SERVING 0x100
#define PID_BITS        22

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	unsigned int flags;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
};

struct thread_info {
	unsigned long flags;
	__u32 status;        /* x86-64 */
	__u64 preempt_count; /* arm64 */
	__u32 cpu;           /* from Linux 5.16 */
};

struct pt_regs {
	unsigned long orig_ax; /* x86-64 */
	__s32 syscallno;       /* arm64 */
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	unsigned int flags;
	int on_cpu;       /* one byte in Linux 7.3 */
	unsigned int cpu; /* until Linux 5.15 */
	struct sched_entity se;
	int exit_code;
	unsigned int in_execve : 1;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	__u64 start_time;
	char comm[16];
	struct signal_struct *signal;
	struct bpf_local_storage *bpf_storage;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

static __always_inline bool task_is_on_cpu(const struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline __u32 task_cpu(const struct task_struct *task)
{
	if (bpf_core_field_exists(task->cpu))
		return task->cpu;
	return task->thread_info.cpu;
}

#endif
