/* The way out to the recorder: a ring for each CPU, and counts of what did not fit. */
#ifndef BPF_OUTPUT_H
#define BPF_OUTPUT_H

#include "bpf/events.h"
#include "bpf/kernel.h"

#define NOTICE_RING_SIZE (1 << 22)

/* The only variables, so that the recorder finds each at the start of its section. */
const volatile struct capture_settings settings = { 0 };
volatile struct capture_control control;

static __always_inline bool traces(enum event_source source)
{
	return settings.sources & source;
}

struct ring {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16); /* the recorder chooses the real size */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1); /* becomes the number of possible CPUs */
	__type(key, __u32);
	__array(values, struct ring);
} cpu_rings SEC(".maps"), stack_rings SEC(".maps");

/* Kept free of the flood, for what must survive one: who a thread is, and its syscall counts. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 22);
} reserve_ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, NOTICE_RING_SIZE);
} notice_ring SEC(".maps");

/* Hashes of what the recorder has been told. A collision only makes it hear a thing again. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SEEN_SIZE);
	__type(key, __u32);
	__type(value, __u64);
} seen SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, LOSS_COUNTERS);
	__type(key, __u32);
	__type(value, __u64);
} losses SEC(".maps");

static __always_inline void count_loss(enum loss_counter counter, __u64 count)
{
	const __u32 key = counter;
	__u64 *lost = bpf_map_lookup_elem(&losses, &key);

	if (lost)
		__sync_fetch_and_add(lost, count);
}

/* An event being written. Read the clock after reserving: then no drain can overtake its time. */
struct outgoing {
	void *event;
	__u64 wakeup;
};

/* `used` is how full the ring is. */
static __always_inline struct outgoing reserve_after(void *ring, __u64 used, __u64 size,
						     __u64 wake_mark)
{
	/* Waking the recorder for each event would cost more than all the rest of the tracing. */
	const bool at_mark = wake_mark - used <= size + BPF_RINGBUF_HDR_SZ;
	void *event = bpf_ringbuf_reserve(ring, size, 0);

	/* Where calls of different sizes are merged, Linux 7.3's verifier has to start over. */
	barrier_var(event);
	return (struct outgoing){
		.event = event,
		.wakeup = at_mark ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP,
	};
}

static __always_inline struct outgoing reserve_in(void *ring, __u64 size, __u64 wake_mark)
{
	return reserve_after(ring, bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA), size, wake_mark);
}

static __always_inline struct outgoing reserve(__u64 size)
{
	const __u32 cpu = bpf_get_smp_processor_id();
	void *ring = bpf_map_lookup_elem(&cpu_rings, &cpu);

	return ring ? reserve_in(ring, size, settings.wake_mark) : (struct outgoing){ 0 };
}

static __always_inline struct outgoing reserve_vital(__u64 size)
{
	const struct outgoing out = reserve(size);

	return out.event ? out : reserve_in(&reserve_ring, size, settings.wake_mark);
}

static __always_inline struct outgoing reserve_notice(__u64 size)
{
	const struct outgoing out = reserve_in(&notice_ring, size, NOTICE_RING_SIZE / 8);

	if (!out.event)
		count_loss(LOSS_NOTICES, 1);
	return out;
}

static __always_inline void submit(struct outgoing out)
{
	bpf_ringbuf_submit(out.event, out.wakeup);
}

static __always_inline __u64 mix(__u64 value)
{
	const __u64 golden_ratio = 0x9e3779b97f4a7c15;
	const __u64 mixed = (value ^ value >> 32) * golden_ratio;

	return mixed ^ mixed >> 32;
}

static __always_inline bool was_seen(__u64 hash)
{
	const __u32 index = hash % SEEN_SIZE;
	const __u64 *entry = bpf_map_lookup_elem(&seen, &index);

	return entry && *entry == hash;
}

static __always_inline void mark_seen(__u64 hash)
{
	const __u32 index = hash % SEEN_SIZE;
	__u64 *entry = bpf_map_lookup_elem(&seen, &index);

	/* Every CPU reads this line, and a needless store would take it from them. */
	if (entry && READ_ONCE(*entry) != hash)
		*entry = hash;
}

#endif
