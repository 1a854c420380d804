/* same_pid PID COUNT: children that all have PID. Child N calls getppid() N+1 times and exits N. */
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

int main(int argc, char **argv)
{
	const pid_t pid = (pid_t)number_argument(argc, argv, 1);
	const long count = number_argument(argc, argv, 2);
	struct clone_args request = { .exit_signal = SIGCHLD,
				      .set_tid = (uintptr_t)&pid,
				      .set_tid_size = 1 };

	for (int number = 0; number < count; number++) {
		const long child = syscall(SYS_clone3, &request, sizeof(request));

		if (child == 0) {
			for (int i = 0; i <= number; i++)
				(void)getppid();
			_exit(number);
		}
		MUST(child == pid && waitpid(pid, NULL, 0) == pid);
	}
	return 0;
}
