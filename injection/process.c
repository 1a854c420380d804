#include "injection/process.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static uint64_t namespace_offset;

/* Leaves "" if the file cannot be read. */
static void read_small_file(const char *path, char *text, size_t size)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = 0;

	if (fd >= 0) {
		length = read(fd, text, size - 1);
		close(fd);
	}
	text[length > 0 ? length : 0] = '\0';
}

int64_t process_parse_number(const char **text)
{
	const char *next = *text + strspn(*text, " ");
	const bool negative = *next == '-';
	uint64_t value = 0;

	for (next += negative; *next >= '0' && *next <= '9'; next++)
		value = value * 10 + (uint64_t)(*next - '0');
	*text = next;
	return (int64_t)(negative ? -value : value);
}

void process_calibrate_clock(void)
{
	static const char label[] = "monotonic";
	char offsets[256];
	const char *next;

	read_small_file("/proc/self/timens_offsets", offsets, sizeof(offsets));
	next = strstr(offsets, label);
	if (!next)
		return;
	next += strlen(label);
	namespace_offset = (uint64_t)process_parse_number(&next) * NS_PER_S;
	namespace_offset += (uint64_t)process_parse_number(&next);
}

bool process_sees_every_user(void)
{
	char map[64];
	const char *next = map;

	read_small_file("/proc/self/uid_map", map, sizeof(map));
	/* The first id inside and outside, and then how many there are. */
	(void)process_parse_number(&next);
	(void)process_parse_number(&next);
	return process_parse_number(&next) == UINT32_MAX;
}

uint64_t process_now(void)
{
	struct timespec now = { 0 };

	/* It fails only for a clock that does not exist. */
	(void)clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec - namespace_offset;
}

void process_wait(_Atomic uint32_t *futex, uint32_t expected, uint64_t timeout)
{
	const struct timespec limit = { .tv_nsec = (long)timeout };

	(void)syscall(SYS_futex, futex, FUTEX_WAIT, expected, &limit, NULL, 0);
}

int process_start_thread(pthread_t *thread, void *(*run)(void *unused))
{
	sigset_t all, previous;
	int err;

	sigfillset(&all);
	err = pthread_sigmask(SIG_SETMASK, &all, &previous);
	if (err)
		return -err;
	err = pthread_create(thread, NULL, run, NULL);
	/* It fails only for bad arguments, and these have just worked. */
	(void)pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return -err;
}

void process_comm(char *comm, size_t size)
{
	size_t length;

	read_small_file("/proc/self/comm", comm, size);
	length = strlen(comm);
	if (length && comm[length - 1] == '\n')
		comm[length - 1] = '\0';
}
