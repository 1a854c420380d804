#include "tests/stalls/stage.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cuda_runtime_api.h>

#include "tests/fake_cuda/device.h"

#define MONITOR_PERIOD_US 7000

struct part {
	const char *role;
	void (*work)(void);
};

static bool has_gpu;
static pthread_t monitor;
static atomic_bool monitor_dismissed;

void stage_open(bool gpu)
{
	has_gpu = gpu;
	ledger_open();
	/* A GPU is not idle before its first kernel. */
	ledger_count_from(gpu ? INT64_MAX : 0);
}

void launch(int64_t duration)
{
	const struct fake_kernel kernel = { "train_step", duration };
	const dim3 one = { 1, 1, 1 };

	if (!has_gpu)
		return;
	MUST(cudaLaunchKernel(&kernel, one, one, NULL, 0, NULL) == cudaSuccess);
	ledger_count_from(fake_idle_at(NULL));
}

void await_gpu(void)
{
	MUST(!has_gpu || cudaDeviceSynchronize() == cudaSuccess);
}

void train(int steps, void (*prepare)(void), int64_t kernel_ns)
{
	launch(kernel_ns);
	for (int step = 0; step < steps; step++) {
		prepare();
		launch(kernel_ns);
	}
}

static void *watch(void *unused)
{
	ledger_take_role("monitor");
	while (!monitor_dismissed)
		MUST(usleep(MONITOR_PERIOD_US) == 0);
	return unused;
}

void start_monitor(void)
{
	MUST(pthread_create(&monitor, NULL, watch, NULL) == 0);
}

void join_monitor(void)
{
	monitor_dismissed = true;
	PLANT_WHOLE("join", MUST(pthread_join(monitor, NULL) == 0));
	launch(KERNEL_NS);
}

struct channel open_pipe(void)
{
	int ends[2];

	MUST(pipe(ends) == 0);
	return (struct channel){ .read = ends[0], .write = ends[1] };
}

void send_token(int fd)
{
	MUST(write(fd, "", 1) == 1);
}

void await_token(int fd)
{
	char token;

	MUST(read(fd, &token, 1) == 1);
}

void start_process(const char *role, void (*work)(void))
{
	const pid_t child = fork();

	MUST(child >= 0);
	if (child)
		return;
	MUST(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
	ledger_take_role(role);
	work();
	_exit(EXIT_SUCCESS);
}

static void *play_part(void *allocated)
{
	const struct part part = *(struct part *)allocated;

	free(allocated);
	ledger_take_role(part.role);
	part.work();
	return NULL;
}

void start_thread(const char *role, void (*work)(void))
{
	struct part *const part = malloc(sizeof(*part));
	pthread_t thread;

	MUST(part != NULL);
	*part = (struct part){ role, work };
	MUST(pthread_create(&thread, NULL, play_part, part) == 0 && pthread_detach(thread) == 0);
}

void reap_processes(void)
{
	int status;

	while (wait(&status) > 0)
		MUST(status == 0);
	MUST(errno == ECHILD);
}
