#include "userspace/record/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/record/clock.h"
#include "userspace/record/sudo_link.h"

#define EXIT_CANNOT_RUN  126
#define EXIT_NOT_FOUND   127
#define EXIT_SIGNAL_BASE 128

/* A launcher that signals each process in turn is given this long to reach the job. */
#define SIGNAL_HOLD_NS (200 * NS_PER_MS)
/* A signal that the job got this long before we read ours is taken to be the same one. */
#define SAME_SIGNAL_NS NS_PER_S

/* The child may be stopped, or its program on a dead server, while the rings fill. */
#define LAUNCH_PATIENCE_MS 1000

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
				      ? "sudo resets PATH, so use 'gtrace record --sudo'"
				      : "check its name and PATH");
	}
	(void)send(channel, &byte, 1, MSG_NOSIGNAL);
	_exit(status);
}

static void note_end(struct job *job, int status)
{
	job->running = false;
	job->status = status;
	witness_dismiss(&job->witness);
	if (job->capture)
		capture_note_exit(job->capture, job->pid, status);
}

static void reap(struct job *job)
{
	int status;

	if (waitpid(job->pid, &status, WNOHANG) == job->pid)
		note_end(job, WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status)
						  : WEXITSTATUS(status));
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

bool job_fork(struct job *job, const struct job_setup *setup)
{
	int gate[2];

	job->status = EXIT_RECORDER_FAILED;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
		return cannot_fork();
	job->pid = fork();
	if (job->pid == 0) {
		(void)close(gate[0]);
		run_child(setup, gate[1]);
	}
	job->running = job->pid > 0 || cannot_fork();
	(void)close(gate[1]);
	give_up_stdio();
	if (job->running)
		job->gate = gate[0];
	else
		(void)close(gate[0]);
	return job->running;
}

bool job_is_held(const struct job *job)
{
	return job->gate;
}

static bool has_hooks(const struct job *job)
{
	return job->capture && capture_has_kernel(job->capture);
}

/* False only if it is known to have failed. If it fails later, that is the job's own status. */
static bool await_exec(const struct job *job)
{
	struct pollfd answer = { .fd = job->gate, .events = POLLIN };
	char byte;

	if (TEMP_FAILURE_RETRY(poll(&answer, 1, LAUNCH_PATIENCE_MS)) == 1)
		return read(job->gate, &byte, 1) != 1;
	message_info(
		"the job (pid %d) has not yet started its command; it is recorded once it does",
		job->pid);
	return true;
}

/* A child that has failed exits at once, unless it is stopped. Then it is waited for as a job. */
static void reap_failed_child(struct job *job)
{
	for (int ms = 0; job->running && ms < LAUNCH_PATIENCE_MS; ms++) {
		(void)usleep(1000);
		reap(job);
	}
}

bool job_release(struct job *job, bool may_run)
{
	const int error = may_run && !has_hooks(job) ? witness_start(&job->witness) : 0;
	const char byte = 0;

	if (error)
		message_warning("the job may get a SIGTERM or SIGHUP twice: %s; check 'ulimit -u'",
				strerror(-error));

	const bool started =
		may_run && send(job->gate, &byte, 1, MSG_NOSIGNAL) == 1 && await_exec(job);

	(void)close(job->gate);
	job->gate = 0;
	if (!started)
		reap_failed_child(job);
	return started;
}

/* Whether the front has sent something other than the job's end. Its own end counts as that. */
static bool hear_front(struct job *job, bool waits)
{
	struct sudo_message news;
	const int error = sudo_link_receive(job->front_link, waits, &news);

	if (error == -EAGAIN)
		return false;
	if (error || news.word == SUDO_ENDED) {
		note_end(job, error ? EXIT_RECORDER_FAILED : news.value);
		return false;
	}
	if (news.word == SUDO_FORKED) {
		job->pid = news.value;
		job->running = true;
	}
	return true;
}

static bool ask_front(struct job *job, enum sudo_word word, int value)
{
	/* If the front is gone, hearing it says so. */
	(void)sudo_link_send(job->front_link, word, value);
	return hear_front(job, true);
}

static bool fork_at_front(struct job *job, const struct job_setup *setup)
{
	int error = setup->gpu ? gpu_collector_export(setup->gpu) : 0;

	if (!error)
		error = sudo_link_send_variables(job->front_link);
	if (error)
		message_error("cannot prepare to run %s: %s", setup->command[0], strerror(-error));
	return !error && ask_front(job, SUDO_FORK, 0);
}

static bool watch(const struct job *job, const struct job_setup *setup)
{
	const int error = setup->is_target ? capture_add_target(job->capture, job->pid) : 0;

	if (error)
		message_error("cannot select the job for tracing: %s", strerror(-error));
	return !error && capture_watch_job(job->capture, job->pid) == 0;
}

bool job_launch(struct job *job, const struct job_setup *setup, struct capture *capture)
{
	*job = (struct job){ .status = EXIT_RECORDER_FAILED,
			     .front_link = setup->front_link,
			     .capture = capture };
	if (!(job->front_link ? fork_at_front(job, setup) : job_fork(job, setup)))
		return false;

	const bool may_run = watch(job, setup);
	const bool started =
		job->front_link ? ask_front(job, SUDO_RELEASE, may_run) : job_release(job, may_run);

	if (started)
		capture_note_launch(capture);
	return started;
}

void job_share_signal(struct job *job, int signal)
{
	const size_t index = signal == SIGHUP;

	/* The front does its own sharing. */
	if (job->front_link || job->held[index].signal)
		return;
	job->held[index].signal = signal;
	job->held[index].received = clock_now();
}

void job_tend(struct job *job)
{
	if (job->running && job->front_link)
		(void)hear_front(job, false);
	else if (job->running)
		reap(job);
	for (size_t i = 0; job->running && i < ARRAY_SIZE(job->held); i++) {
		const int signal = job->held[i].signal;
		const uint64_t received = job->held[i].received;

		if (!signal || clock_now() < received + SIGNAL_HOLD_NS)
			continue;
		job->held[i].signal = 0;

		const uint64_t job_got_it =
			has_hooks(job) ? capture_job_signalled_at(job->capture, signal)
				       : witness_signalled_at(&job->witness, job->pid, signal);
		const bool shared = job_got_it > job->held[i].last_settled &&
				    job_got_it + SAME_SIGNAL_NS >= received;

		if (!shared && kill(job->pid, signal))
			message_warning("cannot pass %s on to the job: %s", strsignal(signal),
					strerror(errno));
		job->held[i].last_settled = clock_now();
	}
}
