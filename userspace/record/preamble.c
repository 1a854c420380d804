#include "userspace/record/preamble.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/commands/commands.h"
#include "userspace/record/diagnose.h"
#include "userspace/record/sources.h"
#include "userspace/shell_quote.h"

/* As it would be typed into a shell. */
static int write_command(const struct record_sink *sink, char *const *command)
{
	char *text = NULL;
	size_t size;
	FILE *const out = open_memstream(&text, &size);
	int error = -ENOMEM;

	if (!out)
		return error;
	for (char *const *word = command; *word; word++) {
		(void)fputs(word == command ? "" : " ", out);
		shell_quote(out, *word);
	}
	if (!(ferror(out) | fclose(out)))
		error = record_put(sink,
				   &(struct record){ RECORD_META, .meta = { "command", text, 0 } });
	free(text);
	return error;
}

static int describe_sources(const struct record_sink *sink, const struct record_options *options)
{
	const unsigned int left_out = options->capture.left_out;
	const unsigned int off = left_out | (options->no_cuda ? SOURCE_CUDA : 0U) |
				 (options->capture.sample_hz ? 0U : SOURCE_SAMPLES);
	const int error = sources_describe(sink, SOURCES_ALL & ~off, left_out);

	if (error || !options->no_cuda || (left_out & SOURCE_CUDA))
		return error;
	return diagnose(sink, SEVERITY_INFO, "cuda-off",
			"CUDA and NVTX were not recorded, because of --no-cuda");
}

static const char *scope(const struct record_options *options)
{
	if (options->capture.all_tasks)
		return "all";
	if (options->cgroup)
		return "cgroup";
	return options->pid_count ? "pids" : "command";
}

/* With these, a merge can tell if two recordings share a clock and pids. They may be hidden. */
static int describe_identity(const struct record_sink *sink)
{
	FILE *const file = fopen("/proc/sys/kernel/random/boot_id", "re");
	char boot[sizeof("01234567-0123-0123-0123-0123456789ab")];
	struct stat pids;
	int error = 0;

	if (file && fgets(boot, sizeof(boot), file))
		error = record_put(sink,
				   &(struct record){ RECORD_META, .meta = { "boot_id", boot, 0 } });
	if (file)
		(void)fclose(file); /* it was only read */
	if (error || stat("/proc/self/ns/pid", &pids))
		return error;
	return record_put(sink, &(struct record){ RECORD_META, .meta = { "pid_namespace", NULL,
									 (int64_t)pids.st_ino } });
}

int preamble_write(const struct record_sink *sink, const struct record_options *options)
{
	struct utsname system;
	int error = uname(&system) ? -errno : 0;
	const struct record_meta entries[] = {
		{ "gtrace_version", GTRACE_VERSION, 0 },
		{ "host", system.nodename, 0 },
		{ "kernel", system.release, 0 },
		{ "arch", system.machine, 0 },
		{ "cpus", NULL, sysconf(_SC_NPROCESSORS_ONLN) },
		{ "scope", scope(options), 0 },
		{ "min_duration_ns", NULL, (int64_t)options->capture.min_duration },
	};

	for (size_t i = 0; !error && i < ARRAY_SIZE(entries); i++)
		error = record_put(sink, &(struct record){ RECORD_META, .meta = entries[i] });
	if (!error)
		error = describe_identity(sink);
	if (!error && options->cgroup)
		error = record_put(
			sink,
			&(struct record){ RECORD_META, .meta = { "cgroup", options->cgroup, 0 } });
	if (!error && options->command)
		error = write_command(sink, options->command);
	return error ? error : describe_sources(sink, options);
}
