#include "userspace/record/syscall_classes.h"

#include <sys/syscall.h>

/* Newer than some build machines' headers, and the same on every architecture. */
#define NR_FUTEX_WAITV 449
#define NR_FUTEX_WAKE  454
#define NR_FUTEX_WAIT  455

static const __u8 classes[SYSCALL_CLASSES] = {
	[SYS_accept] = CLASS_DESCRIPTOR,
	[SYS_accept4] = CLASS_DESCRIPTOR,
	[SYS_close] = CLASS_DESCRIPTOR,
	[SYS_fadvise64] = CLASS_DESCRIPTOR,
	[SYS_fallocate] = CLASS_DESCRIPTOR,
	[SYS_fcntl] = CLASS_DESCRIPTOR,
	[SYS_fdatasync] = CLASS_DESCRIPTOR,
	[SYS_flock] = CLASS_DESCRIPTOR,
	[SYS_fsync] = CLASS_DESCRIPTOR,
	[SYS_ftruncate] = CLASS_DESCRIPTOR,
	[SYS_getdents64] = CLASS_DESCRIPTOR,
	[SYS_ioctl] = CLASS_DESCRIPTOR,
	[SYS_lseek] = CLASS_DESCRIPTOR,
	[SYS_readahead] = CLASS_DESCRIPTOR,
	[SYS_recvmmsg] = CLASS_DESCRIPTOR,
	[SYS_sendmmsg] = CLASS_DESCRIPTOR,
	[SYS_shutdown] = CLASS_DESCRIPTOR,
	[SYS_sync_file_range] = CLASS_DESCRIPTOR,
	[SYS_syncfs] = CLASS_DESCRIPTOR,

	[SYS_copy_file_range] = CLASS_READ,
	[SYS_pread64] = CLASS_READ,
	[SYS_preadv] = CLASS_READ,
	[SYS_preadv2] = CLASS_READ,
	[SYS_read] = CLASS_READ,
	[SYS_readv] = CLASS_READ,
	[SYS_recvfrom] = CLASS_READ,
	[SYS_recvmsg] = CLASS_READ,
	[SYS_splice] = CLASS_READ,
	[SYS_sendfile] = CLASS_SENDFILE,

	[SYS_pwrite64] = CLASS_WRITE,
	[SYS_pwritev] = CLASS_WRITE,
	[SYS_pwritev2] = CLASS_WRITE,
	[SYS_sendmsg] = CLASS_WRITE,
	[SYS_sendto] = CLASS_WRITE,
	[SYS_write] = CLASS_WRITE,
	[SYS_writev] = CLASS_WRITE,

	[SYS_bind] = CLASS_CONNECT,
	[SYS_connect] = CLASS_CONNECT,
	[SYS_listen] = CLASS_CONNECT,

#ifdef SYS_open
	[SYS_creat] = CLASS_OPEN,
	[SYS_open] = CLASS_OPEN,
#endif
	[SYS_openat] = CLASS_OPEN,
	[SYS_openat2] = CLASS_OPEN,

	[SYS_futex] = CLASS_FUTEX,
	[NR_FUTEX_WAIT] = CLASS_FUTEX_WAIT,
	[NR_FUTEX_WAITV] = CLASS_FUTEX_WAITV,
	[NR_FUTEX_WAKE] = CLASS_FUTEX_WAKE,

	[SYS_gettid] = CLASS_GETTID,
	[SYS_mmap] = CLASS_MMAP,
	[SYS_mprotect] = CLASS_MPROTECT,
	[SYS_pkey_mprotect] = CLASS_MPROTECT,
	[SYS_execve] = CLASS_EXEC,
	[SYS_execveat] = CLASS_EXEC,
};

enum syscall_class syscall_class(__u32 number)
{
	return number < SYSCALL_CLASSES ? classes[number] : CLASS_OTHER;
}
