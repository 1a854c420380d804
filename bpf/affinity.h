/* The CPUs that a thread may run on. No tracepoint reports a change, so the mask is compared. */
#ifndef BPF_AFFINITY_H
#define BPF_AFFINITY_H

#include "bpf/output.h"

static __always_inline __u64 allowed_cpus(const struct task_struct *task, __u32 word)
{
	const __u64 *mask = __builtin_preserve_access_index((const void *)&task->cpus_mask);

	/* Or the relocation moves into the load, whose size is not that of the field. */
	barrier_var(mask);
	return mask[word] & settings.online_cpus[word];
}

static __noinline bool send_affinity(const struct task_struct *task, __u64 key, __u64 time)
{
	const __u32 words = settings.cpu_mask_words;
	const struct outgoing out = reserve(sizeof(struct affinity_event) + words * sizeof(__u64));
	struct affinity_event *event = out.event;

	if (!event)
		return false;
	event->kind = EVENT_AFFINITY;
	event->words = words;
	event->time = time ?: bpf_ktime_get_ns();
	event->thread = key;
	for (__u32 i = 0; i < words; i++)
		event->mask[i] = allowed_cpus(task, i);
	submit(out);
	return true;
}

/*
 * Sends the mask unless its hash is `*known`. A `time` of 0 is now. If the ring is full, the next
 * check tries again.
 */
static __always_inline void check_affinity(const struct task_struct *task, __u64 key, __u64 *known,
					   __u64 time)
{
	__u64 hash = 0;

	for (__u32 i = 0; i < settings.cpu_mask_words; i++)
		hash = mix(hash ^ allowed_cpus(task, i));
	hash |= 1; /* 0 is that of a thread whose mask was never sent */
	if (hash != *known && send_affinity(task, key, time))
		*known = hash;
}

#endif
