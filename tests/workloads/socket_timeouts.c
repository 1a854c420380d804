/*
 * The thread "waiter" lets receives time out, which a softirq tells it, while on the same CPU the
 * main thread sends datagrams that nobody reads. So most of those softirqs land in a socket call.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "tests/workloads/workload.h"

#define ROUNDS 40

static atomic_bool done;

static void *time_out(void *unused)
{
	const struct timeval patience = { .tv_usec = 4000 };
	int fds[2];
	char byte;

	MUST(prctl(PR_SET_NAME, "waiter") == 0 && socketpair(AF_UNIX, SOCK_DGRAM, 0, fds) == 0);
	MUST(setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0);
	for (int i = 0; i < ROUNDS; i++)
		MUST(recv(fds[0], &byte, 1, 0) < 0);
	done = true;
	return unused;
}

int main(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	const int fd = socket(AF_INET, SOCK_DGRAM, 0);
	pthread_t waiter;

	stay_on_this_cpu();
	MUST(bind(fd, &address, size) == 0 && getsockname(fd, &address, &size) == 0);
	MUST(pthread_create(&waiter, NULL, time_out, NULL) == 0);
	while (!done)
		MUST(sendto(fd, "", 1, 0, &address, size) == 1);
	MUST(pthread_join(waiter, NULL) == 0);
	return EXIT_SUCCESS;
}
