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
static int helpers_priority;
static cpu_set_t spare_cpus;

void share_one_cpu(int helpers_level)
{
	cpu_set_t shared;

	if (!raise_priority(helpers_level + 1))
		return;
	helpers_priority = helpers_level;
	MUST(sched_getaffinity(0, sizeof(spare_cpus), &spare_cpus) == 0);
	stay_on_this_cpu();
	MUST(sched_getaffinity(0, sizeof(shared), &shared) == 0);
	CPU_XOR(&spare_cpus, &spare_cpus, &shared);
}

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
		PLANT("nap", MUST(usleep(MONITOR_PERIOD_US) == 0));
	return unused;
}

/* On the others' CPU it would be in their way now and then, and be rightly blamed for that. */
void start_monitor(void)
{
	pthread_attr_t attributes;

	MUST(pthread_attr_init(&attributes) == 0);
	if (CPU_COUNT(&spare_cpus))
		MUST(pthread_attr_setaffinity_np(&attributes, sizeof(spare_cpus), &spare_cpus) ==
		     0);
	MUST(pthread_create(&monitor, &attributes, watch, NULL) == 0);
	MUST(pthread_attr_destroy(&attributes) == 0);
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

static void become_helper(const char *role)
{
	if (helpers_priority)
		MUST(raise_priority(helpers_priority));
	ledger_take_role(role);
}

void start_process(const char *role, void (*work)(void))
{
	const pid_t child = fork();

	MUST(child >= 0);
	if (child)
		return;
	MUST(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
	become_helper(role);
	work();
	_exit(EXIT_SUCCESS);
}

static void *play_part(void *allocated)
{
	const struct part part = *(struct part *)allocated;

	free(allocated);
	become_helper(part.role);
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
