/* The steps of `job`. Each gets the number after its "=", or 0, and exits if it fails. */
#ifndef TESTS_FAKE_CUDA_JOB_H
#define TESTS_FAKE_CUDA_JOB_H

#include <err.h>
#include <stdbool.h>

static inline void expect(bool condition, const char *what)
{
	if (!condition)
		errx(1, "failed: %s", what);
}

/* Every kind of operation and call once, on both devices. */
void job_every_operation(long unused);
/* A stream with a priority, a module, and a MiB of memory that it frees again. */
void job_every_resource(long unused);
/* Launches one graph of this many kernels, and waits for it. */
void job_graph(long nodes);
/* Runs kernels of which CUPTI sees no launch, and waits for them. */
void job_orphan_kernels(long count);
/* Launches kernels as fast as it can, and waits for them. */
void job_kernels(long count);
/* A kernel a millisecond, each launched and awaited inside a range. Both are named "tid N". */
void job_paced_kernels(long count);
/* Launches one kernel and does not wait for it. */
void job_long_kernel(long ms);
/* Calls cuProfilerStart() for 1, and cuProfilerStop() for 0. */
void job_profiler(long on);
/* Takes steps of one kernel, in a range, until stdin is readable. Prints "ready" after one. */
void job_train(long with_cuda);
/* Prints what cuInit() returns. */
void job_init(long unused);
/* Launches kernels until CUPTI has no kind on but those in the mask. */
void job_until_quiet(long kinds);
/* Waits until CUPTI has been flushed this many times in all. */
void job_until_flushes(long count);
/* Waits until the injection has passed on all the work that has finished. */
void job_until_delivered(long unused);

/* Every way to push a range, nested, in three domains. */
void job_every_range(long unused);
/* Pushes and pops "range" as fast as it can. */
void job_ranges(long count);
/* The same, while a timer's signal handler does so too. Prints how often that was. */
void job_interrupted_ranges(long count);
void job_push(long number);
void job_pop(long unused);
/* Every way to mark an instant, to start and end a range, and to name a thread. */
void job_every_point(long unused);
/* Starts and ends "range" as fast as it can. */
void job_started_ranges(long count);
/* Starts a range, and ends the last one that was started. */
void job_start(long number);
void job_end(long unused);

/* Gives $JOB_NAME to its thread, a range, a mark, a kernel and, with "-" for "/", a file. */
void job_named(long unused);

/* Prints what cuptiSubscribe() returns. */
void job_subscribe(long unused);
/* Takes CUPTI's buffers as torch.profiler does, and its clock too unless `clock_rate` is 0. */
void job_take_cupti_over(long clock_rate);
/* Damages the memory that the injection shares with the recorder. `number` is the seed. */
void job_scribble(long number);
/* Uses up the threads' rings, and leaves a thread for good in the middle of a write to the last. */
void job_stall_common_ring(long unused);

/* No step: what the injection shares with the recorder. */
struct protocol_memory *job_shared_memory(void);

#endif
