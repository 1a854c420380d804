#include "userspace/record/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "correlate/format.h"
#include "userspace/commands/commands.h"
#include "userspace/message.h"
#include "userspace/record/launcher.h"
#include "userspace/safe_path.h"
#include "userspace/stacks/file_access.h"
#include "userspace/trace_output.h"

#define TRACE_EXTENSION  ".sqlite"
#define DUMP_TAG         "dump"
#define ALTERNATIVES_MAX 100000

/* Each of the expand functions returns what follows the text that it took, or NULL. */

static const char *expand_variable(const char *braces, FILE *out)
{
	const char *const end = braces[0] == '{' ? strchr(braces, '}') : NULL;
	char name[NAME_MAX];

	if (!end) {
		message_error("-o: %%q lacks its variable; write it as %%q{RANK}");
		return NULL;
	}
	(void)snprintf(name, sizeof(name), "%.*s", (int)(end - braces - 1), braces + 1);

	const char *const value = getenv(name);

	if (!value) {
		message_error(
			"-o: the variable %s is not set; export it (sudo drops it, and --sudo does not)",
			name);
		return NULL;
	}
	(void)fputs(value, out);
	return end + 1;
}

static const char *expand_one(const char *text, FILE *out)
{
	struct utsname system;

	if (text[0] != '%' || text[1] == '%') {
		(void)fputc(text[0], out);
		return text + (text[0] == '%' ? 2 : 1);
	}
	if (text[1] == 'q')
		return expand_variable(text + 2, out);
	if (text[1] == 'h' && uname(&system) == 0) {
		(void)fputs(system.nodename, out);
	} else if (text[1] == 'p') {
		(void)fprintf(out, "%d", getpid());
	} else if (text[1] == 'r' && launcher_own_rank() != LAUNCHER_NO_RANK) {
		(void)fprintf(out, "%lld", (long long)launcher_own_rank());
	} else if (text[1] == 'r') {
		message_error(
			"-o: %%r has no rank to stand for; start gtrace by mpirun, srun or torchrun (sudo drops their variables, and --sudo does not)");
		return NULL;
	} else {
		message_error("-o: cannot expand '%.2s'; use %%h, %%p, %%r, %%q{VAR} or %%%%",
			      text);
		return NULL;
	}
	return text + 2;
}

static char *expand(const char *pattern)
{
	char *path = NULL;
	size_t size;
	FILE *const out = open_memstream(&path, &size);

	while (out && pattern && *pattern)
		pattern = expand_one(pattern, out);
	if (!out || (ferror(out) | fclose(out)))
		message_error("out of memory");
	else if (pattern)
		return path;
	free(path);
	return NULL;
}

/* Only an earlier run's trace is displaced: not a quicker rank's, nor one at a name we chose. */
static bool must_spare(const struct destination *destination, bool is_our_choice)
{
	struct stat status;

	return lstat(destination->path, &status) == 0 &&
	       (is_our_choice || file_identity_of(&status).modified > destination->asked_at);
}

const char *destination_default(void)
{
	return launcher_started_several() ? DEFAULT_RANK_TRACE : DEFAULT_TRACE;
}

char *destination_settle(const char *pattern)
{
	char *const path = expand(pattern);
	char *const settled = path ? calloc(2 * strlen(path) + 1, 1) : NULL;

	if (path && !settled)
		message_error("out of memory");
	for (size_t from = 0, to = 0; settled && path[from]; from++) {
		if (path[from] == '%')
			settled[to++] = '%';
		settled[to++] = path[from];
	}
	free(path);
	return settled;
}

static char *numbered(const char *path, const char *tag, unsigned int number)
{
	const char *const dot = strrchr(path, '.');
	const char *const extension =
		dot && strcmp(dot, TRACE_EXTENSION) == 0 ? dot : path + strlen(path);
	char *name;

	if (!number)
		return strdup(path);
	return asprintf(&name, "%.*s.%s%u%s", (int)(extension - path), path, tag, number,
			extension) < 0
		       ? NULL
		       : name;
}

static int try_name(struct destination *destination, const char *path, const char *tag,
		    unsigned int number)
{
	struct trace_file *const spool = &destination->spool;
	struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET };

	destination_close(destination);
	destination->path = numbered(path, tag, number);
	if (!destination->path ||
	    asprintf(&spool->path, "%s" SPOOL_SUFFIX, destination->path) < 0) {
		spool->path = NULL;
		return -ENOMEM;
	}
	spool->kind = TRACE_SPOOL;
	spool->fd = safe_path_open(spool->path, O_RDWR | O_CREAT | O_EXCL);
	if (spool->fd < 0)
		return spool->fd;
	/* Holding the spool, we can tell. */
	if (must_spare(destination, number)) {
		destination_discard(destination);
		return -EEXIST;
	}
	/* The lock only tells readers that the recording is live, so it is fine to go without. */
	(void)fcntl(spool->fd, F_OFD_SETLK, &lock);
	return 0;
}

static int claim(struct destination *destination, const char *path, const struct caller *caller)
{
	unsigned int number = 0;
	int error = try_name(destination, path, "", number);

	while (error == -EEXIST && ++number < ALTERNATIVES_MAX)
		error = try_name(destination, path, "", number);
	if (error == -EACCES && caller->through_sudo)
		message_error(
			"cannot create %s as user %u, who ran sudo; choose another place with -o, or unset SUDO_UID",
			path, caller->uid);
	else if (error)
		message_error("cannot create %s: %s; choose another place with -o", path,
			      safe_path_strerror(error));
	else if (number)
		message_info("%s is taken by another recording, so this one goes to %s", path,
			     destination->path);
	return error;
}

int destination_create(const char *pattern, const struct caller *caller,
		       struct destination *destination)
{
	char *const path = expand(pattern);
	int error = path ? trace_output_check(path) : -EINVAL;

	*destination = (struct destination){ .spool.fd = -1, .asked_at = caller->asked_at };
	if (!error)
		error = claim(destination, path, caller);
	if (error)
		destination_close(destination);
	free(path);
	return error;
}

int destination_create_dump(const char *path, struct destination *destination)
{
	int error = -EEXIST;

	*destination = (struct destination){ .spool.fd = -1 };
	for (unsigned int number = 1; error == -EEXIST; number++)
		error = try_name(destination, path, DUMP_TAG, number);
	if (error) {
		message_error("cannot create a dump beside %s: %s; see to that directory", path,
			      safe_path_strerror(error));
		destination_close(destination);
	}
	return error;
}

void destination_discard(const struct destination *destination)
{
	const int error = destination->spool.fd < 0 ? 0 : safe_path_unlink(destination->spool.path);

	if (error)
		message_warning("cannot remove the empty %s: %s", destination->spool.path,
				safe_path_strerror(error));
}

void destination_close(struct destination *destination)
{
	trace_file_close(&destination->spool);
	free(destination->path);
	destination->path = NULL;
}
