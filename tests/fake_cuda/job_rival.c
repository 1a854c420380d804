/* What a profiler inside the job does with CUPTI. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/fake_cuda/device.h"
#include "tests/fake_cuda/job.h"

#define BUFFER_SIZE     (1 << 20)
#define CUPTI(function) ((__typeof__(function) *)find(#function))

static uint64_t ticks_per_ns;

static void *find(const char *name)
{
	void *const library = dlopen("libcupti.so.13", RTLD_NOW);
	void *const address = library ? dlsym(library, name) : NULL;

	if (!address)
		errx(1, "%s", dlerror());
	return address;
}

static void ignore_event(void *user, CUpti_CallbackDomain domain, uint32_t id, const void *data)
{
	(void)user, (void)domain, (void)id, (void)data;
}

void job_subscribe(long unused)
{
	CUpti_SubscriberHandle subscriber;

	(void)unused;
	printf("cuptiSubscribe %d\n", CUPTI(cuptiSubscribe)(&subscriber, ignore_event, NULL));
}

static void lend(uint8_t **buffer, size_t *size, size_t *max_records)
{
	*buffer = malloc(BUFFER_SIZE);
	*size = BUFFER_SIZE;
	*max_records = 0;
}

/* It frees nothing, since some buffers are not its own. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is CUPTI's. */
static void take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
	(void)context, (void)stream, (void)buffer, (void)size, (void)used;
}

static uint64_t count_ticks(void)
{
	return (uint64_t)fake_now() * ticks_per_ns;
}

void job_take_cupti_over(long clock_rate)
{
	ticks_per_ns = (uint64_t)clock_rate;
	expect(!CUPTI(cuptiActivityRegisterCallbacks)(lend, take_back), "callbacks");
	expect(!clock_rate || !CUPTI(cuptiActivityRegisterTimestampCallback)(count_ticks), "clock");
}
