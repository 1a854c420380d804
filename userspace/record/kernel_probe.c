#include "userspace/record/kernel_probe.h"

#include <bpf/btf.h>
#include <errno.h>
#include <string.h>

#include "userspace/message.h"
#include "userspace/record/casts.h"
#include "userspace/record/cpu_list.h"

/* Linux 7.3 moved the hardirq count up, to make room for a count of interrupt disables. */
#define HARDIRQ_MASK       0x000f0000
#define HARDIRQ_MASK_MOVED 0x0f000000

static bool has_type(const struct btf *btf, const char *name, __u32 kind)
{
	return btf__find_by_name_kind(btf, name, kind) > 0;
}

/* Where a per-CPU variable lies, or -1. */
static __s64 percpu_offset(const struct btf *btf, const char *name)
{
	const __s32 id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *const section = id > 0 ? btf__type_by_id(btf, (__u32)id) : NULL;

	for (int i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *const entry = btf_var_secinfos(section) + i;
		const struct btf_type *const variable = btf__type_by_id(btf, entry->type);

		if (variable && strcmp(btf__name_by_offset(btf, variable->name_off), name) == 0)
			return entry->offset;
	}
	return -1;
}

static void locate_preempt_count(const struct btf *btf, struct capture_settings *settings)
{
#ifdef __x86_64__
	const __s64 runqueue = percpu_offset(btf, "runqueues");
	const __s64 hot = percpu_offset(btf, "pcpu_hot");
	/* From Linux 6.2 to 6.14 it is in pcpu_hot, after the pointer to the current task. */
	const __s64 count = hot >= 0 ? hot + 8 : percpu_offset(btf, "__preempt_count");

	if (runqueue < 0 || count < 0)
		return;
	settings->preempt_count_from_runqueue = count - runqueue;
#endif
	settings->hardirq_mask = percpu_offset(btf, "local_interrupt_disable_state") >= 0
					 ? HARDIRQ_MASK_MOVED
					 : HARDIRQ_MASK;
}

static void locate_softnet(const struct btf *btf, struct capture_settings *settings)
{
	const __s64 runqueue = percpu_offset(btf, "runqueues");
	const __s64 softnet = percpu_offset(btf, "softnet_data");

	if (runqueue >= 0 && softnet >= 0)
		settings->softnet_from_runqueue = softnet - runqueue;
}

static void find_cast_types(const struct btf *btf, struct capture_settings *settings)
{
	const __s32 file = btf__find_by_name_kind(btf, "file", BTF_KIND_STRUCT);
	const __s32 list = btf__find_by_name_kind(btf, "list_head", BTF_KIND_STRUCT);

	if (file <= 0 || list <= 0 || !casts_find(btf))
		return;
	settings->file_type = (__u32)file;
	settings->list_type = (__u32)list;
}

int kernel_probe(struct capture_settings *settings, struct btf **kernel_btf)
{
	struct btf *const btf = btf__parse_raw(KERNEL_BTF);

	if (!btf) {
		const int error = errno;

		message_error(KERNEL_BTF_COMPLAINT, strerror(error));
		return -error;
	}
	locate_preempt_count(btf, settings);
	locate_softnet(btf, settings);
	find_cast_types(btf, settings);
	settings->cpu_mask_words = cpu_list_online(settings->online_cpus);
	settings->has_memory_cgroups =
		has_type(btf, "btf_trace_mm_vmscan_memcg_reclaim_begin", BTF_KIND_TYPEDEF);
	settings->has_compaction = has_type(btf, "btf_trace_mm_compaction_begin", BTF_KIND_TYPEDEF);
	/* Linux 6.2 added the second of these along with the cure, and later kernels drop both. */
	settings->lookup_fails_in_interrupts =
		percpu_offset(btf, "bpf_task_storage_busy") >= 0 &&
		!has_type(btf, "bpf_task_storage_get_recur", BTF_KIND_FUNC);
	/* The newest of the helpers that they use. */
	settings->details = has_type(btf, "bpf_copy_from_user_task", BTF_KIND_FUNC);
	*kernel_btf = btf;
	return 0;
}
