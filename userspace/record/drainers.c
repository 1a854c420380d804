#include "userspace/record/drainers.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "correlate/macros.h"
#include "userspace/record/translate.h"

#define CPUS_PER_THREAD 16
/* Stream 0 is the caller's, and stream 1 that of the stacks. */
#define FIRST_STREAM 2

struct drainer {
	struct ring_group group;
	struct spool_writer *writer; /* NULL until the thread runs */
	struct record_sink sink;
	pthread_t thread;
	sem_t go;
	sem_t done;
	bool has_work; /* or else `go` tells it to end */
	bool cannot_start;
	int error;
};

struct drainers {
	struct rings *rings;
	const struct record_sink *sink;
	struct spool_writer *writer;
	size_t count;
	struct drainer drainer[]; /* the first is the caller, and has only a group */
};

static int on_event(void *sink, const void *event)
{
	return translate_event(sink, event);
}

/* Only a signal makes it fail. */
static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		continue;
}

static void *work(void *context)
{
	struct drainer *const drainer = context;

	for (await(&drainer->go); drainer->has_work; await(&drainer->go)) {
		drainer->error = rings_drain_group(&drainer->group, on_event, &drainer->sink);
		if (!drainer->error)
			drainer->error = spool_writer_flush(drainer->writer);
		(void)sem_post(&drainer->done);
	}
	return NULL;
}

/* If it cannot be had, the caller keeps the group, and any loss is counted as usual. */
static void start(struct drainer *drainer, uint8_t stream)
{
	drainer->cannot_start = spool_writer_open(-1, stream, &drainer->writer) ||
				pthread_create(&drainer->thread, NULL, work, drainer);
	if (drainer->cannot_start) {
		spool_writer_close(drainer->writer);
		drainer->writer = NULL;
		return;
	}
	drainer->sink = spool_writer_sink(drainer->writer);
	(void)pthread_setname_np(drainer->thread, "gtrace-drain");
}

struct drainers *drainers_new(struct rings *rings, const struct record_sink *sink,
			      unsigned int threads)
{
	/* One of the rings is the reserve. */
	const size_t for_cpus = (rings_count(rings) - 2) / CPUS_PER_THREAD + 1;
	const size_t count =
		MIN(threads ? threads : MIN(for_cpus, DRAINERS_MAX), rings_count(rings));
	struct drainers *const drainers =
		calloc(1, sizeof(*drainers) + count * sizeof(struct drainer));

	if (!drainers)
		return NULL;
	*drainers = (struct drainers){ .rings = rings, .sink = sink, .count = count };
	for (size_t i = 0; i < count; i++) {
		drainers->drainer[i].group = rings_group(rings, i, count);
		/* Only too high a value could be refused. */
		(void)sem_init(&drainers->drainer[i].go, 0, 0);
		(void)sem_init(&drainers->drainer[i].done, 0, 0);
	}
	return drainers;
}

void drainers_free(struct drainers *drainers)
{
	for (size_t i = 0; drainers && i < drainers->count; i++) {
		struct drainer *const drainer = &drainers->drainer[i];

		if (drainer->writer) {
			(void)sem_post(&drainer->go);
			(void)pthread_join(drainer->thread, NULL);
			spool_writer_close(drainer->writer);
		}
		(void)sem_destroy(&drainer->go);
		(void)sem_destroy(&drainer->done);
	}
	free(drainers);
}

void drainers_share_spool(struct drainers *drainers, struct spool_writer *writer)
{
	drainers->writer = writer;
}

static int hand_out(struct drainers *drainers, size_t index)
{
	struct drainer *const drainer = &drainers->drainer[index];

	if (!drainers->writer || drainer->cannot_start || !rings_group_is_busy(&drainer->group))
		return 0;
	if (!drainer->writer)
		start(drainer, (uint8_t)(FIRST_STREAM + index - 1));
	if (drainer->cannot_start)
		return 0;

	const int error = spool_writer_follow(drainer->writer, drainers->writer);

	drainer->has_work = !error;
	if (drainer->has_work)
		(void)sem_post(&drainer->go);
	return error;
}

int drainers_run(struct drainers *drainers)
{
	struct drainer *const end = drainers->drainer + drainers->count;
	struct record_sink sink = *drainers->sink;
	int error = 0;

	rings_rearm(drainers->rings);
	for (size_t i = 1; !error && i < drainers->count; i++)
		error = hand_out(drainers, i);
	for (const struct drainer *drainer = drainers->drainer; !error && drainer < end;
	     drainer++) {
		if (!drainer->has_work)
			error = rings_drain_group(&drainer->group, on_event, &sink);
	}
	for (struct drainer *drainer = drainers->drainer; drainer < end; drainer++) {
		if (!drainer->has_work)
			continue;
		await(&drainer->done);
		drainer->has_work = false;
		if (!error)
			error = drainer->error;
	}
	return error;
}
