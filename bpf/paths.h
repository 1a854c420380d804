/* Naming open files. bpf_d_path() is refused in tracepoint programs, so this walks the dentries. */
#ifndef BPF_PATHS_H
#define BPF_PATHS_H

#include "bpf/output.h"

#define PATH_STEPS_MAX 96

struct path_walk {
	const struct dentry *dentry;
	const struct mount *mount;
	const struct dentry *root_dentry;
	const struct mount *root_mount;
	struct reversed_path *path;
};

static __always_inline const struct mount *mount_of(const struct vfsmount *vfsmount)
{
	return (const void *)vfsmount - bpf_core_field_offset(struct mount, mnt);
}

static long climb(__u32 step, struct path_walk *walk)
{
	const struct dentry *dentry = walk->dentry;
	const struct mount *mount = walk->mount;
	struct reversed_path *path = walk->path;

	if (dentry == walk->root_dentry && mount == walk->root_mount) {
		path->complete = true;
		return LOOP_STOP;
	}
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = BPF_CORE_READ(mount, mnt_parent);
		path->complete = walk->mount == mount;
		return path->complete ? LOOP_STOP : LOOP_CONTINUE;
	}

	/* Kept in memory, where the verifier does not follow its every value. */
	const __u64 used = READ_ONCE(path->size);

	if (used > PATH_SIZE - NAME_SIZE)
		return LOOP_STOP;

	const long size = bpf_probe_read_kernel_str(path->names + used, NAME_SIZE,
						    BPF_CORE_READ(dentry, d_name.name));

	if (size <= 0)
		return LOOP_STOP;
	path->size = used + size;
	walk->dentry = BPF_CORE_READ(dentry, d_parent);
	/* A pipe or a memfd is its own parent. */
	path->complete = walk->dentry == dentry;
	return path->complete ? LOOP_STOP : LOOP_CONTINUE;
}

static __always_inline void read_path(struct reversed_path *path, const struct task_struct *task,
				      const struct file *file)
{
	struct path_walk walk = {
		.dentry = BPF_CORE_READ(file, f_path.dentry),
		.mount = mount_of(BPF_CORE_READ(file, f_path.mnt)),
		.root_dentry = BPF_CORE_READ(task, fs, root.dentry),
		.root_mount = mount_of(BPF_CORE_READ(task, fs, root.mnt)),
		.path = path,
	};

	path->size = 0;
	path->complete = false;
	(void)bpf_loop(PATH_STEPS_MAX, climb, &walk, 0);
}

static __always_inline void read_peer(struct socket_peer *peer, const struct file *file)
{
	const struct socket *socket = BPF_CORE_READ(file, private_data);
	const struct sock_common *common = (const void *)BPF_CORE_READ(socket, sk);

	peer->type = BPF_CORE_READ(socket, type);
	peer->family = BPF_CORE_READ(common, skc_family);
	peer->port = BPF_CORE_READ(common, skc_dport);
	peer->own_port = BPF_CORE_READ(common, skc_num);
	peer->address_size = 0;
	if (peer->family == AF_INET) {
		if (!bpf_core_read(peer->address, sizeof(__u32), &common->skc_daddr))
			peer->address_size = sizeof(__u32);
	} else if (peer->family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		if (!bpf_core_read(peer->address, sizeof(struct in6_addr), &common->skc_v6_daddr))
			peer->address_size = sizeof(struct in6_addr);
	} else if (peer->family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
		const struct unix_sock *own = (const void *)common;
		const struct unix_sock *other = (const void *)BPF_CORE_READ(own, peer);
		/* Of two connected sockets, as a rule only the server's has a name. */
		const struct unix_address *name =
			BPF_CORE_READ(other, addr) ?: BPF_CORE_READ(own, addr);
		__u64 size = (__u32)BPF_CORE_READ(name, len);

		barrier_var(size);
		if (size <= sizeof(peer->address) &&
		    !bpf_core_read(peer->address, size, &name->name))
			peer->address_size = size;
	}
}

static __noinline void send_file(const struct task_struct *task, const struct file *file, __u64 key)
{
	const struct outgoing out = reserve_vital(sizeof(struct file_event));
	struct file_event *event = out.event;

	/* It stays unseen, so its next use tries again. */
	if (!event)
		return;
	event->kind = EVENT_FILE;
	event->file = key;
	event->inode = BPF_CORE_READ(file, f_inode, i_ino);
	event->filesystem = BPF_CORE_READ(file, f_inode, i_sb, s_magic);
	if (event->filesystem == SOCKFS_MAGIC)
		read_peer(&event->peer, file);
	else
		read_path(&event->path, task, file);
	submit(out);
	mark_seen(key);
}

static __always_inline __u64 hash_identity(const struct file *file, bool typed)
{
	const struct inode *inode = READ_FIELD(typed, file, f_inode);
	/* Dentries and inode numbers are both reused, but hardly ever along with the generation. */
	const __u64 identity = READ_FIELD(typed, inode, i_ino) ^
			       (__u64)READ_FIELD(typed, inode, i_generation) << 32;
	const struct dentry *dentry = READ_FIELD(typed, file, f_path.dentry);
	/* The verifier allows no arithmetic on a typed pointer, but the difference of two is a
	 * number. */
	const __u64 place = (__u64)dentry - (__u64)inode;

	return mix(mix(place ^ READ_FIELD(typed, dentry, d_name.hash)) ^ identity);
}

/* The file's key, or 0 for NULL. Its name is sent the first time, or if it may have changed. */
static __always_inline __u64 file_key(const struct task_struct *task, const struct file *file,
				      bool describe_again)
{
	if (!file)
		return 0;

	const __u64 key = hash_identity(file, false);

	if (describe_again || !was_seen(key))
		send_file(task, file, key);
	return key;
}

static __always_inline const struct file *file_at(const struct task_struct *task, __u32 fd)
{
	const struct fdtable *table = task->files->fdt;
	const struct file *file = NULL;

	/* A failed read leaves NULL. */
	if (fd < table->max_fds)
		(void)bpf_probe_read_kernel(&file, sizeof(void *), table->fd + fd);
	return file;
}

/* Gives any address a type, at no cost. It is linked only in on_syscall_enter() itself. */
static void *(*const cast)(const void *address, __u32 type_id) = (void *)CAST_PLACEHOLDER;

/* The same as file_key() of file_at(), with no helper call. It needs Linux 6.2. */
static __always_inline __u64 typed_file_key(const struct task_struct *task, __u32 fd)
{
	const struct fdtable *table = task->files->fdt;

	if (fd >= table->max_fds)
		return 0;

	/* Only a struct can be cast to, and this one starts with a pointer. */
	const struct list_head *entry = cast(table->fd + fd, settings.list_type);
	const struct file *file = cast(entry->next, settings.file_type);

	if (!file)
		return 0;

	const __u64 key = hash_identity(file, true);

	if (!was_seen(key))
		send_file(task, file, key);
	return key;
}

#endif
