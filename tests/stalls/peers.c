/* Programs at the other end of a loopback connection. */
#include <arpa/inet.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>

#include "tests/stalls/scenes.h"
#include "tests/stalls/stage.h"

/* Enough to crowd the job out even where they cannot outrank it. */
#define HOGS_PER_CPU    4
#define HOG_PERIOD_NS   (25 * MS)
#define HOG_REST_NS     (4 * MS)
#define CROWDED_WORK_NS (4 * MS)

static int listener;
static int connection;

static struct sockaddr_in loopback(int port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons((uint16_t)port),
				     .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
}

static int listen_on_any_port(void)
{
	struct sockaddr_in address = loopback(0);
	socklen_t size = sizeof(address);

	listener = socket(AF_INET, SOCK_STREAM, 0);
	MUST(listener >= 0 && bind(listener, &address, size) == 0 && listen(listener, 1) == 0);
	MUST(getsockname(listener, &address, &size) == 0);
	return ntohs(address.sin_port);
}

static void announce_port(void)
{
	MUST(printf("%d\n", listen_on_any_port()) > 0 && fflush(stdout) == 0);
}

static void accept_client(void)
{
	connection = accept(listener, NULL, NULL);
	MUST(connection >= 0);
}

static void connect_to(int port)
{
	const struct sockaddr_in address = loopback(port);

	connection = socket(AF_INET, SOCK_STREAM, 0);
	MUST(connection >= 0 && connect(connection, &address, sizeof(address)) == 0);
}

static OWN_FRAME void serve(void)
{
	accept_client();
	for (int step = 0; step < STEPS; step++) {
		await_token(connection);
		PLANT("sleep", MUST(usleep(STALL_US) == 0));
		send_token(connection);
	}
}

static OWN_FRAME void download(void)
{
	char reply;

	send_token(connection);
	PLANT_WHOLE("network", MUST(recv(connection, &reply, 1, 0) == 1));
}

void scene_untraced_peer(int port)
{
	connect_to(port);
	train(STEPS, download, KERNEL_NS);
}

void scene_traced_peer(int unused)
{
	const int port = listen_on_any_port();

	(void)unused;
	start_process("server", serve);
	scene_untraced_peer(port);
}

void scene_server(int unused)
{
	(void)unused;
	ledger_take_role("server");
	announce_port();
	serve();
}

static OWN_FRAME void collate(void)
{
	BURN(CROWDED_WORK_NS);
}

/* The job may use every CPU, and the backup takes them all for as long as it is connected. */
void scene_noisy_neighbour(int port)
{
	connect_to(port);
	await_token(connection);
	launch(BRIEF_KERNEL_NS);

	/* The whole loop, since the hogs may strike in a launch too. */
	const struct stall loop = QUEUE_HERE("cpu-contention");

	for (int step = 0; step < STEPS; step++) {
		collate();
		launch(BRIEF_KERNEL_NS);
	}
	ledger_book(&loop);
	MUST(close(connection) == 0);
}

/* All hogs rest together, so that the job gets on at all. */
static void *hog(void *unused)
{
	for (;;) {
		const int64_t phase = now_ns() % HOG_PERIOD_NS;

		if (phase < HOG_REST_NS)
			sleep_ns(HOG_REST_NS - phase);
	}
	return unused;
}

static void start_hog(size_t cpu)
{
	pthread_attr_t attributes;
	pthread_t thread;
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	MUST(pthread_attr_init(&attributes) == 0);
	MUST(pthread_attr_setaffinity_np(&attributes, sizeof(only), &only) == 0);
	MUST(pthread_create(&thread, &attributes, hog, NULL) == 0);
	MUST(pthread_attr_destroy(&attributes) == 0);
}

void scene_backup(int unused)
{
	cpu_set_t cpus;
	char end;

	(void)unused;
	ledger_take_role("backup");
	announce_port();
	accept_client();
	MUST(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
	for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
		for (int i = 0; i < HOGS_PER_CPU && CPU_ISSET(cpu, &cpus); i++)
			start_hog(cpu);
	send_token(connection);
	MUST(read(connection, &end, 1) == 0);
}
