/* without_locks CMD..: runs a command whose file locks all fail, as on NFS with no lock daemon. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE_IF(value)                                  \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOLCK)

int main(int argc, char **argv)
{
	struct sock_filter rules[] = {
		LOAD(nr),
		REFUSE_IF(SYS_flock),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 1, 0),
		ALLOW,
		LOAD(args[1]),
		REFUSE_IF(F_GETLK),
		REFUSE_IF(F_SETLK),
		REFUSE_IF(F_SETLKW),
		REFUSE_IF(F_OFD_GETLK),
		REFUSE_IF(F_OFD_SETLK),
		REFUSE_IF(F_OFD_SETLKW),
		ALLOW,
	};
	const struct sock_fprog filter = { sizeof(rules) / sizeof(rules[0]), rules };

	MUST(argc > 1 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
	MUST(execvp(argv[1], argv + 1) == 0);
}
