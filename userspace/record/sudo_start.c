#include "userspace/record/sudo_start.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/record/sudo_link.h"

#define EXIT_NO_SUDO   127
#define REMINDER_MS    200
#define COMPLAINT_SIZE 512
#define SUDO_PREFIX    "sudo: "
#define WITHOUT_SUDO   "without --sudo, gtrace still records CUDA and NVTX"

/* sudo may log its whole environment, so it gets only what it needs to authenticate. */
static const char *const authentication_variables[] = {
	"TERM=", "DISPLAY=", "XAUTHORITY=", "SUDO_ASKPASS=", "SSH_AUTH_SOCK=", "KRB5CCNAME=",
};

static void choose_variables(char **chosen)
{
	for (size_t i = 0; i < ARRAY_SIZE(authentication_variables); i++) {
		const char *const prefix = authentication_variables[i];
		char **entry = environ;

		while (*entry && strncmp(*entry, prefix, strlen(prefix)) != 0)
			entry++;
		if (*entry)
			*chosen++ = *entry;
	}
	*chosen = NULL;
}

/* Where a loader was run as the command, that is /proc/self/exe, and only argv[0] leads back. */
static const char *own_path(void)
{
	const bool under_loader = !getauxval(AT_BASE) && strchr(program_invocation_name, '/');

	return under_loader ? program_invocation_name : "/proc/self/exe";
}

/* The job's stdio stays out of sudo's reach, since sudo may relay or log it. */
static bool redirect(int complaints)
{
	const int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	return dup2(complaints, STDERR_FILENO) >= 0 && null >= 0 && dup2(null, STDIN_FILENO) >= 0 &&
	       dup2(null, STDOUT_FILENO) >= 0;
}

static _Noreturn void become_sudo(char *const *arguments, char *link_name,
				  const struct inheritance *inheritance, int complaints)
{
	char program[PATH_MAX];
	char *const prefix[] = { (char[]){ "sudo" },
				 (char[]){ "--" },
				 program,
				 (char[]){ "record" },
				 (char[]){ "--" SUDO_LINK_FLAG },
				 link_name };
	char *variables[ARRAY_SIZE(authentication_variables) + 1];
	size_t count = 0;

	while (arguments[count])
		count++;

	char **const command = calloc(ARRAY_SIZE(prefix) + count + 1, sizeof(*command));

	if (redirect(complaints) && command && realpath(own_path(), program) &&
	    !inheritance_restore(inheritance)) {
		memcpy(command, prefix, sizeof(prefix));
		memcpy(command + ARRAY_SIZE(prefix), arguments, count * sizeof(*command));
		choose_variables(variables);
		(void)execvpe(command[0], command, variables);
		if (errno == ENOENT)
			_exit(EXIT_NO_SUDO);
	}
	perror("cannot run it");
	_exit(EXIT_FAILURE);
}

/* It waits for as long as sudo waits for a password. Returns whether a signal came meanwhile. */
static bool await_sudo(pid_t sudo, int signal_fd, int *status)
{
	struct pollfd signals = { .fd = signal_fd, .events = POLLIN };
	bool interrupted = false;

	while (waitpid(sudo, status, WNOHANG) == 0) {
		(void)poll(&signals, 1, REMINDER_MS);
		for (int signal; (signal = inheritance_next_signal(signal_fd));)
			interrupted |= signal != SIGCHLD && signal != SIGUSR2;
		/*
		 * Again and again, since sudo misses a signal between its prompt and its read. If
		 * it is beyond our reach, it is done asking and about to exit.
		 */
		if (interrupted)
			(void)kill(sudo, SIGTERM);
	}
	return interrupted;
}

/* One line of what sudo said. Its verdict comes last, and may follow advice that is not for us. */
static const char *condense(char *text)
{
	for (size_t length = strlen(text); length && strchr(".\n", text[length - 1]);)
		text[--length] = '\0';

	const char *const last = strrchr(text, '\n');

	if (last && strncmp(last + 1, SUDO_PREFIX, strlen(SUDO_PREFIX)) == 0)
		return last + 1;
	for (char *newline; (newline = strchr(text, '\n'));)
		*newline = ' ';
	return *text ? text : "it gave no reason";
}

static void explain_refusal(int status, int complaints)
{
	char text[COMPLAINT_SIZE] = "";
	const bool was_silent = pread(complaints, text, sizeof(text) - 1, 0) <= 0;

	if (was_silent && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NO_SUDO)
		message_error("there is no sudo on PATH; " WITHOUT_SUDO);
	else
		message_error("sudo did not start the recorder (%s); " WITHOUT_SUDO,
			      condense(text));
}

static int explain_failure(int error)
{
	message_error("cannot run sudo: %s; check 'ulimit -a' and free memory", strerror(-error));
	return error;
}

struct attempt {
	char link_name[SUDO_LINK_NAME_SIZE];
	int listener;
	int complaints;
};

static int run_sudo(struct attempt *attempt, char *const *arguments,
		    const struct inheritance *inheritance, int signal_fd, pid_t *recorder)
{
	/* The recorder leaves sudo behind, and so comes to us. */
	const pid_t sudo = prctl(PR_SET_CHILD_SUBREAPER, 1) ? -1 : fork();
	int status = 0;

	if (sudo < 0)
		return explain_failure(-errno);
	if (sudo == 0)
		become_sudo(arguments, attempt->link_name, inheritance, attempt->complaints);

	const bool interrupted = await_sudo(sudo, signal_fd, &status);

	/* The job's orphans must go where they would have gone. Only a bad argument fails. */
	(void)prctl(PR_SET_CHILD_SUBREAPER, 0);
	if (interrupted) {
		message_error("interrupted while waiting for sudo; nothing was run");
		return -EINTR;
	}

	const int link = sudo_link_accept(attempt->listener, recorder);

	if (link < 0)
		explain_refusal(status, attempt->complaints);
	return link;
}

int sudo_start(char *const *arguments, const struct inheritance *inheritance, int signal_fd,
	       pid_t *recorder)
{
	struct attempt attempt = { .complaints = memfd_create("gtrace-sudo", MFD_CLOEXEC) };

	if (attempt.complaints < 0)
		return explain_failure(-errno);
	attempt.listener = sudo_link_listen(attempt.link_name);

	const int link = attempt.listener < 0
				 ? explain_failure(attempt.listener)
				 : run_sudo(&attempt, arguments, inheritance, signal_fd, recorder);

	if (attempt.listener >= 0)
		(void)close(attempt.listener);
	(void)close(attempt.complaints);
	return link;
}
