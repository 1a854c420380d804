/* A job that suspends a thread at the worst moment, as a collector that stops the world may. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "injection/protocol.h"
#include "tests/fake_cuda/job.h"

static struct protocol_memory *memory;
static sem_t parked;

static void park(void)
{
	expect(sem_post(&parked) == 0, "sem_post");
	for (;;)
		pause();
}

static void protect(int access)
{
	expect(mprotect(memory, sizeof(*memory), access) == 0, "mprotect");
}

static void park_on_fault(int number)
{
	(void)number;
	protect(PROT_READ | PROT_WRITE);
	park();
}

static void *mark_and_park(void *unused)
{
	job_ranges(1);
	park();
	return unused;
}

static void add_thread(void)
{
	pthread_t thread;

	expect(!pthread_create(&thread, NULL, mark_and_park, NULL) && !sem_wait(&parked), "thread");
}

void job_stall_common_ring(long unused)
{
	const struct sigaction on_fault = { .sa_handler = park_on_fault };

	(void)unused;
	expect(!sem_init(&parked, 0, 0) && !sigaction(SIGSEGV, &on_fault, NULL), "set-up");
	for (int i = 0; i < PROTOCOL_THREAD_RINGS; i++)
		add_thread();
	/* The next thread gets no ring, and faults at its first write to the common one. */
	memory = job_shared_memory();
	protect(PROT_READ);
	add_thread();
}
