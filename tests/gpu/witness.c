/*
 * An injection that interprets nothing. It sets CUPTI up as gtrace's does, and writes what it gets
 * to the folder in WITNESS_FOLDER: the buffers to `buffers.bin`, and all else to `log.txt`.
 *
 *   version VERSION
 *   enable KIND RESULT
 *   clock MONOTONIC CUPTI MONOTONIC REALTIME
 *   flush START END RESULT
 *   buffer TIME OFFSET SIZE           offsets are into buffers.bin
 *   record KIND OFFSET [NAME]         NAME is what the record points to, or the call's
 */
#include <err.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "injection/cupti_library.h"

#define BUFFER_SIZE     (1 << 20)
#define FLUSH_PERIOD_US 100000
#define EXIT_PATIENCE_S 5

/* Copies, memsets, both APIs, devices, contexts, kernels, overheads, streams, synchronisations. */
static const uint32_t kinds[] = { 1, 22, 2, 4, 5, 8, 9, 10, 17, 37, 38 };

static struct cupti cupti;
static FILE *log_file;
static FILE *buffer_file;
static pthread_t flusher;
static _Atomic bool exiting;

static void expect(int result, const char *what)
{
	if (result)
		errx(EXIT_FAILURE, "witness: %s: error %d", what, result);
}

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	expect(clock_gettime(clock, &time), "clock_gettime");
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static FILE *create(const char *name)
{
	const char *const folder = getenv("WITNESS_FOLDER");
	char path[PATH_MAX];

	if (!folder || snprintf(path, sizeof(path), "%s/%s", folder, name) >= PATH_MAX)
		errx(EXIT_FAILURE, "witness: WITNESS_FOLDER must name a folder");

	FILE *const file = fopen(path, "we");

	if (!file)
		err(EXIT_FAILURE, "witness: %s", path);
	return file;
}

static const char *name_of(const struct cupti_record *record)
{
	const char *name = NULL;

	if (record->kind == CUPTI_KIND_CONCURRENT_KERNEL)
		return ((const struct cupti_kernel *)record)->name;
	if (record->kind == CUPTI_KIND_DEVICE)
		return ((const struct cupti_device *)record)->name;
	if (record->kind != CUPTI_KIND_RUNTIME && record->kind != CUPTI_KIND_DRIVER)
		return NULL;

	const uint32_t domain =
		record->kind == CUPTI_KIND_RUNTIME ? CUPTI_DOMAIN_RUNTIME : CUPTI_DOMAIN_DRIVER;
	const uint32_t id = ((const struct cupti_call *)record)->callback_id;

	return cupti.get_callback_name(domain, id, &name) == CUPTI_OK ? name : NULL;
}

static void on_request(uint8_t **buffer, size_t *size, size_t *max_records)
{
	*buffer = calloc(1, BUFFER_SIZE);
	*size = BUFFER_SIZE;
	*max_records = 0;
	expect(!*buffer, "calloc");
}

/* The buffer is never freed: after a takeover it may be another profiler's. */
static void on_return(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
	struct cupti_record *record = NULL;

	(void)context, (void)stream, (void)size;
	flockfile(buffer_file);

	const long offset = ftell(buffer_file);

	expect(offset < 0 || fwrite(buffer, 1, used, buffer_file) != used, "buffers.bin");
	fprintf(log_file, "buffer %" PRIu64 " %ld %zu\n", now(CLOCK_MONOTONIC), offset, used);
	while (used && cupti.next_record(buffer, used, &record) == CUPTI_OK) {
		const char *const name = name_of(record);

		fprintf(log_file, "record %u %ld %s\n", record->kind,
			offset + ((uint8_t *)record - buffer), name ? name : "");
	}
	funlockfile(buffer_file);
}

static void flush(uint32_t flag)
{
	uint64_t reading = 0;
	const uint64_t before = now(CLOCK_MONOTONIC);
	const int clock_result = cupti.get_timestamp(&reading);
	const uint64_t start = now(CLOCK_MONOTONIC);
	const uint64_t wall = now(CLOCK_REALTIME);
	const int result = cupti.flush_all(flag);

	fprintf(log_file, "flush %" PRIu64 " %" PRIu64 " %d\n", start, now(CLOCK_MONOTONIC),
		result);
	if (clock_result == CUPTI_OK)
		fprintf(log_file, "clock %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", before,
			reading, start, wall);
}

static void *flush_until_exit(void *unused)
{
	while (!exiting) {
		/* A signal only brings the next flush forward. */
		(void)usleep(FLUSH_PERIOD_US);
		flush(CUPTI_FLUSH_FINISHED);
	}
	flush(CUPTI_FLUSH_FORCED);
	return unused;
}

static void finish(void)
{
	const struct timespec deadline = { .tv_sec = time(NULL) + EXIT_PATIENCE_S };

	exiting = true;
	if (pthread_timedjoin_np(flusher, NULL, &deadline) || fflush(buffer_file) ||
	    fflush(log_file) || ferror(log_file)) {
		warnx("witness: the last flush hung, or the files could not be written");
		_exit(EXIT_FAILURE);
	}
}

static void ignore_event(void *user, uint32_t domain, uint32_t id, const void *data)
{
	(void)user, (void)domain, (void)id, (void)data;
}

int InitializeInjection(void);

int InitializeInjection(void)
{
	char reason[256];
	void *subscriber;
	uint32_t version;

	if (log_file)
		return 1;
	log_file = create("log.txt");
	buffer_file = create("buffers.bin");
	if (cupti_library_load(&cupti, reason, sizeof(reason)))
		errx(EXIT_FAILURE, "witness: %s", reason);
	expect(cupti.get_version(&version), "cuptiGetVersion");
	fprintf(log_file, "version %u\n", version);
	expect(cupti.subscribe(&subscriber, ignore_event, NULL), "cuptiSubscribe");
	expect(cupti.set_thread_id_type(CUPTI_THREAD_ID_SYSTEM), "cuptiSetThreadIdType");
	expect(cupti.register_callbacks(on_request, on_return), "cuptiActivityRegisterCallbacks");
	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++)
		fprintf(log_file, "enable %u %d\n", kinds[i], cupti.enable(kinds[i]));
	expect(pthread_create(&flusher, NULL, flush_until_exit, NULL), "pthread_create");
	expect(atexit(finish), "atexit");
	return 1;
}
