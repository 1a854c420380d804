#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#include <nvtx3/nvToolsExt.h>

#include "tests/fake_cuda/job.h"

static volatile sig_atomic_t interruptions;
static nvtxRangeId_t last_started;

static nvtxEventAttributes_t named(nvtxMessageType_t type, nvtxMessageValue_t message)
{
	return (nvtxEventAttributes_t){ .version = NVTX_VERSION,
					.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
					.messageType = (int32_t)type,
					.message = message };
}

void job_every_range(long unused)
{
	nvtxDomainHandle_t nccl = nvtxDomainCreateA("NCCL");
	nvtxDomainHandle_t greek = nvtxDomainCreateW(L"\u03b4");
	const nvtxEventAttributes_t attributes[] = {
		named(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){ .ascii = "ex" }),
		named(NVTX_MESSAGE_TYPE_UNICODE, (nvtxMessageValue_t){ .unicode = L"ex wide" }),
		named(NVTX_MESSAGE_UNKNOWN, (nvtxMessageValue_t){ 0 }),
		named(NVTX_MESSAGE_TYPE_REGISTERED,
		      (nvtxMessageValue_t){ .registered = nvtxDomainRegisterStringA(nccl, "sum") }),
		named(NVTX_MESSAGE_TYPE_REGISTERED,
		      (nvtxMessageValue_t){ .registered =
						    nvtxDomainRegisterStringW(greek, L"\u03a3") }),
	};

	(void)unused;
	errno = EDOM;
	expect(nvtxRangePop() < 0, "a pop with no range");
	expect(nvtxRangePushA("narrow \xff") == 0, "depth");
	expect(nvtxRangePushW(L"wide \u00e9\u20ac\U0001f680") == 1, "depth");
	expect(nvtxDomainRangePushEx(nccl, &attributes[3]) == 0, "depth in a domain");
	expect(nvtxRangePushEx(&attributes[0]) == 2, "depth");
	expect(nvtxDomainRangePushEx(NULL, &attributes[1]) == 3, "depth in the default domain");
	expect(nvtxDomainRangePushEx(greek, &attributes[4]) == 0, "depth in a second domain");
	expect(nvtxDomainRangePushEx(nvtxDomainCreateA("NCCL"), &attributes[2]) == 1,
	       "depth in a domain created twice");
	for (int depth = 3; depth >= 0; depth--)
		expect(nvtxRangePop() == depth, "depth of a pop");
	expect(nvtxDomainRangePop(nccl) == 1, "depth of a pop in a domain");
	expect(nvtxDomainRangePop(nccl) == 0, "depth of a pop in a domain");
	expect(nvtxDomainRangePop(greek) == 0, "depth of a pop in a second domain");
	expect(errno == EDOM, "errno");
}

void job_ranges(long count)
{
	for (long i = 0; i < count; i++) {
		const int depth = nvtxRangePushA("range");

		expect(nvtxRangePop() == depth, "a pop that matches its push");
	}
}

static void on_timer(int number)
{
	(void)number;
	nvtxRangePushA("handler");
	nvtxRangePop();
	interruptions++;
}

void job_interrupted_ranges(long count)
{
	const struct sigaction action = { .sa_handler = on_timer, .sa_flags = SA_RESTART };
	const struct itimerval often = { { 0, 50 }, { 0, 50 } }, never = { 0 };

	/* NVTX loads the tool at its first call, which must not be in the handler. */
	job_ranges(1);
	expect(!sigaction(SIGALRM, &action, NULL) && !setitimer(ITIMER_REAL, &often, NULL),
	       "timer");
	job_ranges(count - 1);
	expect(!setitimer(ITIMER_REAL, &never, NULL), "timer");
	printf("%d\n", interruptions);
}

void job_push(long number)
{
	char name[32];

	expect(snprintf(name, sizeof(name), "step %ld", number) > 0, "name");
	nvtxRangePushA(name);
}

void job_pop(long unused)
{
	(void)unused;
	nvtxRangePop();
}

static void *end_elsewhere(void *range)
{
	nvtxNameOsThreadW((uint32_t)gettid(), L"h\u00e9lper");
	nvtxRangeEnd(*(const nvtxRangeId_t *)range);
	return NULL;
}

void job_every_point(long unused)
{
	nvtxDomainHandle_t nccl = nvtxDomainCreateA("NCCL");
	const nvtxEventAttributes_t ex =
		named(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){ .ascii = "ex" });
	const nvtxEventAttributes_t sum =
		named(NVTX_MESSAGE_TYPE_REGISTERED,
		      (nvtxMessageValue_t){ .registered = nvtxDomainRegisterStringA(nccl, "sum") });
	nvtxRangeId_t crossing;
	pthread_t helper;

	(void)unused;
	nvtxNameOsThreadA((uint32_t)gettid(), "trainer");
	nvtxMarkA("narrow");
	nvtxMarkW(L"wide \u20ac");
	nvtxMarkEx(&ex);
	nvtxDomainMarkEx(nccl, &sum);

	crossing = nvtxRangeStartA("narrow");
	nvtxRangeEnd(nvtxRangeStartW(L"wide \u20ac"));
	nvtxRangeEnd(nvtxRangeStartEx(&ex));
	nvtxDomainRangeEnd(nccl, nvtxDomainRangeStartEx(nccl, &sum));
	expect(!pthread_create(&helper, NULL, end_elsewhere, &crossing) &&
		       !pthread_join(helper, NULL),
	       "thread");
}

void job_started_ranges(long count)
{
	for (long i = 0; i < count; i++)
		nvtxRangeEnd(nvtxRangeStartA("range"));
}

void job_start(long number)
{
	char name[32];

	expect(snprintf(name, sizeof(name), "phase %ld", number) > 0, "name");
	last_started = nvtxRangeStartA(name);
}

void job_end(long unused)
{
	(void)unused;
	nvtxRangeEnd(last_started);
}
