/* Tasks that are not traced, but wake a traced thread or keep it from its CPU. */
#ifndef BPF_BYSTANDERS_H
#define BPF_BYSTANDERS_H

#include "bpf/threads.h"

#define BYSTANDER_CACHE_SIZE 128
/* One thread stands for every task outside the recorder's PID namespace. */
#define KEY_OUTSIDE  1
#define OUTSIDE_NAME "[outside]"

/* Who was lately introduced through this CPU's ring, and under which name. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, BYSTANDER_CACHE_SIZE);
	__type(key, __u32);
	__type(value, __u64);
} bystanders SEC(".maps");

/* The key of an untraced task, if not idle. A stranger's name and ids never leave the kernel. */
static __noinline __u64 bystander_key(const struct task_struct *task)
{
	/* A reaped task has lost its ids, and with them the proof that it is no stranger. */
	if (!BPF_CORE_READ(task, thread_pid))
		return 0;

	const bool visible = visible_id(task);
	const __u64 key = visible ? task_key(task) : KEY_OUTSIDE;
	const __u32 index = key % BYSTANDER_CACHE_SIZE;
	__u64 *cached = bpf_map_lookup_elem(&bystanders, &index);
	__u64 name[2] = { 0 };

	if (!cached || (visible && bpf_core_read(name, sizeof(name), &task->comm)))
		return 0;

	const __u64 signature = key ^ name[0] ^ name[1];

	if (*cached == signature)
		return key;

	const struct outgoing out = reserve(sizeof(struct lifecycle_event));

	if (!out.event)
		return 0;
	if (visible)
		describe(out.event, EVENT_THREAD, task, key);
	else
		*(struct lifecycle_event *)out.event = (struct lifecycle_event){
			.kind = EVENT_THREAD,
			.time = control.start,
			.thread = key,
			.process = key,
			.comm = OUTSIDE_NAME,
			.process_comm = OUTSIDE_NAME,
		};
	submit(out);
	*cached = signature;
	return key;
}

static __always_inline __u64 key_of(const struct task_struct *task, const struct thread *thread)
{
	if (thread)
		return thread->key;
	return task->pid ? bystander_key(task) : 0;
}

#endif
