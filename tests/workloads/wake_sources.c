/*
 * Wakes three threads ROUNDS times each: "timer" from a sleep, and "pipe" and "tcp" by a byte from
 * the main thread, "sender". A byte is sent only once its reader is asleep, so each one wakes it.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define ROUNDS 20

struct channel {
	const char *name;
	int fds[2];
	atomic_int reader_tid;
	atomic_int reads_begun;
};

static void *sleep_rounds(void *unused)
{
	MUST(prctl(PR_SET_NAME, "timer") == 0);
	for (int i = 0; i < ROUNDS; i++)
		sleep_ns(20 * MS);
	return unused;
}

static void *read_rounds(void *argument)
{
	struct channel *channel = argument;
	char byte;

	MUST(prctl(PR_SET_NAME, channel->name) == 0);
	channel->reader_tid = gettid();
	for (int i = 0; i < ROUNDS; i++) {
		channel->reads_begun++;
		MUST(read(channel->fds[0], &byte, 1) == 1);
	}
	return NULL;
}

/* Unlike "stat", this file says "running" until the thread has really left its CPU. */
static bool is_asleep_in_read(int tid)
{
	char path[64];
	char line[256];
	char *end;

	MUST(snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", tid) > 0);

	FILE *file = fopen(path, "re");

	MUST(file && fgets(line, sizeof(line), file) && fclose(file) == 0);
	return strtol(line, &end, 10) == SYS_read && end != line;
}

static void send_rounds(struct channel *channel)
{
	pthread_t reader;

	MUST(pthread_create(&reader, NULL, read_rounds, channel) == 0);
	for (int i = 0; i < ROUNDS; i++) {
		while (channel->reads_begun <= i || !is_asleep_in_read(channel->reader_tid))
			sleep_ns(MS);
		MUST(write(channel->fds[1], "", 1) == 1);
	}
	MUST(pthread_join(reader, NULL) == 0);
}

static void connect_over_loopback(int fds[2])
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	const int listener = socket(AF_INET, SOCK_STREAM, 0);

	fds[1] = socket(AF_INET, SOCK_STREAM, 0);
	MUST(listener >= 0 && fds[1] >= 0);
	MUST(bind(listener, &address, size) == 0 && listen(listener, 1) == 0);
	MUST(getsockname(listener, &address, &size) == 0);
	MUST(connect(fds[1], &address, size) == 0);
	fds[0] = accept(listener, NULL, NULL);
	MUST(fds[0] >= 0);
}

int main(void)
{
	struct channel by_pipe = { .name = "pipe" };
	struct channel by_tcp = { .name = "tcp" };
	pthread_t timer;

	MUST(prctl(PR_SET_NAME, "sender") == 0);
	MUST(pipe(by_pipe.fds) == 0);
	connect_over_loopback(by_tcp.fds);

	MUST(pthread_create(&timer, NULL, sleep_rounds, NULL) == 0);
	send_rounds(&by_pipe);
	send_rounds(&by_tcp);
	MUST(pthread_join(timer, NULL) == 0);
	return EXIT_SUCCESS;
}
