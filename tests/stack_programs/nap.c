/*
 * usage: nap MS [confined]
 *
 * Sleeps below a few frames, the innermost of which is named by -DNAP. If confined, it does so
 * under a seccomp filter that kills it for any call but the few that it makes itself.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "tests/workloads/workload.h"

#ifndef NAP
#define NAP nap
#endif
#ifndef FRAME_SIZE
#define FRAME_SIZE 16
#endif

#define ALLOW(call)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void confine(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(clock_nanosleep),
		ALLOW(write),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	const struct sock_fprog filter = { ARRAY_SIZE(rules), rules };

	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

__attribute__((noinline, used)) static void NAP(long ms)
{
	MUST(usleep((useconds_t)ms * 1000) == 0);
}

__attribute__((noinline, used)) static void with_buffer(long ms)
{
	char buffer[FRAME_SIZE];

	NAP(ms);
	__asm__ volatile("" : : "r"(buffer) : "memory");
}

int main(int argc, char **argv)
{
	if (argc > 2)
		confine();
	with_buffer(number_argument(argc, argv, 1));
	MUST(write(STDOUT_FILENO, "rested\n", 7) == 7);
	return 0;
}
