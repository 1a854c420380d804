#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/commands/commands.h"
#include "userspace/message.h"
#include "userspace/record/caller.h"
#include "userspace/watchdog.h"

struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
};

static const struct command commands[] = {
	{ "record", command_record, "record a command, running processes or the whole system" },
	{ "report", command_report, "summarise a trace" },
	{ "why", command_why, "name the cause of each stall" },
	{ "view", command_view, "write a page with the stalls, a timeline and flame graphs" },
	{ "diff", command_diff, "say what got slower or faster between two traces" },
	{ "script", command_script, "list a trace's events in time order" },
	{ "export", command_export, "write a trace for other tools, such as flame graphs" },
	{ "import", command_import, "make a trace of an nsys export, PyTorch profile or spool" },
	{ "merge", command_merge, "join the traces of ranks or hosts into one timeline" },
	{ "doctor", command_doctor, "check what this machine can record, and how to mend it" },
	{ "env", command_env, "print the variables that let running GPU jobs be recorded later" },
};

/* clang-format off */
static const char help_head[] =
	"usage: gtrace VERB [FLAGS]\n"
	"\n"
	"Records what the kernel did to every thread of a job and what the GPU did for\n"
	"it, in one SQLite file. Then it follows each stall to its cause.\n"
	"\n";

static const char help_tail[] =
	"\n"
	"  --version  print the version\n"
	"\n"
	"'gtrace help VERB' lists a verb's flags, with examples.\n"
	"\n"
	"Examples:\n"
	"  gtrace record --sudo -- python train.py    writes " DEFAULT_TRACE "\n"
	"  gtrace why                                 what held the job up\n"
	"  gtrace report                              where the time went\n";
/* clang-format on */

/* Write errors on stdout are caught once, in main(). */
static void print_usage(void)
{
	printf("%s", help_head);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-8s %s\n", commands[i].name, commands[i].summary);
	printf("%s", help_tail);
}

/* Without this, a trace could be opened as descriptor 2 and have messages written into it. */
static int occupy_closed_stdio(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
			return -errno;
	}
	return 0;
}

/* Under sudo, a verb that has no use for root runs as the caller, and so do its files and pager. */
static int run(const struct command *command, int argc, char **argv)
{
	const bool needs_root = command->run == command_record || command->run == command_doctor;

	if (!needs_root && caller_give_up_root())
		return EXIT_FAILURE;
	/* The recorder starts its own watchdog, once it has noted what the job is to inherit. */
	if (command->run == command_record)
		message_stop_waiting_for_reader();
	else if (watchdog_start(EXIT_FAILURE))
		return EXIT_USAGE;
	return command->run(argc, argv);
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2) {
		message_error("no verb given; see 'gtrace --help'");
		return EXIT_USAGE;
	}

	const bool is_help_on_verb = argc > 2 && strcmp(argv[1], "help") == 0;
	char *const verb = argv[is_help_on_verb ? 2 : 1];
	char *ask_for_help[] = { verb, (char[]){ "--help" }, NULL };

	if (strcmp(verb, "--help") == 0 || strcmp(verb, "-h") == 0 || strcmp(verb, "help") == 0) {
		print_usage();
		return EXIT_SUCCESS;
	}
	if (strcmp(verb, "--version") == 0) {
		printf("gtrace %s\n", GTRACE_VERSION);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(verb, commands[i].name) != 0)
			continue;
		return is_help_on_verb ? run(&commands[i], 2, ask_for_help)
				       : run(&commands[i], argc - 1, argv + 1);
	}
	message_error("unknown %s '%s'; see 'gtrace --help'", verb[0] == '-' ? "flag" : "verb",
		      verb);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	if (occupy_closed_stdio())
		return EXIT_FAILURE;
	/* Counting SQLite's memory takes a lock for each allocation. Failing costs only time. */
	(void)sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

	const int status = dispatch(argc, argv);

	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	message_error("cannot write the output: %s; check where it is redirected", strerror(errno));
	return status ? status : EXIT_FAILURE;
}
