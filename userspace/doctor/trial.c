#include "userspace/doctor/trial.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "userspace/record/clock.h"

/* A driver that is not kept loaded takes a second or two to wake each GPU. */
#define PATIENCE_S     30
#define POLL_PERIOD_US 5000
#define MESSAGE_PREFIX "gtrace: "

/* What the child shares with its parent. An exit status would not do: libraries call exit(). */
struct outcome {
	bool returned;
	bool failed;
	max_align_t result[];
};

static _Noreturn void be_child(const struct trial *trial, int output, struct outcome *outcome)
{
	/* Without these two a crash leaves a core file, or a hang outlives us, and no worse. */
	(void)setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0)
		_exit(EXIT_FAILURE);
	outcome->failed = trial->attempt(trial->context, outcome->result);
	outcome->returned = true;
	_exit(EXIT_SUCCESS);
}

static int await(const struct trial *trial, pid_t child, int *status)
{
	const uint64_t deadline = clock_now() + PATIENCE_S * NS_PER_S;

	while (clock_now() < deadline) {
		const pid_t ended = waitpid(child, status, WNOHANG);

		if (ended)
			return ended < 0 ? -errno : 0;
		if (trial->meanwhile)
			trial->meanwhile(trial->context);
		/* A signal only brings the next look forward. */
		(void)usleep(POLL_PERIOD_US);
	}
	/* It is not waited for: a process that is stuck in a driver may never die. */
	(void)kill(child, SIGKILL);
	return -ETIMEDOUT;
}

/* A complaint that is cut short still serves. */
#define complain(trial, ...) \
	(void)snprintf((trial)->complaint, sizeof((trial)->complaint), __VA_ARGS__)

static void quote_last_line(struct trial *trial, int output)
{
	char tail[sizeof(trial->complaint)] = "";
	const off_t room = sizeof(tail) - 1;
	const off_t size = lseek(output, 0, SEEK_END);
	const ssize_t length = pread(output, tail, (size_t)room, size > room ? size - room : 0);

	if (length > 0 && tail[length - 1] == '\n')
		tail[length - 1] = '\0';

	const char *const newline = strrchr(tail, '\n');
	const char *line = newline ? newline + 1 : tail;

	if (strncmp(line, MESSAGE_PREFIX, strlen(MESSAGE_PREFIX)) == 0)
		line += strlen(MESSAGE_PREFIX);
	complain(trial, "%s", *line ? line : "it gave no reason");
}

static int explain(struct trial *trial, int error)
{
	if (error == -ETIMEDOUT)
		complain(trial, "it hung for %d s", PATIENCE_S);
	else
		complain(trial, "no process could try it: %s", strerror(-error));
	return error;
}

static int supervise(struct trial *trial, int output, struct outcome *outcome)
{
	int status = 0;

	/* If our parent ignored it, the kernel would throw the child's status away. */
	if (signal(SIGCHLD, SIG_DFL) == SIG_ERR)
		return explain(trial, -errno);

	const pid_t child = fork();

	if (child == 0)
		be_child(trial, output, outcome);

	const int error = child < 0 ? -errno : await(trial, child, &status);

	if (error)
		return explain(trial, error);
	if (outcome->returned && !outcome->failed)
		return 0;
	if (outcome->returned) {
		quote_last_line(trial, output);
		return -ECANCELED;
	}
	if (WIFSIGNALED(status))
		complain(trial, "it crashed: %s", strsignal(WTERMSIG(status)));
	else
		complain(trial, "it ended the process with status %d", WEXITSTATUS(status));
	return -ECHILD;
}

int trial_run(struct trial *trial)
{
	const size_t size = sizeof(struct outcome) + trial->result_size;
	struct outcome *const outcome =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (outcome == MAP_FAILED)
		return explain(trial, -errno);

	/* Unlike a pipe, it never makes a talkative child wait. */
	const int output = memfd_create("gtrace-trial", MFD_CLOEXEC);
	const int error = output < 0 ? explain(trial, -errno) : supervise(trial, output, outcome);

	if (trial->result_size)
		memcpy(trial->result, outcome->result, trial->result_size);
	if (output >= 0)
		(void)close(output);
	(void)munmap(outcome, size);
	return error;
}
