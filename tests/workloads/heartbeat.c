/*
 * heartbeat CALLS: until stdin ends, appends its own clock's reading to the file "beats" every 5
 * ms, with one pwrite() each. Then it calls getppid() CALLS times, to make a conversion last.
 */
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

int main(int argc, char **argv)
{
	const long calls = number_argument(argc, argv, 1);
	const int beats = creat("beats", 0600);
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	off_t offset = 0;

	MUST(beats >= 0 && printf("%d\n", getpid()) > 0 && fflush(stdout) == 0);
	do {
		const int64_t now = clock_ns(CLOCK_MONOTONIC);

		MUST(pwrite(beats, &now, sizeof(now), offset) == sizeof(now));
		offset += (off_t)sizeof(now);
	} while (poll(&input, 1, 5) == 0);
	for (long i = 0; i < calls; i++)
		(void)getppid();
	MUST(puts("finished") >= 0);
	return 0;
}
