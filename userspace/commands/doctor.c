#include <stdio.h>
#include <stdlib.h>

#include "userspace/arguments.h"
#include "userspace/commands/commands.h"
#include "userspace/doctor/checks.h"
#include "userspace/message.h"

/* clang-format off */
static const char help[] =
	"usage: gtrace doctor\n"
	"\n"
	"Checks the kernel, your privileges, the CUDA driver, CUPTI and other profilers,\n"
	"and says how to mend what stands in the way. Run it as you would run\n"
	"'gtrace record': with the same sudo, container and environment.\n"
	"\n"
	"Exits with 1 if gtrace cannot record the kernel's events. A machine needs no GPU\n"
	"to pass.\n"
	"\n"
	"Examples:\n"
	"  gtrace doctor         what you can record as yourself\n"
	"  sudo gtrace doctor    and what root can\n";
/* clang-format on */

int command_doctor(int argc, char **argv)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const int flag = arguments_next(argc, argv, ":h", options);
	struct caller caller;

	if (flag == 'h') {
		printf("%s", help);
		return EXIT_SUCCESS;
	}
	if (flag != -1)
		return EXIT_USAGE;
	if (optind < argc) {
		message_error("unexpected argument '%s'; doctor takes none", argv[optind]);
		return EXIT_USAGE;
	}
	if (caller_assume_file_access(&caller))
		return EXIT_FAILURE;
	return checks_run(&caller) ? EXIT_SUCCESS : EXIT_FAILURE;
}
