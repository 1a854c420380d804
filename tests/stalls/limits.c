/* The job could run, and is not let. */
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "tests/stalls/scenes.h"
#include "tests/stalls/stage.h"

#define WORKERS        4
#define WORKER_NS      (STALL_NS / WORKERS)
#define PAGE           4096L
#define HEAP_BYTES     (256L << 20)
#define GROWTH_BYTES   (16 * PAGE)
#define PRESSURE_NS    (1500 * MS)
#define PRESSURE_STEPS 3

static struct channel requests[WORKERS], results;
static int worker_index;
static size_t shared_cpu;
static atomic_int *parts_done;

static char *heap;
static long heap_used;

static atomic_int *resumed;

static atomic_int *shared_counter(void)
{
	atomic_int *const counter = mmap(NULL, sizeof(*counter), PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	MUST(counter != MAP_FAILED);
	return counter;
}

static OWN_FRAME void work_on_shared_cpu(void)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(shared_cpu, &only);
	MUST(sched_setaffinity(0, sizeof(only), &only) == 0);
	for (int step = 0; step < STEPS; step++) {
		int64_t asked;

		MUST(read(requests[worker_index].read, &asked, sizeof(asked)) > 0);

		struct stall stall = QUEUE_HERE("cpu-contention");

		/* From when it was asked, the worker that finishes last holds up the batch. */
		stall.start_queued -= stall.start - asked;
		BURN(WORKER_NS);
		if (++*parts_done % WORKERS == 0) {
			ledger_book(&stall);
			send_token(results.write);
		}
	}
}

static OWN_FRAME void gather_batch(void)
{
	const int64_t asked = now_ns();

	for (int i = 0; i < WORKERS; i++)
		MUST(write(requests[i].write, &asked, sizeof(asked)) > 0);
	await_token(results.read);
}

void scene_pinned_workers(int unused)
{
	const int cpu = sched_getcpu();

	(void)unused;
	MUST(cpu >= 0);
	shared_cpu = (size_t)cpu;
	parts_done = shared_counter();
	results = open_pipe();
	for (worker_index = 0; worker_index < WORKERS; worker_index++) {
		requests[worker_index] = open_pipe();
		start_process("worker", work_on_shared_cpu);
	}
	train(STEPS, gather_batch, BRIEF_KERNEL_NS);
}

static OWN_FRAME void tokenise(void)
{
	PLANT_WHOLE("throttled", BURN(STALL_NS));
}

/*
 * A cgroup's limit strikes wherever the thread then is, at times in a launch, and each time costs
 * much. So the whole loop is booked too. Its kernels are too brief to matter.
 */
static void train_under_limit(int steps, void (*prepare)(void))
{
	launch(BRIEF_KERNEL_NS);

	const struct stall loop = STALL_HERE("loop");

	for (int step = 0; step < steps; step++) {
		prepare();
		launch(BRIEF_KERNEL_NS);
	}
	ledger_count_from(loop.start);
	ledger_book(&loop);
}

void scene_quota(int unused)
{
	(void)unused;
	train_under_limit(STEPS, tokenise);
}

/* Returns how long the kernel kept the thread off its CPU for that. */
static OWN_FRAME int64_t grow_heap(void)
{
	const struct stall stall = STALL_HERE("memory-pressure");

	MUST(heap_used + GROWTH_BYTES <= HEAP_BYTES);
	for (long offset = 0; offset < GROWTH_BYTES; offset += PAGE)
		heap[heap_used + offset] = 1;
	heap_used += GROWTH_BYTES;
	return ledger_book(&stall);
}

/* Gives it all back, so that the stall is here and not in the next launch. */
static void outgrow_limit(void)
{
	for (int64_t held_up = 0; held_up < PRESSURE_NS;)
		held_up += grow_heap();
	MUST(madvise(heap, (size_t)heap_used, MADV_DONTNEED) == 0);
	heap_used = 0;
}

/* memory.high delays a thread the longer, the further its cgroup is over the limit. */
void scene_memory_limit(int unused)
{
	(void)unused;
	heap = mmap(NULL, HEAP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	MUST(heap != MAP_FAILED && madvise(heap, HEAP_BYTES, MADV_NOHUGEPAGE) == 0);
	train_under_limit(PRESSURE_STEPS, outgrow_limit);
}

static void stop_and_resume_parent(void)
{
	for (int step = 0; step < STEPS; step++) {
		await_token(requests[0].read);
		MUST(kill(getppid(), SIGSTOP) == 0);
		PLANT("stopped", MUST(usleep(STALL_US) == 0));
		*resumed = true;
		MUST(kill(getppid(), SIGCONT) == 0);
	}
}

static OWN_FRAME void run_until_resumed(void)
{
	*resumed = false;
	send_token(requests[0].write);
	while (!*resumed)
		continue;
}

/* The supervisor sleeps meanwhile, and is what wakes the job; but the job is not waiting for it. */
void scene_stopped(int unused)
{
	(void)unused;
	resumed = shared_counter();
	requests[0] = open_pipe();
	start_process("supervisor", stop_and_resume_parent);
	train(STEPS, run_until_resumed, KERNEL_NS);
}
