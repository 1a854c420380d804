/* Reclaim and compaction that a thread has to do itself. Neither runs inside the other. */
#include "bpf/memory_stalls.h"

static __always_inline int enter_stall(enum event_stall kind)
{
	struct thread *thread = find_thread(bpf_get_current_task_btf());

	if (thread && control.recording)
		begin_stall(thread, kind, false, bpf_ktime_get_ns());
	return 0;
}

static __always_inline int leave_stall(void)
{
	struct thread *thread = find_thread(bpf_get_current_task_btf());

	if (thread && thread->stall.start)
		end_stall(thread);
	return 0;
}

#define STALL_HOOKS(name, tracepoints, kind) \
	SEC("tp_btf/" #tracepoints "_begin") \
	int on_##name(void *context)         \
	{                                    \
		return enter_stall(kind);    \
	}                                    \
	SEC("tp_btf/" #tracepoints "_end")   \
	int on_##name##_end(void *context)   \
	{                                    \
		return leave_stall();        \
	}

STALL_HOOKS(reclaim, mm_vmscan_direct_reclaim, EVENT_STALL_RECLAIM)
STALL_HOOKS(node_reclaim, mm_vmscan_node_reclaim, EVENT_STALL_RECLAIM)
STALL_HOOKS(limit_reclaim, mm_vmscan_memcg_reclaim, EVENT_STALL_LIMIT)
STALL_HOOKS(compaction, mm_compaction, EVENT_STALL_COMPACTION)
