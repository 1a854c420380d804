/*
 * Counting the syscalls that get no event of their own, in a few slots for each thread.
 *
 * Only the thread writes to its slots, without locks. The recorder advances an epoch twice a
 * second, which seals every slot. A sealed slot is sent by its thread when that needs it again, or
 * by a sweep if the thread has gone quiet; a compare-and-swap lets only one of them do so.
 */
#ifndef BPF_SYSCALL_COUNTERS_H
#define BPF_SYSCALL_COUNTERS_H

#include "bpf/call_objects.h"
#include "bpf/threads.h"

/* Two buckets to an octave from 32 ns, as in correlate/histogram.h. Branches would multiply. */
static __always_inline __u32 duration_bucket(__u64 ns)
{
	const __u64 floored = ns < 32 ? 32 : ns;
	__u64 rest = floored;
	__u64 octave = 0;

#pragma unroll
	for (__u64 shift = 32; shift; shift /= 2) {
		__u64 negated = -(rest >> shift);

		barrier_var(negated);
		const __u64 step = (negated >> 63) * shift;

		rest >>= step;
		octave += step;
	}

	const __u64 bucket = 2 * (octave - 5) + ((floored >> (octave - 1)) & 1);

	return bucket < SYSCALL_BUCKETS ? bucket : SYSCALL_BUCKETS - 1;
}

static __always_inline void add_square(struct syscall_counters *counters, __u64 ns)
{
	const __u64 high = ns >> 32;
	const __u64 low = (__u32)ns;
	const __u64 square = ns * ns;

	counters->squares_low += square;
	counters->squares_high += counters->squares_low < square;
	if (high)
		counters->squares_high += high * high + ((high * low + (low * low >> 33)) >> 31);
}

/* `serial` is what slot->unsent held when the caller found the slot sealed. False if no room. */
static __noinline bool send_slot(const struct thread *thread, struct syscall_slot *slot,
				 __u64 serial)
{
	const struct outgoing out = reserve_vital(sizeof(struct syscall_totals_event));
	struct syscall_totals_event *event = out.event;

	if (!event)
		return false;
	event->kind = EVENT_SYSCALL_TOTALS;
	event->number = slot->number;
	event->thread = thread->key;
	event->file = slot->file;
	event->counters = slot->counters;
	if (__sync_val_compare_and_swap(&slot->unsent, serial, 0) == serial)
		submit(out);
	else
		bpf_ringbuf_discard(event, out.wakeup);
	return true;
}

/* For the slot's own thread. */
static __always_inline void empty_slot(const struct thread *thread, struct syscall_slot *slot)
{
	const __u64 serial = READ_ONCE(slot->unsent);

	if (serial && !send_slot(thread, slot, serial) &&
	    __sync_val_compare_and_swap(&slot->unsent, serial, 0) == serial)
		count_loss(LOSS_SYSCALL_COUNTS, slot->counters.count);
}

static __always_inline struct syscall_slot *slot_at(struct thread *thread, __u64 index)
{
	/* The verifier needs this check, ahead of the arithmetic: the barriers keep it there. */
	barrier_var(index);
	if (index >= SYSCALL_SLOTS)
		return NULL;
	barrier_var(index);
	return &thread->slots[index];
}

static __always_inline struct syscall_slot *slot_for(struct thread *thread)
{
	const __u32 number = thread->call_number;
	const __u64 file = is_futex_class(thread->call_class) ? 0 : thread->call_object;
	const __u32 epoch = control.epoch;
	__u8 *hint = &thread->slot_hint[(number + file) % SYSCALL_INDEX_SIZE];
	struct syscall_slot *slot = slot_at(thread, (__u64)*hint - 1);

	if (slot && slot->number == number && slot->file == file) {
		if (slot->epoch == epoch)
			return slot;
	} else {
		/* A victim at random: taken in turn, a loop of one call too many would miss every
		 * time. */
		const __u8 index = thread->slots_used < SYSCALL_SLOTS
					   ? thread->slots_used++
					   : bpf_get_prandom_u32() % SYSCALL_SLOTS;

		*hint = index + 1;
		slot = slot_at(thread, index);
		if (!slot)
			return NULL;
	}
	empty_slot(thread, slot);
	slot->counters = (struct syscall_counters){ .start = thread->call_start, .min = ~0ULL };
	slot->number = number;
	slot->file = file;
	WRITE_ONCE(slot->epoch, epoch);
	WRITE_ONCE(slot->unsent, ++thread->last_serial);
	return slot;
}

/* Counts the thread's current call. */
static __noinline void count_call(struct thread *thread, __u64 duration, long result, bool failed)
{
	WRITE_ONCE(thread->counting, true);

	struct syscall_slot *slot = slot_for(thread);

	if (slot) {
		struct syscall_counters *counters = &slot->counters;

		counters->end = thread->call_start + duration;
		counters->count++;
		counters->errors += failed;
		counters->total += duration;
		counters->results += result > 0 ? result : 0;
		if (duration < counters->min)
			counters->min = duration;
		if (duration > counters->max)
			counters->max = duration;
		add_square(counters, duration);
		counters->buckets[duration_bucket(duration) % SYSCALL_BUCKETS]++;
	}
	barrier();
	WRITE_ONCE(thread->counting, false);
}

static __always_inline __u32 table_number(const struct task_struct *task, int number)
{
	return ((__u32)number & ~SYSCALL_COMPAT) | (in_compat_syscall(task) ? SYSCALL_COMPAT : 0);
}

/* Says that a call is in progress, so that it is known even if the recorder is killed. */
static __always_inline bool send_open_call(struct thread *thread, __u32 number, __u64 start,
					   __u8 flags)
{
	if (thread->reported_call_start == start)
		return true;

	const struct outgoing out = reserve_vital(sizeof(struct syscall_event));
	struct syscall_event *event = out.event;

	if (!event)
		return false;
	*event = (struct syscall_event){
		.kind = EVENT_SYSCALL,
		.flags = flags | EVENT_SYSCALL_OPEN_AT_END | EVENT_SYSCALL_NO_RESULT,
		.number = number,
		.thread = thread->key,
		.start = start,
		.object = READ_ONCE(thread->call_object),
	};
	thread->reported_call_start = start;
	control.snapshot_wanted = true;
	submit(out);
	return true;
}

#endif
