#include <stdio.h>
#include <stdlib.h>

#include "userspace/arguments.h"
#include "userspace/commands/commands.h"
#include "userspace/message.h"
#include "userspace/record/gpu_diagnostics.h"
#include "userspace/record/gpu_environment.h"

/* clang-format off */
static const char usage[] =
	"usage: gtrace env\n"
	"\n"
	"Prints shell commands that load the CUDA and NVTX injection into every later\n"
	"job. It lies dormant there until 'gtrace record' wakes it, with -p, --cgroup or\n"
	"-a. No privilege is needed.\n"
	"\n"
	"Examples:\n"
	"  eval \"$(gtrace env)\"\n"
	"  python train.py &\n"
	"  sudo gtrace record -p $! -d 10\n";
/* clang-format on */

static const struct option flags[] = {
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

int command_env(int argc, char **argv)
{
	const int flag = arguments_next(argc, argv, ":h", flags);
	struct gpu_diagnostics_printer printer = { 0 };
	const struct record_sink warnings = gpu_diagnostics_printer_sink(&printer);
	struct gpu_environment environment;

	if (flag == 'h') {
		printf("%s", usage);
		return EXIT_SUCCESS;
	}
	if (flag != -1)
		return EXIT_USAGE;
	if (optind < argc) {
		message_error("unexpected '%s'; run 'eval \"$(gtrace env)\"' and then the job",
			      argv[optind]);
		return EXIT_USAGE;
	}
	if (gpu_environment_prepare(&environment, &warnings) || !environment.library[0])
		return EXIT_FAILURE;
	gpu_environment_print(&environment);
	return EXIT_SUCCESS;
}
