#include "userspace/record/sudo_front.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/record/destination.h"
#include "userspace/record/sudo_link.h"
#include "userspace/record/sudo_start.h"

#define POLL_MS 100

struct front {
	const struct record_options *options;
	struct inheritance inheritance;
	int signal_fd;
	int link;       /* -1 once it has closed */
	int lifeline;   /* only ever closed */
	pid_t recorder; /* 0 once it has exited */
	int status;
	struct job job;
};

static int send_lifeline(struct front *front)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	front->lifeline = ends[1];

	const int error = sudo_link_send_descriptor(front->link, SUDO_LIFELINE, ends[0]);

	(void)close(ends[0]);
	return error;
}

/* sudoers may have named another. */
static int send_directory(const struct front *front)
{
	const int fd = open(".", O_PATH | O_CLOEXEC);

	/* Then no relative path would work for the caller either. */
	if (fd < 0)
		return 0;

	const int error = sudo_link_send_descriptor(front->link, SUDO_DIRECTORY, fd);

	(void)close(fd);
	return error;
}

static int brief_recorder(struct front *front, const char *output)
{
	int error = sudo_link_send_variables(front->link);

	if (!error)
		error = sudo_link_send_descriptor(front->link, SUDO_STDERR, STDERR_FILENO);
	if (!error)
		error = send_directory(front);
	if (!error)
		error = send_lifeline(front);
	if (!error)
		error = sudo_link_send_text(front->link, SUDO_OUTPUT, 0, output);
	if (error)
		message_error(
			"cannot instruct the recorder that sudo started: %s; try 'sudo gtrace'",
			strerror(-error));
	return error;
}

/* A recorder that no longer listens has exited, and is reaped in due course. */
static void tell(const struct front *front, enum sudo_word word, int value)
{
	if (front->link >= 0)
		(void)sudo_link_send(front->link, word, value);
}

static void signal_recorder(const struct front *front, int signal)
{
	if (front->recorder && kill(front->recorder, signal))
		message_warning("cannot pass %s on to the recorder: %s", strsignal(signal),
				strerror(errno));
}

static void fork_job(struct front *front)
{
	const struct caller self = { .uid = geteuid(), .gid = getegid() };
	const struct job_setup setup = { .command = front->options->command,
					 .caller = &self,
					 .inheritance = &front->inheritance };

	if (job_fork(&front->job, &setup))
		tell(front, SUDO_FORKED, front->job.pid);
	else
		tell(front, SUDO_ENDED, front->job.status);
}

static void release_job(struct front *front, bool may_run)
{
	if (job_release(&front->job, may_run))
		tell(front, SUDO_STARTED, 0);
	else
		tell(front, SUDO_ENDED, front->job.status);
}

static void hang_up(struct front *front)
{
	if (front->link >= 0)
		(void)close(front->link);
	front->link = -1;
	if (job_is_held(&front->job))
		release_job(front, false);
}

static void serve(struct front *front)
{
	struct sudo_message request;
	const int error = sudo_link_receive(front->link, false, &request);

	if (error == -EAGAIN)
		return;
	if (!error && request.word == SUDO_FORK && front->options->command && !front->job.pid)
		fork_job(front);
	else if (!error && request.word == SUDO_RELEASE && job_is_held(&front->job))
		release_job(front, request.value);
	else
		hang_up(front);
}

static void reap_recorder(struct front *front)
{
	int status;

	if (!front->recorder || waitpid(front->recorder, &status, WNOHANG) <= 0)
		return;
	front->recorder = 0;
	if (WIFEXITED(status))
		front->status = WEXITSTATUS(status);
	else
		message_error("the recorder was killed: %s; 'gtrace report' reads what it left%s",
			      strsignal(WTERMSIG(status)),
			      front->job.running ? " (the job runs on)" : "");
}

static void handle_signals(struct front *front)
{
	const bool was_running = front->job.running;

	/* The recorder has left the terminal and the process group, so it gets none by itself. */
	for (int signal; (signal = inheritance_next_signal(front->signal_fd));) {
		if (signal == SIGTERM || signal == SIGHUP)
			job_share_signal(&front->job, signal);
		if (signal != SIGCHLD)
			signal_recorder(front, signal);
	}
	reap_recorder(front);
	if (!job_is_held(&front->job))
		job_tend(&front->job);
	if (was_running && !front->job.running) {
		tell(front, SUDO_ENDED, front->job.status);
		signal_recorder(front, SIGCHLD);
	}
}

static void attend(struct front *front)
{
	while (front->recorder || front->job.running) {
		struct pollfd fds[] = {
			{ .fd = front->signal_fd, .events = POLLIN },
			{ .fd = front->link, .events = POLLIN },
		};

		/* Whatever ends the wait, both are looked at next. */
		(void)poll(fds, ARRAY_SIZE(fds), POLL_MS);
		if (front->link >= 0)
			serve(front);
		handle_signals(front);
	}
}

static void run(struct front *front, char *const *arguments, const char *output)
{
	front->link =
		sudo_start(arguments, &front->inheritance, front->signal_fd, &front->recorder);
	if (front->link < 0)
		return;
	if (brief_recorder(front, output))
		hang_up(front);
	attend(front);
	hang_up(front);
	if (front->lifeline >= 0)
		(void)close(front->lifeline);
}

int sudo_front_run(const struct record_options *options, char *const *arguments)
{
	struct front front = { .options = options, .lifeline = -1, .status = EXIT_RECORDER_FAILED };
	/* Only this process has the variables and the pid that the user means. */
	char *const output = destination_settle(options->output);

	if (!output)
		return front.status;
	front.signal_fd = inheritance_take_over(&front.inheritance);
	if (front.signal_fd < 0) {
		message_error("cannot handle signals: %s", strerror(-front.signal_fd));
	} else {
		run(&front, arguments, output);
		(void)close(front.signal_fd);
	}
	free(output);
	return front.status;
}
