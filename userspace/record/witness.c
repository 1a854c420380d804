#include "userspace/record/witness.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "userspace/record/clock.h"

#define WITNESS_NAME "signal-witness"

struct testimony {
	_Atomic uint64_t got_term;
	_Atomic uint64_t got_hup;
};

/* `pkill gtrace` is meant for the recorder, and does not reach the job. */
static void change_name(void)
{
	char *const title = program_invocation_name;

	(void)prctl(PR_SET_NAME, WITNESS_NAME);
	memset(title, ' ', strlen(title));
}

/* It must not keep a pipe of the job's open, or the spool locked. */
static void close_descriptors(void)
{
	/* Linux 5.9 added this, and older kernels are among those that have no BTF. */
	if (syscall(SYS_close_range, 0, ~0U, 0) == 0)
		return;
	for (int fd = getdtablesize(); fd-- > 0;)
		(void)close(fd);
}

static _Noreturn void testify(struct testimony *testimony, pid_t recorder)
{
	sigset_t wanted;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != recorder || sigemptyset(&wanted) ||
	    sigaddset(&wanted, SIGTERM) || sigaddset(&wanted, SIGHUP))
		_exit(EXIT_FAILURE);
	change_name();
	close_descriptors();
	for (;;) {
		const int signal = sigwaitinfo(&wanted, NULL);

		if (signal == SIGTERM)
			testimony->got_term = clock_now();
		else if (signal == SIGHUP)
			testimony->got_hup = clock_now();
	}
}

int witness_start(struct witness *witness)
{
	const pid_t recorder = getpid();
	struct testimony *const testimony = mmap(NULL, sizeof(*testimony), PROT_READ | PROT_WRITE,
						 MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (testimony == MAP_FAILED)
		return -errno;

	const pid_t pid = fork();

	if (pid == 0)
		testify(testimony, recorder);
	if (pid < 0) {
		const int error = -errno;

		(void)munmap(testimony, sizeof(*testimony));
		return error;
	}
	*witness = (struct witness){ pid, testimony };
	return 0;
}

uint64_t witness_signalled_at(const struct witness *witness, pid_t job, int signal)
{
	/* A job that left the group may have been missed, and twice is better than never. */
	if (!witness->pid || getpgid(job) != getpgrp())
		return 0;
	return signal == SIGTERM ? witness->testimony->got_term : witness->testimony->got_hup;
}

void witness_dismiss(struct witness *witness)
{
	if (!witness->pid)
		return;
	if (kill(witness->pid, SIGKILL) == 0)
		(void)TEMP_FAILURE_RETRY(waitpid(witness->pid, NULL, 0));
	(void)munmap(witness->testimony, sizeof(*witness->testimony));
	*witness = (struct witness){ 0 };
}
