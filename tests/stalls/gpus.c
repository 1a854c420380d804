/* Scenes in which what matters is how the GPU is used. */
#include <sys/mman.h>

#include <cuda_runtime_api.h>

#include "tests/fake_cuda/collective.h"
#include "tests/fake_cuda/device.h"
#include "tests/stalls/scenes.h"
#include "tests/stalls/stage.h"

#define SYNC_STEPS      320
#define SYNC_KERNEL_NS  500000
#define SYNC_LATENCY_NS 750000
#define LATE_RANK       1

static int communicator_fd;
static const char *rank_to_start;

static void load_ahead(void)
{
	MUST(usleep(STALL_US / 2) == 0);
}

/* Its thread sleeps between launches, and is so far ahead that the GPU never notices. */
void scene_healthy(int unused)
{
	(void)unused;
	launch(18 * STALL_NS);
	train(STEPS, load_ahead, STALL_NS / 2);
}

static OWN_FRAME void read_loss(void)
{
	PLANT_WHOLE("gpu-sync", MUST(cudaStreamSynchronize(NULL) == cudaSuccess));
}

/* The way back from each kernel is made long, so that it dwarfs the way to the next. */
void scene_sync_every_launch(int unused)
{
	(void)unused;
	fake_set_sync_latency(SYNC_LATENCY_NS);
	train(SYNC_STEPS, read_loss, SYNC_KERNEL_NS);
}

/* As a launcher does, so that RANK is in the environment from the start. */
static void become_rank(void)
{
	char fd[16];

	MUST(snprintf(fd, sizeof(fd), "%d", communicator_fd) > 0);
	MUST(setenv("RANK", rank_to_start, 1) == 0);
	MUST(execl("/proc/self/exe", "stalls", "rank", fd, NULL) == 0);
}

void scene_late_rank(int unused)
{
	static const char *const ranks[FAKE_DEVICES] = { "0", "1" };

	(void)unused;
	communicator_fd = memfd_create("communicator", 0);
	MUST(communicator_fd >= 0);
	MUST(ftruncate(communicator_fd, sizeof(struct fake_communicator)) == 0);
	for (int rank = 0; rank < FAKE_DEVICES; rank++) {
		rank_to_start = ranks[rank];
		start_process("launcher", become_rank);
	}
}

static OWN_FRAME void load_slowly(void)
{
	PLANT("sleep", MUST(usleep(STALL_US) == 0));
}

static OWN_FRAME void reduce_gradients(struct fake_communicator *communicator, int rank)
{
	struct stall stall = STALL_HERE("collective");
	const int64_t waited = fake_all_reduce(communicator, rank);

	/* The wait was on the GPU, so it is booked by its length alone. */
	ledger_count_from(0);
	stall.start = now_ns() - waited;
	if (rank != LATE_RANK)
		ledger_book(&stall);
}

void scene_rank(int fd)
{
	const char *const variable = getenv("RANK");
	struct fake_communicator *const communicator =
		mmap(NULL, sizeof(*communicator), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	MUST(variable && communicator != MAP_FAILED);

	const int rank = (int)strtol(variable, NULL, 10);

	ledger_take_role(rank == LATE_RANK ? "late" : "early");
	MUST(cudaSetDevice(rank) == cudaSuccess);
	/* Neither rank's start-up is to make the other wait. */
	communicator->joined++;
	while (communicator->joined < FAKE_DEVICES)
		MUST(usleep(200) == 0);
	launch(BRIEF_KERNEL_NS);
	for (int step = 0; step < STEPS; step++) {
		if (rank == LATE_RANK)
			load_slowly();
		launch(KERNEL_NS);
		reduce_gradients(communicator, rank);
	}
}
