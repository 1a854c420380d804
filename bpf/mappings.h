/*
 * Executable mappings, which the recorder needs in order to unwind. They are taken from the mmap
 * and exec calls themselves: perf's records of them need a privilege that Debian withholds by
 * default.
 */
#ifndef BPF_MAPPINGS_H
#define BPF_MAPPINGS_H

#include "bpf/arch.h"
#include "bpf/paths.h"
#include "bpf/python_process.h"
#include "bpf/threads.h"

#define PROT_EXEC     0x4
#define MAP_ANONYMOUS 0x20

struct mapping {
	__u64 start;
	__u64 end;
	__u64 offset;
	const struct file *file;
	bool is_vdso;
};

static __noinline void send_mapping(const struct task_struct *task, const struct thread *thread,
				    const struct mapping *mapping)
{
	const struct file *file = mapping->file;
	const struct inode *inode = BPF_CORE_READ(file, f_inode);
	struct outgoing out = reserve_notice(sizeof(struct mapping_notice));
	struct mapping_notice *notice = out.event;

	if (!notice)
		return;
	notice->process = process_notice(NOTICE_MAPPING, thread);
	notice->start = mapping->start;
	notice->end = mapping->end;
	notice->offset = mapping->offset;
	notice->device = BPF_CORE_READ(inode, i_sb, s_dev);
	notice->inode = BPF_CORE_READ(inode, i_ino);
	notice->size = BPF_CORE_READ(inode, i_size);
	notice->modified = inode_modified(inode);
	notice->is_vdso = mapping->is_vdso;
	notice->path.size = 0;
	notice->part_key = 0;
	if (inode) {
		const __u64 identity = mix(mix(notice->inode) ^ notice->modified);

		notice->part_key = mix(mix(identity ^ notice->device) ^ notice->offset);
		recognise_python(thread, notice->part_key, notice->start);
		read_path(&notice->path, task, file);
		/* The recorder has to open a new file before anyone deletes or replaces it. */
		if (!was_seen(identity) || looks_like_python(notice->path.names))
			out.wakeup = BPF_RB_FORCE_WAKEUP;
		mark_seen(identity);
	}
	submit(out);
}

static long copy_area(struct task_struct *task, struct vm_area_struct *area,
		      struct mapping *mapping)
{
	mapping->start = area->vm_start;
	mapping->end = area->vm_end;
	mapping->offset = area->vm_pgoff * settings.page_size;
	mapping->file = BPF_CORE_READ(area, vm_file);
	return 0;
}

/* False if nothing is mapped there, or the address space is locked just now. */
static __always_inline bool find_mapping(struct task_struct *task, __u64 address,
					 struct mapping *mapping)
{
	return !bpf_find_vma(task, address, copy_area, mapping, 0);
}

static __always_inline bool changes_mappings(enum syscall_class class)
{
	return class == CLASS_MMAP || class == CLASS_MPROTECT;
}

/*
 * At the exit of a call. Unmapping is not followed: no code can run at such an address again until
 * mmap() or mprotect() has said what is there now.
 */
static __always_inline void note_mapping(struct task_struct *task, const struct thread *thread,
					 enum syscall_class class, const struct pt_regs *regs,
					 __u64 result)
{
	if (!changes_mappings(class) || result >= (__u64)-MAX_ERRNO ||
	    !(syscall_argument(regs, 2) & PROT_EXEC))
		return;

	const bool is_new = class == CLASS_MMAP;
	const __u64 start = is_new ? result : syscall_argument(regs, 0);
	struct mapping mapping = { .start = start, .end = start + syscall_argument(regs, 1) };

	if (is_new && !(syscall_argument(regs, 3) & MAP_ANONYMOUS)) {
		mapping.offset = syscall_argument(regs, 5);
		mapping.file = file_at(task, syscall_argument(regs, 4));
	}
	if (is_new || find_mapping(task, start, &mapping))
		send_mapping(task, thread, &mapping);
}

/* The kernel maps three things itself: the program, its loader and the vDSO. */
static __always_inline void note_exec_mappings(struct task_struct *task,
					       const struct thread *thread)
{
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	const __u64 entry = instruction_pointer(regs);
	struct mapping mapping = { 0 };

	if (find_mapping(task, task->mm->start_code, &mapping))
		send_mapping(task, thread, &mapping);
	if ((entry < mapping.start || entry >= mapping.end) && find_mapping(task, entry, &mapping))
		send_mapping(task, thread, &mapping);
	mapping.is_vdso = true;
	if (find_mapping(task, (__u64)BPF_CORE_READ(task, mm, context.vdso), &mapping))
		send_mapping(task, thread, &mapping);
}

#endif
