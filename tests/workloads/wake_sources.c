/*
 * Wakes three threads ROUNDS times each: "timer" from a sleep, and "pipe" and "tcp" by a byte from
 * the main thread, "sender". A byte is sent only once its reader is asleep, so each one wakes it.
 */
#include <err.h>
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

#define ROUNDS 20

struct channel {
	const char *name;
	int fds[2];
	atomic_int reader_tid;
	atomic_int reads_begun;
};

static void must(bool succeeded, const char *what)
{
	if (!succeeded)
		err(EXIT_FAILURE, "%s", what);
}

static void *sleep_rounds(void *unused)
{
	must(prctl(PR_SET_NAME, "timer") == 0, "prctl");
	for (int i = 0; i < ROUNDS; i++)
		must(usleep(20000) == 0, "usleep");
	return unused;
}

static void *read_rounds(void *argument)
{
	struct channel *channel = argument;
	char byte;

	must(prctl(PR_SET_NAME, channel->name) == 0, "prctl");
	channel->reader_tid = gettid();
	for (int i = 0; i < ROUNDS; i++) {
		channel->reads_begun++;
		must(read(channel->fds[0], &byte, 1) == 1, "read");
	}
	return NULL;
}

/* Unlike "stat", this file says "running" until the thread has really left its CPU. */
static bool is_asleep_in_read(int tid)
{
	char path[64];
	char line[256];
	char *end;

	must(snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", tid) > 0, "snprintf");

	FILE *file = fopen(path, "re");

	must(file && fgets(line, sizeof(line), file) && fclose(file) == 0, path);
	return strtol(line, &end, 10) == SYS_read && end != line;
}

static void send_rounds(struct channel *channel)
{
	pthread_t reader;

	must(pthread_create(&reader, NULL, read_rounds, channel) == 0, "pthread_create");
	for (int i = 0; i < ROUNDS; i++) {
		while (channel->reads_begun <= i || !is_asleep_in_read(channel->reader_tid))
			must(usleep(1000) == 0, "usleep");
		must(write(channel->fds[1], "", 1) == 1, "write");
	}
	must(pthread_join(reader, NULL) == 0, "pthread_join");
}

static void connect_over_loopback(int fds[2])
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	const int listener = socket(AF_INET, SOCK_STREAM, 0);

	fds[1] = socket(AF_INET, SOCK_STREAM, 0);
	must(listener >= 0 && fds[1] >= 0, "socket");
	must(bind(listener, &address, size) == 0 && listen(listener, 1) == 0, "listen");
	must(getsockname(listener, &address, &size) == 0, "getsockname");
	must(connect(fds[1], &address, size) == 0, "connect");
	fds[0] = accept(listener, NULL, NULL);
	must(fds[0] >= 0, "accept");
}

int main(void)
{
	struct channel by_pipe = { .name = "pipe" };
	struct channel by_tcp = { .name = "tcp" };
	pthread_t timer;

	must(prctl(PR_SET_NAME, "sender") == 0, "prctl");
	must(pipe(by_pipe.fds) == 0, "pipe");
	connect_over_loopback(by_tcp.fds);

	must(pthread_create(&timer, NULL, sleep_rounds, NULL) == 0, "pthread_create");
	send_rounds(&by_pipe);
	send_rounds(&by_tcp);
	must(pthread_join(timer, NULL) == 0, "pthread_join");
	return EXIT_SUCCESS;
}
