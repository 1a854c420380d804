#include "userspace/report/pager.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#include "userspace/watchdog.h"

/* Quit if it all fits on one screen, pass colours on, and leave the text on the screen. */
#define LESS_DEFAULTS "FRX"

static pid_t pager_pid;
static int pager_fd = -1;
static int saved_stderr = -1;

static int spawn(char *const *argv, int input)
{
	posix_spawn_file_actions_t actions;
	int err = posix_spawn_file_actions_init(&actions);

	if (err)
		return -err;
	err = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	if (!err)
		err = posix_spawnp(&pager_pid, argv[0], &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return -err;
}

/* A shell runs only what needs one: it would start even if the pager is not installed. */
static int spawn_command(const char *command, int input)
{
	wordexp_t words;

	if (wordexp(command, &words, WRDE_NOCMD)) {
		const char *const shell[] = { "/bin/sh", "-c", command, NULL };

		return spawn((char *const *)shell, input);
	}

	const int err = words.we_wordc ? spawn(words.we_wordv, input) : -ENOENT;

	wordfree(&words);
	return err;
}

static void restore_stderr(void)
{
	if (saved_stderr < 0)
		return;
	/* The pager must see the end of its input even if stderr cannot be had back. */
	if (dup2(saved_stderr, STDERR_FILENO) < 0)
		close(STDERR_FILENO);
	close(saved_stderr);
	saved_stderr = -1;
}

static void wait_for_pager(void)
{
	while (waitpid(pager_pid, NULL, 0) < 0 && errno == EINTR)
		continue;
}

/* Dying before the pager would leave it and the shell fighting over the terminal. */
static void die_after_pager(int signal_number)
{
	restore_stderr();
	close(pager_fd);
	wait_for_pager();
	(void)raise(signal_number);
}

static void handle_signal(int signal_number, void (*handler)(int))
{
	const struct sigaction action = { .sa_handler = handler, .sa_flags = (int)SA_RESETHAND };

	/* This fails only for a signal that does not exist. */
	(void)sigaction(signal_number, &action, NULL);
}

static bool start_process(void)
{
	const char *const command = getenv("PAGER");
	int ends[2];

	if (setenv("LESS", LESS_DEFAULTS, 0) || pipe2(ends, O_CLOEXEC))
		return false;

	const int err = spawn_command(command ? command : "less -R", ends[0]);

	close(ends[0]);
	if (err)
		close(ends[1]);
	else
		pager_fd = ends[1];
	return !err;
}

FILE *pager_start(void)
{
	if (!start_process())
		return NULL;

	FILE *const input = fdopen(pager_fd, "w");

	if (!input) {
		close(pager_fd);
		wait_for_pager();
		return NULL;
	}
	watchdog_stop();
	handle_signal(SIGPIPE, SIG_IGN);
	handle_signal(SIGINT, die_after_pager);
	if (isatty(STDERR_FILENO))
		saved_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (saved_stderr >= 0 && dup2(pager_fd, STDERR_FILENO) < 0)
		restore_stderr();
	return input;
}

void pager_finish(FILE *input)
{
	/* A pipe can fail only because the pager has quit. */
	(void)fflush(input);
	/* From here Ctrl-C is the pager's own business. */
	handle_signal(SIGINT, SIG_IGN);
	restore_stderr();
	(void)fclose(input);
	wait_for_pager();
	handle_signal(SIGINT, SIG_DFL);
}
