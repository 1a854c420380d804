/*
 * The tarball's bin/gtrace. It has the bundled loader run the program on the bundled libraries.
 * The job inherits the environment, so this sets no variable, and is not a script: shells do.
 *
 * The loader becomes /proc/self/exe. It is named gtrace for the sake of `ps`, and lies in libexec,
 * from where the program finds the injection in ../lib/gtrace. For `record --sudo`, the program
 * finds this launcher in its argv[0].
 */
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

/* As gtrace's own failures. */
#define EXIT_LAUNCHER 125

static char *join(const char *first, const char *second)
{
	char *joined;

	if (asprintf(&joined, "%s%s", first, second) < 0)
		err(EXIT_LAUNCHER, "cannot start");
	return joined;
}

int main(int argc, char **argv)
{
	/* `gtrace doctor` must still find the driver that a job would. */
	const char *const users_path = getenv("LD_LIBRARY_PATH");
	char bin[PATH_MAX];

	if (!realpath("/proc/self/exe", bin))
		err(EXIT_LAUNCHER, "mount /proc; cannot find its own folder");
	/* Handing them to a loader would hand them to whatever LD_PRELOAD names. */
	if (getxattr(bin, "security.capability", NULL, 0) > 0)
		warnx("capabilities set on the tarball's gtrace have no effect; use 'record --sudo'");
	*strrchr(bin, '/') = '\0';

	char *const prefix[] = {
		join(bin, "/../libexec/gtrace"),
		join("--library-path", ""),
		users_path && *users_path ? join("$ORIGIN:", users_path) : join("$ORIGIN", ""),
		join("--argv0", ""),
		join(bin, "/gtrace"),
		join(bin, "/../libexec/program"),
	};
	const size_t prefix_count = sizeof(prefix) / sizeof(prefix[0]);
	char **const command = calloc(prefix_count + (size_t)argc + 1, sizeof(*command));

	if (!command)
		err(EXIT_LAUNCHER, "cannot start");
	memcpy(command, prefix, sizeof(prefix));
	for (int i = 1; i < argc; i++)
		command[prefix_count + (size_t)i - 1] = argv[i];
	execv(command[0], command);
	err(EXIT_LAUNCHER, "link to bin/gtrace, or copy its whole folder; cannot run %s",
	    command[0]);
}
