#include "correlate/window_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "correlate/window.h"

/* Head N stands for all the segments before segment N. */
#define SEGMENT      ".segment"
#define HEAD         ".head"
#define PARTIAL_HEAD ".partial"

#define OPEN_TRIES 8

struct name {
	char text[PATH_MAX + sizeof(WINDOW_DIRECTORY_SUFFIX)];
};

static struct name name_of(uint64_t number, const char *suffix)
{
	struct name name;

	(void)snprintf(name.text, sizeof(name.text), "%" PRIu64 "%s", number, suffix);
	return name;
}

/* Without O_NONBLOCK, opening a FIFO would hang. */
static int open_numbered(int directory, uint64_t number, const char *suffix, int flags)
{
	const int fd = openat(directory, name_of(number, suffix).text,
			      flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);

	return fd < 0 ? -errno : fd;
}

static int remove_numbered(int directory, uint64_t number, const char *suffix)
{
	return unlinkat(directory, name_of(number, suffix).text, 0) && errno != ENOENT ? -errno : 0;
}

static int take_length(void *context, const struct record *record)
{
	const struct record_meta *const meta = &record->meta;

	if (record->kind == RECORD_META && meta->key && strcmp(meta->key, WINDOW_LENGTH_KEY) == 0)
		*(int64_t *)context = MAX(meta->number, 0);
	return -EALREADY;
}

int64_t window_length_of(int spool_fd)
{
	int64_t length = 0;
	const int error = spool_read(
		spool_fd, &(struct spool_visitor){ .records = { take_length, &length } });

	return error && error != -EALREADY ? error : length;
}

static struct name directory_name(const char *spool)
{
	struct name name;

	(void)snprintf(name.text, sizeof(name.text), "%s" WINDOW_DIRECTORY_SUFFIX, spool);
	return name;
}

int window_directory_open(int parent, const char *spool)
{
	const int fd = openat(parent, directory_name(spool).text,
			      O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int window_directory_create(int parent, const char *spool)
{
	return mkdirat(parent, directory_name(spool).text, 0700)
		       ? -errno
		       : window_directory_open(parent, spool);
}

int window_segment_create(int directory, uint64_t number)
{
	return open_numbered(directory, number, SEGMENT, O_WRONLY | O_CREAT | O_EXCL);
}

/* Calls `visit` for each file whose name starts with a number. */
static int each_file(int directory,
		     void (*visit)(int directory, uint64_t number, const char *suffix,
				   void *context),
		     void *context)
{
	const int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *const listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing) {
		const int error = -errno;

		if (fd >= 0)
			(void)close(fd);
		return error;
	}
	for (const struct dirent *entry; (entry = readdir(listing));) {
		char *suffix;
		const uint64_t number = strtoull(entry->d_name, &suffix, 10);

		if (suffix != entry->d_name)
			visit(directory, number, suffix, context);
	}
	(void)closedir(listing);
	return 0;
}

static void note_head(int directory, uint64_t number, const char *suffix, void *context)
{
	uint64_t *const newest = context;

	(void)directory;
	if (strcmp(suffix, HEAD) == 0)
		*newest = MAX(*newest, number);
}

void window_files_close(struct window_files *files)
{
	if (files->head >= 0)
		(void)close(files->head);
	for (size_t i = 0; i < files->count; i++)
		(void)close(files->segments[i]);
	free(files->segments);
	*files = (struct window_files){ .head = -1 };
}

static int open_segments(int directory, uint64_t first, struct window_files *files)
{
	for (;;) {
		int *const segments = reallocarray(files->segments, files->count + 1, sizeof(int));

		if (!segments)
			return -ENOMEM;
		files->segments = segments;

		const int fd = open_numbered(directory, first + files->count, SEGMENT, O_RDONLY);

		if (fd < 0)
			return fd == -ENOENT ? 0 : fd;
		segments[files->count++] = fd;
	}
}

/* -ENODATA may only mean that a segment expired meanwhile. */
static int try_to_open(int directory, struct window_files *files)
{
	uint64_t first = 0;
	int error = each_file(directory, note_head, &first);

	if (!error && first) {
		files->head = open_numbered(directory, first, HEAD, O_RDONLY);
		error = files->head == -ENOENT ? -ENODATA : MIN(files->head, 0);
	}
	if (!error)
		error = open_segments(directory, first, files);
	/* They expire in order, so while the first is there none was missed. */
	if (!error && faccessat(directory, name_of(first, SEGMENT).text, F_OK, AT_EACCESS))
		error = -ENODATA;
	return error;
}

int window_files_open(int directory, struct window_files *files)
{
	int error = -ENODATA;

	for (int try = 0; error == -ENODATA && try < OPEN_TRIES; try++) {
		struct window_files opened = { .head = -1 };

		error = try_to_open(directory, &opened);
		if (error)
			window_files_close(&opened);
		*files = opened;
	}
	return error;
}

static int write_head(int directory, uint64_t number, int fd)
{
	const int head = number ? open_numbered(directory, number, HEAD, O_RDONLY) : -1;
	const int segment = open_numbered(directory, number, SEGMENT, O_RDONLY);
	int error = number && head < 0 ? head : MIN(segment, 0);

	if (!error)
		error = window_fold(head, segment, fd);
	if (head >= 0)
		(void)close(head);
	if (segment >= 0)
		(void)close(segment);
	return error;
}

int64_t window_files_expire(int directory, uint64_t number)
{
	const uint64_t next = number + 1;
	const int fd = open_numbered(directory, next, PARTIAL_HEAD, O_WRONLY | O_CREAT | O_EXCL);

	if (fd < 0)
		return fd;

	int error = write_head(directory, number, fd);
	const off_t size = lseek(fd, 0, SEEK_CUR);

	/* The head holds the only copy of names that are days old. */
	if (!error && (size < 0 || (fdatasync(fd) && errno != EINVAL)))
		error = -errno;
	(void)close(fd);
	if (!error && renameat(directory, name_of(next, PARTIAL_HEAD).text, directory,
			       name_of(next, HEAD).text))
		error = -errno;
	if (!error)
		error = remove_numbered(directory, number, SEGMENT);
	if (!error)
		error = remove_numbered(directory, number, HEAD);
	return error ? error : size;
}

static void remove_if_ours(int directory, uint64_t number, const char *suffix, void *context)
{
	(void)context;
	/* What cannot be removed keeps the directory, and that is reported. */
	if (!strcmp(suffix, SEGMENT) || !strcmp(suffix, HEAD) || !strcmp(suffix, PARTIAL_HEAD))
		(void)remove_numbered(directory, number, suffix);
}

int window_directory_remove(int parent, const char *spool)
{
	const int directory = window_directory_open(parent, spool);

	if (directory < 0)
		return directory == -ENOENT ? 0 : directory;

	const int error = each_file(directory, remove_if_ours, NULL);

	(void)close(directory);
	return !error && unlinkat(parent, directory_name(spool).text, AT_REMOVEDIR) ? -errno
										    : error;
}
