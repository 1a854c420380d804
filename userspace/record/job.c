#include "userspace/record/job.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/record/clock.h"

#define EXIT_CANNOT_RUN  126
#define EXIT_NOT_FOUND   127
#define EXIT_SIGNAL_BASE 128

/* A launcher that signals each process in turn is given this long to reach the job. */
#define SIGNAL_HOLD_NS (200 * NS_PER_MS)
/* A signal that the job got this long before we read ours is taken to be the same one. */
#define SAME_SIGNAL_NS NS_PER_S

static int prepare_child(const struct job_setup *setup)
{
	int error = setup->gpu ? gpu_collector_export(setup->gpu) : 0;

	if (!error)
		error = caller_become(setup->caller);
	return error ? error : inheritance_restore(setup->inheritance);
}

/* Waits for the word to go. A successful exec closes the channel; a failure sends a byte first. */
static _Noreturn void run_child(const struct job_setup *setup, int channel)
{
	const char *const name = setup->command[0];
	char byte;

	if (TEMP_FAILURE_RETRY(read(channel, &byte, 1)) != 1)
		_exit(EXIT_RECORDER_FAILED);

	const int error = prepare_child(setup);
	int status = EXIT_RECORDER_FAILED;

	if (error) {
		message_error("cannot prepare to run %s: %s", name, strerror(-error));
	} else {
		(void)execvp(name, setup->command);
		status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
		message_error("cannot run %s: %s; %s", name, strerror(errno),
			      status == EXIT_CANNOT_RUN ? "check that it is an executable file"
			      : setup->caller->through_sudo
				      ? "sudo resets PATH, so give its full path"
				      : "check its name and PATH");
	}
	(void)send(channel, &byte, 1, MSG_NOSIGNAL);
	_exit(status);
}

static void reap(struct job *job, int flags)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(job->pid, &status, flags)) != job->pid)
		return;
	job->running = false;
	job->status =
		WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static bool release_child(const struct job *job, const struct job_setup *setup, int channel)
{
	const int error = setup->is_target ? capture_add_target(job->capture, job->pid) : 0;
	char byte = 0;

	if (error) {
		message_error("cannot select the job for tracing: %s", strerror(-error));
		return false;
	}
	return capture_watch_job(job->capture, job->pid) == 0 &&
	       send(channel, &byte, 1, MSG_NOSIGNAL) == 1 &&
	       TEMP_FAILURE_RETRY(read(channel, &byte, 1)) != 1;
}

static bool cannot_fork(void)
{
	message_error("cannot start a process: %s; check 'ulimit -a' and free memory",
		      strerror(errno));
	return false;
}

/* Whoever is at the other end of a pipe must see it close when the job closes it. */
static void give_up_stdio(void)
{
	const int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	/* If this fails they merely stay open until gtrace exits. */
	if (null < 0)
		return;
	(void)dup2(null, STDIN_FILENO);
	(void)dup2(null, STDOUT_FILENO);
	(void)close(null);
}

bool job_launch(struct job *job, const struct job_setup *setup, struct capture *capture)
{
	int channel[2];

	*job = (struct job){ .status = EXIT_RECORDER_FAILED, .capture = capture };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel))
		return cannot_fork();
	job->pid = fork();
	if (job->pid == 0) {
		(void)close(channel[0]);
		run_child(setup, channel[1]);
	}
	job->running = job->pid > 0 || cannot_fork();
	(void)close(channel[1]);
	give_up_stdio();

	const bool started = job->running && release_child(job, setup, channel[0]);

	(void)close(channel[0]);
	if (job->running && !started)
		reap(job, 0);
	return started;
}

void job_share_signal(struct job *job, int signal)
{
	const size_t index = signal == SIGHUP;

	if (job->held[index].signal)
		return;
	job->held[index].signal = signal;
	job->held[index].received = clock_now();
}

void job_tend(struct job *job)
{
	if (job->running)
		reap(job, WNOHANG);
	for (size_t i = 0; job->running && i < ARRAY_SIZE(job->held); i++) {
		const int signal = job->held[i].signal;
		const uint64_t received = job->held[i].received;

		if (!signal || clock_now() < received + SIGNAL_HOLD_NS)
			continue;
		job->held[i].signal = 0;

		const uint64_t job_got_it = capture_job_signalled_at(job->capture, signal);
		const bool shared = job_got_it > job->held[i].last_settled &&
				    job_got_it + SAME_SIGNAL_NS >= received;

		if (!shared && kill(job->pid, signal))
			message_warning("cannot pass %s on to the job: %s", strsignal(signal),
					strerror(errno));
		job->held[i].last_settled = clock_now();
	}
}
