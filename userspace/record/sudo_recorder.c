#include "userspace/record/sudo_recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "userspace/message.h"
#include "userspace/record/sudo_link.h"

/*
 * While sudo runs it may hold the terminal in raw mode and read it, as `use_pty` has it do. So the
 * recorder goes on in a child, and the parent lets sudo exit as soon as `*detached` is closed.
 */
static int detach(int *detached)
{
	int ends[2];
	char byte;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;

	const pid_t child = fork();
	const int error = child < 0 ? -errno : 0;

	if (child > 0) {
		(void)close(ends[1]);
		_exit(TEMP_FAILURE_RETRY(read(ends[0], &byte, 1)) ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	(void)close(ends[0]);
	*detached = ends[1];
	return error || setsid() >= 0 ? error : -errno;
}

static int disconnect_from_sudo(void)
{
	const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	const int error = null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0
				  ? -errno
				  : 0;

	if (null >= 0)
		(void)close(null);
	return error;
}

/* Returns the link. If it fails, the front quotes the message. */
static int connect_to_front(const char *link_name)
{
	struct caller caller;
	int detached = -1;

	caller_find(&caller);

	int result = caller.through_sudo ? detach(&detached) : -EPERM;

	/* With the caller's real id, the front may signal this process, though not trace it. */
	if (!result)
		result = setresuid(caller.uid, 0, 0) ? -errno : disconnect_from_sudo();
	if (!result)
		result = sudo_link_connect(link_name, caller.uid);
	if (result < 0)
		message_error("cannot reach the 'record --sudo' that asked for this: %s",
			      strerror(-result));
	if (detached >= 0)
		(void)close(detached);
	return result;
}

/* The recording ends with the front, as though that had passed on a SIGTERM. */
static int watch_lifeline(int fd)
{
	if (fcntl(fd, F_SETOWN, getpid()) || fcntl(fd, F_SETSIG, SIGTERM) ||
	    fcntl(fd, F_SETFL, O_ASYNC))
		return -errno;
	return 0;
}

static int adopt_descriptor(enum sudo_descriptor role, int fd)
{
	if (role == SUDO_LIFELINE)
		return watch_lifeline(fd);

	const int result = role == SUDO_STDERR ? dup2(fd, STDERR_FILENO) : fchdir(fd);
	const int error = result < 0 ? -errno : 0;

	(void)close(fd);
	return error;
}

static int take_briefing(int link, struct sudo_message *message)
{
	int error = sudo_link_receive(link, true, message);

	while (!error && message->word == SUDO_DESCRIPTOR) {
		error = adopt_descriptor((enum sudo_descriptor)message->value, message->fd);
		if (!error)
			error = sudo_link_receive(link, true, message);
	}
	return error || message->word == SUDO_OUTPUT ? error : -EPROTO;
}

int sudo_recorder_run(const struct record_options *options, const char *link_name)
{
	struct record_options briefed = *options;
	struct sudo_message output;
	int status = EXIT_RECORDER_FAILED;

	briefed.front_link = connect_to_front(link_name);
	if (briefed.front_link < 0)
		return status;

	const int error = take_briefing(briefed.front_link, &output);

	briefed.output = output.text;
	if (!error)
		status = recorder_run(&briefed);
	else if (error != -EPIPE)
		message_error(
			"the recorder cannot take over from its caller: %s; try 'sudo gtrace'",
			strerror(-error));
	(void)close(briefed.front_link);
	return status;
}
