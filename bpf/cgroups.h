/*
 * Whether a task is in the chosen cgroup or below it. The cgroup is known by the kernfs node of its
 * directory, which the recorder holds open, so v1, v2 and cgroup namespaces are all alike.
 */
#ifndef BPF_CGROUPS_H
#define BPF_CGROUPS_H

#include "bpf/paths.h"

#define HIERARCHIES_MAX  32
#define CGROUP_DEPTH_MAX 64

/* For the recorder's own task. */
static __always_inline void identify_cgroup(const struct task_struct *recorder)
{
	const struct file *directory = file_at(recorder, settings.cgroup_fd);
	const struct kernfs_node *node = BPF_CORE_READ(directory, f_inode, i_private);
	const struct cgroup *cgroup = BPF_CORE_READ(node, priv);

	control.cgroup_node = (__u64)node;
	control.cgroup_root = (__u64)BPF_CORE_READ(cgroup, root);
}

/* The task's place in the chosen cgroup's hierarchy, or 0. */
__noinline __u64 cgroup_among(__u64 task_cgroups)
{
	const struct list_head *head =
		(const void *)task_cgroups + bpf_core_field_offset(struct css_set, cgrp_links);
	const struct list_head *entry = BPF_CORE_READ(head, next);

	for (int i = 0; i < HIERARCHIES_MAX && entry != head; i++) {
		const struct cgrp_cset_link *link =
			(const void *)entry -
			bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
		const struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);

		if ((__u64)BPF_CORE_READ(cgroup, root) == control.cgroup_root)
			return (__u64)cgroup;
		entry = BPF_CORE_READ(entry, next);
	}
	return 0;
}

static __noinline bool is_in_cgroup(const struct task_struct *task)
{
	const struct cgroup *cgroup =
		(const void *)cgroup_among((__u64)BPF_CORE_READ(task, cgroups));

	for (int i = 0; i < CGROUP_DEPTH_MAX && cgroup; i++) {
		if ((__u64)BPF_CORE_READ(cgroup, kn) == control.cgroup_node)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

#endif
