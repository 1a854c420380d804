/*
 * The kernel's types, cut down to the fields that gtrace reads. CO-RE finds their offsets when the
 * programs load, so one binary fits many kernels and the build needs no kernel BTF.
 */
#ifndef BPF_KERNEL_H
#define BPF_KERNEL_H

#include <linux/bpf.h>
#include <linux/magic.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define READ_ONCE(x)         (*(const volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, value) (*(volatile typeof(x) *)&(x) = (value))

/*
 * Where the verifier knows a pointer's type, a field is a plain load. Otherwise it takes a helper
 * call, at many times the cost. Either way a bad address reads as 0. `typed` is a constant.
 */
#define READ_FIELD(typed, pointer, field) \
	((typed) ? (pointer)->field : BPF_CORE_READ(pointer, field))

#define TASK_INTERRUPTIBLE 0x1
#define TASK_STOPPED       0x4
#define TASK_TRACED        0x8
#define TASK_PARKED        0x40
#define TASK_DEAD          0x80
#define TASK_KILLABLE      0x102
#define TASK_WAKING        0x200
#define TASK_NOLOAD        0x400
#define TASK_NEW           0x800
#define TASK_FROZEN        0x8000

#define PF_EXITING   0x4
#define PF_IO_WORKER 0x10
#define PF_MEMALLOC  0x800
#define PF_KTHREAD   0x200000

#define SIGHUP            1
#define SIGTERM           15
#define SIGNAL_GROUP_EXIT 0x4

#define ENOSYS                38
#define ETIMEDOUT             110
#define MAX_ERRNO             4095
#define ERESTARTSYS           512
#define ERESTART_RESTARTBLOCK 516

#define AF_UNIX  1
#define AF_INET  2
#define AF_INET6 10

/* What a bpf_loop() callback returns. */
#define LOOP_CONTINUE 0
#define LOOP_STOP     1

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

struct rq {
	__u64 clock;
	__u64 clock_pelt;
	unsigned long lost_idle_time;
};

struct sched_info {
	unsigned long pcount;
	unsigned long long run_delay;
	unsigned long long last_queued;
};

struct task_group {
	struct cfs_rq **cfs_rq;
};

struct cfs_rq {
	struct rq *rq;
	struct task_group *tg;
	int throttle_count;
	__u64 throttled_clock_pelt;
	__u64 throttled_clock_pelt_time;
	__u64 throttled_clock_self;
	__u64 throttled_clock_self_time;
};

struct sched_entity {
	__u64 sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct cpumask {
	unsigned long bits[1];
};

struct thread_info {
	unsigned long flags;
	__u32 status;        /* x86-64 */
	__u64 preempt_count; /* arm64 */
	__u32 cpu;           /* from Linux 5.16 */
};

struct pt_regs {
	unsigned long sp;
	unsigned long ip, ax, orig_ax, di, si, dx, r10, r8, r9; /* x86-64 */
	__u64 pc, orig_x0, regs[31];                            /* arm64 */
	__s32 syscallno;
};

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value;
	} uw; /* arm64 */
};

typedef struct {
	void *vdso;
} mm_context_t;

struct mm_struct {
	unsigned long start_code;
	unsigned long start_stack;
	unsigned long env_start;
	unsigned long env_end;
	mm_context_t context;
};

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	unsigned long vm_pgoff;
	struct file *vm_file;
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	__s64 i_size;
	__u32 i_generation;
	struct timespec64 i_mtime;   /* until Linux 6.6 */
	struct timespec64 __i_mtime; /* until 6.10 */
	__s64 i_mtime_sec;
	__u32 i_mtime_nsec;
	void *i_private;
};

struct qstr {
	__u32 hash; /* of the name and the parent */
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct fs_struct {
	struct path root;
};

struct in6_addr {
	__u8 bytes[16];
};

struct sock_common {
	__be32 skc_daddr;
	__be16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	struct in6_addr skc_v6_daddr;
};

struct socket {
	short type;
	struct sock *sk;
};

struct list_head {
	struct list_head *next;
};

struct napi_struct {
	unsigned long state;
};

struct softnet_data {
	struct list_head poll_list;
	struct napi_struct backlog;
};

struct sockaddr_un {
	unsigned short sun_family;
};

struct unix_address {
	int len;
	struct sockaddr_un name[0];
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

struct kernfs_node {
	void *priv;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct css_set {
	struct list_head cgrp_links;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	unsigned int flags;
	int on_cpu;       /* one byte in Linux 7.3 */
	unsigned int cpu; /* until Linux 5.15 */
	struct sched_entity se;
	struct sched_info sched_info;
	bool throttled;
	struct cpumask cpus_mask;
	int exit_code;
	unsigned int in_execve : 1;
	unsigned int in_iowait : 1;
	unsigned int in_memstall : 1;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	__u64 start_time;
	char comm[16];
	struct signal_struct *signal;
	struct mm_struct *mm;
	struct fs_struct *fs;
	struct files_struct *files;
	struct css_set *cgroups;
	struct thread_struct thread;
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
	return BPF_CORE_READ_BITFIELD(task, on_cpu);
}

static __always_inline __u32 task_cpu(const struct task_struct *task)
{
	if (bpf_core_field_exists(task->cpu))
		return task->cpu;
	return task->thread_info.cpu;
}

static __always_inline __u64 inode_modified(const struct inode *inode)
{
	const __u64 ns_per_s = 1000000000;

	if (bpf_core_field_exists(inode->i_mtime_sec))
		return BPF_CORE_READ(inode, i_mtime_sec) * ns_per_s +
		       BPF_CORE_READ(inode, i_mtime_nsec);
	if (bpf_core_field_exists(inode->__i_mtime))
		return BPF_CORE_READ(inode, __i_mtime.tv_sec) * ns_per_s +
		       BPF_CORE_READ(inode, __i_mtime.tv_nsec);
	return BPF_CORE_READ(inode, i_mtime.tv_sec) * ns_per_s +
	       BPF_CORE_READ(inode, i_mtime.tv_nsec);
}

#endif
