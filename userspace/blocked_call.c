#include "userspace/blocked_call.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "correlate/side_thread.h"
#include "userspace/doctor/first_line.h"
#include "userspace/record/syscall_names.h"

#define OWN_DESCRIPTORS "/proc/self/fd/"
#define SHOWN_PATH_MAX  400

/* Which argument names a call's file. They go by name, as arm64 lacks the older ones. */
static const struct file_argument {
	bool is_path;
	int index;
	const char *calls;
} file_arguments[] = {
	{ false, 0,
	  " fallocate fcntl fdatasync flock fstat fstatfs fsync ftruncate getdents64 pread64"
	  " pwrite64 read readv sync_file_range write writev " },
	{ false, 1, " sendfile " },
	{ true, 0, " access link lstat open readlink rename stat statfs unlink " },
	{ true, 1,
	  " faccessat faccessat2 linkat newfstatat openat openat2 readlinkat renameat renameat2"
	  " statx unlinkat " },
};

static const struct file_argument *file_argument_of(const char *call)
{
	char word[SYSCALL_NAME_SIZE + 2];

	(void)snprintf(word, sizeof(word), " %s ", call); /* it fits */
	for (size_t i = 0; i < ARRAY_SIZE(file_arguments); i++)
		if (strstr(file_arguments[i].calls, word))
			return &file_arguments[i];
	return NULL;
}

/* The thread may have gone on and freed the string, so the kernel does the reading. */
static void copy_string(uintptr_t address, char path[PATH_MAX])
{
	const struct iovec to = { path, PATH_MAX - 1 };
	const struct iovec from = { (void *)address, PATH_MAX - 1 }; /* NOLINT(performance-*) */
	const ssize_t length = process_vm_readv(getpid(), &to, 1, &from, 1, 0);

	path[MAX(length, 0)] = '\0';
}

/* Leaves "" if it cannot tell. */
static void name_file(bool is_path, uintptr_t argument, char path[PATH_MAX])
{
	char link[PATH_MAX];

	if (is_path)
		copy_string(argument, link);
	else
		(void)snprintf(link, sizeof(link), OWN_DESCRIPTORS "%d", (int)argument);
	if (strncmp(link, OWN_DESCRIPTORS, strlen(OWN_DESCRIPTORS)) == 0) {
		const ssize_t length = readlink(link, path, PATH_MAX - 1);

		path[MAX(length, 0)] = '\0';
	} else {
		memcpy(path, link, strlen(link) + 1);
	}
}

struct blocked_call blocked_call_of(pid_t tid)
{
	char source[64];
	char line[256]; /* "NUMBER ARGUMENT..", with -1 outside a call, or "running" */
	char fallback[SYSCALL_NAME_SIZE];
	char path[PATH_MAX] = "";
	struct blocked_call call;
	char *next = line;

	tid = side_thread_awaited_by(tid) ?: tid;
	(void)snprintf(source, sizeof(source), "/proc/self/task/%d/syscall", tid); /* it fits */

	const long number =
		first_line_read(source, line, sizeof(line)) ? 0 : strtol(line, &next, 10);

	if (next == line)
		return (struct blocked_call){ "a call that /proc does not name" };
	if (number < 0)
		return (struct blocked_call){ "a page fault" };

	const char *const name = syscall_name((uint32_t)number, false, fallback);
	const struct file_argument *const file = file_argument_of(name);

	for (int i = 0; file && i <= file->index; i++) {
		const uintptr_t argument = strtoul(next, &next, 16);

		if (i == file->index)
			name_file(file->is_path, argument, path);
	}
	(void)snprintf(call.text, sizeof(call.text), "%s%s%.*s", name, *path ? " on " : "",
		       SHOWN_PATH_MAX, path);
	return call;
}
