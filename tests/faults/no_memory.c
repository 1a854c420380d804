/*
 * Preloaded, it shows what a program does when each of its allocations fails, or each
 * FAIL_EVERY'th.
 *
 * Running it afresh for each would take ten minutes. So it forks at the allocation. The child goes
 * on in a copy of the working directory, "../copy", and there the allocation fails; with
 * FAIL_FOR_GOOD, so do all later ones. The parent prints the allocation's number and the child's
 * wait status, and goes on unharmed when it has read a byte. The child's stderr is in "../stderr".
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define COPY            "../copy"
#define DESCRIPTORS_MAX 16
#define EXIT_SHIM       99

/* glibc's allocator, under the names that cannot be replaced. */
void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *old, size_t size) __asm__("__libc_realloc");

static unsigned long made;
static unsigned long interval; /* 0 while the shim is at work, and in a child */
static bool keeps_failing;

__attribute__((constructor)) static void read_plan(void)
{
	const char *const every = getenv("FAIL_EVERY");

	interval = every ? strtoul(every, NULL, 10) : 1;
}

static int must(long result, const char *what)
{
	if (result < 0)
		err(EXIT_SHIM, "%s", what);
	return (int)result;
}

static void fill(int copy, int original)
{
	for (off_t offset = 0; must(sendfile(copy, original, &offset, INT_MAX), "sendfile");)
		continue;
}

/* Every descriptor of the original is pointed at the copy. */
static void redirect(const struct stat *original, int copy)
{
	for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS_MAX; fd++) {
		struct stat status;

		if (fstat(fd, &status) == 0 && status.st_dev == original->st_dev &&
		    status.st_ino == original->st_ino)
			must(dup2(copy, fd), "dup2");
	}
}

static void copy_entry(int directory, const char *name)
{
	const int original = must(open(name, O_RDONLY), name);
	const int copy = must(openat(directory, name, O_RDWR | O_CREAT, 0600), name);
	struct stat status;

	must(fstat(original, &status), name);
	fill(copy, original);
	must(close(original), name);
	redirect(&status, copy);
	must(close(copy), name);
}

static void copy_nameless_files(int directory)
{
	for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS_MAX; fd++) {
		struct stat status;

		if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_nlink)
			continue;

		const int copy =
			must(openat(directory, ".", O_RDWR | O_TMPFILE, 0600), "O_TMPFILE");

		fill(copy, fd);
		redirect(&status, copy);
		must(close(copy), "close");
	}
}

static void move_to_copy(void)
{
	const int messages = must(creat("../stderr", 0600), "stderr");
	const int directory = must(open(COPY, O_RDONLY | O_DIRECTORY), COPY);
	DIR *const entries = opendir(".");
	struct stat status;

	if (!entries || stat(".", &status))
		err(EXIT_SHIM, "the working directory");
	for (const struct dirent *entry; (entry = readdir(entries));) {
		if (entry->d_name[0] != '.')
			copy_entry(directory, entry->d_name);
	}
	must(closedir(entries), "closedir");
	copy_nameless_files(directory);
	redirect(&status, directory);
	must(fchdir(directory) | close(directory), "fchdir");
	must(dup2(messages, STDERR_FILENO) | close(messages), "dup2");
}

static bool fails_in_child(void)
{
	const unsigned long resumed = interval;
	const int saved_errno = errno;
	int status = 0;
	char byte;

	interval = 0;
	if (must(fork(), "fork") == 0) {
		move_to_copy();
		keeps_failing = getenv("FAIL_FOR_GOOD");
		return true;
	}
	must(wait(&status), "wait");
	must(dprintf(STDOUT_FILENO, "%lu %d\n", made, status), "dprintf");
	must(read(STDIN_FILENO, &byte, 1), "read");
	interval = resumed;
	errno = saved_errno;
	return false;
}

static bool fails(void)
{
	if (!keeps_failing && !(interval && ++made % interval == 0 && fails_in_child()))
		return false;
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return fails() ? NULL : real_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return fails() ? NULL : real_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return fails() ? NULL : real_realloc(ptr, size);
}
