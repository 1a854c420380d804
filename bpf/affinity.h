/* The CPUs that a thread may run on. No tracepoint reports a change, so the mask is compared. */
#ifndef BPF_AFFINITY_H
#define BPF_AFFINITY_H

#include "bpf/output.h"

/* A failed read gives 0. */
static __always_inline __u64 allowed_cpus(const struct task_struct *task, __u32 word)
{
	const __u64 *mask = __builtin_preserve_access_index((const void *)&task->cpus_mask);
	__u64 bits = 0;

	(void)bpf_probe_read_kernel(&bits, sizeof(bits), mask + word);
	return bits & settings.online_cpus[word];
}

/*
 * Sends the mask unless its hash is `*known`. A `time` of 0 is now. If the ring is full, the next
 * check tries again.
 */
static __noinline void check_affinity(const struct task_struct *task, __u64 key, __u64 *known,
				      __u64 time)
{
	const __u32 words = settings.cpu_mask_words;
	__u64 hash = 0;

	for (__u32 i = 0; i < words; i++)
		hash = mix(hash ^ allowed_cpus(task, i));
	hash |= 1; /* 0 is that of a thread whose mask was never sent */
	if (hash == *known)
		return;

	const struct outgoing out = reserve(sizeof(struct affinity_event) + words * sizeof(__u64));
	struct affinity_event *event = out.event;

	if (!event)
		return;
	event->kind = EVENT_AFFINITY;
	event->words = words;
	event->time = time ?: bpf_ktime_get_ns();
	event->thread = key;
	for (__u32 i = 0; i < words; i++)
		event->mask[i] = allowed_cpus(task, i);
	submit(out);
	*known = hash;
}

#endif
