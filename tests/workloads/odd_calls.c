/* odd_calls SCENARIO: the ways in which a syscall can fail to be one entry and one exit. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define REPEATS           1000
#define UNASSIGNED_NUMBER 900
#define UNASSIGNED_COUNT  50
#define VARIETY_REPEATS   250
#define COMPAT_GETPPID    64

/*
 * More different calls than a thread has counters for. Nearly each sends a counter, and all of
 * them fit in one CPU's buffer, however late the recorder is.
 */
static void variety(void)
{
	for (int i = 0; i < VARIETY_REPEATS; i++) {
		for (long call = 0; call < UNASSIGNED_COUNT; call++)
			MUST(syscall(UNASSIGNED_NUMBER + call) == -1 && errno == ENOSYS);
	}
}

static void yield(void)
{
	for (int i = 0; i < REPEATS; i++)
		MUST(sched_yield() == 0);
}

static void refused(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpgid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = { sizeof(rules) / sizeof(rules[0]), rules };

	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
	for (int i = 0; i < REPEATS; i++)
		MUST(getpgid(0) == -1 && errno == EPERM);
}

static void compat(void)
{
#ifdef __x86_64__
	for (int i = 0; i < REPEATS; i++) {
		long result = COMPAT_GETPPID;

		__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
	}
#else
	errx(EXIT_FAILURE, "only x86-64 lets a 64-bit program make 32-bit calls");
#endif
}

static int wake_pipe[2];

static void fill_pipe(int signal)
{
	if (write(wake_pipe[1], &signal, 1) != 1)
		_exit(EXIT_FAILURE);
}

/* A signal interrupts a read, whose second try succeeds. */
static void restart(void)
{
	const struct sigaction action = { .sa_handler = fill_pipe, .sa_flags = SA_RESTART };
	char byte;

	MUST(pipe(wake_pipe) == 0 && sigaction(SIGALRM, &action, NULL) == 0);
	(void)alarm(1);
	MUST(read(wake_pipe[0], &byte, 1) == 1);
}

static void *replace_process(void *unused)
{
	MUST(execl("/bin/true", "true", NULL) == 0);
	return unused;
}

static void thread_exec(void)
{
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, replace_process, NULL) == 0);
	MUST(pthread_join(thread, NULL) == 0);
}

/* Short processes that each make one getppid() call and are then killed. */
static void killed(void)
{
	for (int i = 0; i < REPEATS; i++) {
		const pid_t child = fork();

		if (child == 0)
			MUST(getppid() > 0 && kill(getpid(), SIGKILL) == 0);
		MUST(child > 0 && waitpid(child, NULL, 0) == child);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		{ "variety", variety }, { "yield", yield },     { "refused", refused },
		{ "compat", compat },   { "restart", restart }, { "thread-exec", thread_exec },
		{ "killed", killed },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(scenarios[0]); i++) {
		if (strcmp(argv[1], scenarios[i].name) == 0) {
			scenarios[i].run();
			return 0;
		}
	}
	errx(EXIT_FAILURE, "no such scenario");
}
