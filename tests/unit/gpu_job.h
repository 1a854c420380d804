/* A collector that writes its records as text, and a job that speaks the protocol by hand. */
#ifndef TESTS_UNIT_GPU_JOB_H
#define TESTS_UNIT_GPU_JOB_H

#include <fcntl.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "injection/protocol.h"
#include "userspace/record/clock.h"
#include "userspace/record/gpu_collector.h"

#define ALL_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static struct gpu_collector *collector;
static char transcript[1 << 16]; /* as much as fits */
static size_t record_count;
static int sink_error;

__attribute__((format(printf, 1, 2))) static inline void note(const char *format, ...)
{
	const size_t used = strlen(transcript);
	va_list arguments;

	va_start(arguments, format);
	assert_true(vsnprintf(transcript + used, sizeof(transcript) - used, format, arguments) >=
		    0);
	va_end(arguments);
}

static inline void note_diagnostic(const struct record_diagnostic *diagnostic)
{
	assert_null(strchr(diagnostic->message, '\n'));
	/* Test programs are not beside the library. */
	if (strcmp(diagnostic->code, "injection-missing") != 0)
		note("%s(%" PRIu64 ",%" PRIu64 ") ", diagnostic->code, diagnostic->client,
		     diagnostic->count);
}

static inline int take_record(void *context, const struct record *record)
{
	(void)context;
	record_count++;
	if (record->kind == RECORD_DIAGNOSTIC)
		note_diagnostic(&record->diagnostic);
	else if (record->kind == RECORD_GPU_CLIENT)
		note("client(%" PRIu64 ") ", record->gpu_client.client);
	else if (record->kind == RECORD_GPU_CLIENT_END)
		note(record->gpu_client_end.complete ? "end " : "cut ");
	else if (record->kind == RECORD_GPU_CLOCK)
		note("clock(%" PRIu64 ") ", record->gpu_clock.gpu_time);
	else if (record->kind == RECORD_GPU_DEVICE)
		note("device(%s) ", record->gpu_device.name ? record->gpu_device.name : "");
	else if (record->kind == RECORD_CUDA_CALL)
		note("call(%s) ", record->cuda_call.name);
	else if (record->kind == RECORD_GPU_OP)
		note("op(%.30s) ", record->gpu_op.name);
	else if (record->kind == RECORD_NVTX_PUSH)
		note("push(%s) ", record->nvtx_push.name);
	else if (record->kind == RECORD_NVTX_POP)
		note("pop ");
	return sink_error;
}

static inline int open_collector(void **state)
{
	static const struct record_sink sink = { take_record, NULL };

	(void)state;
	transcript[0] = '\0';
	record_count = 0;
	sink_error = 0;
	return gpu_collector_open(&sink, &(struct gpu_options){ 0 }, geteuid(), &collector) ||
	       gpu_collector_export(collector);
}

static inline int begin_collector(void **state)
{
	return open_collector(state) || gpu_collector_begin(collector);
}

static inline int close_collector(void **state)
{
	(void)state;
	gpu_collector_close(collector);
	return 0;
}

/* Polls, and checks the records since the last check. */
#define assert_poll_gives(expected)                                 \
	do {                                                        \
		assert_int_equal(gpu_collector_poll(collector), 0); \
		assert_string_equal(transcript, expected);          \
		transcript[0] = '\0';                               \
	} while (0)

/* Connects to this test's own collector, and prepares the hello that it expects. */
static inline int job_connect(struct protocol_hello *hello)
{
	const char *const variable = getenv(PROTOCOL_VARIABLE);
	const int fd = socket(AF_UNIX, PROTOCOL_SOCKET_TYPE, 0);
	struct sockaddr_un address;
	socklen_t size;

	if (!variable || fd < 0)
		abort();
	size = protocol_address((unsigned int)strtoul(variable, NULL, 10), &address);
	assert_int_equal(connect(fd, (const struct sockaddr *)&address, size), 0);
	*hello = (struct protocol_hello){ .version = PROTOCOL_VERSION, .time = clock_now() };
	memcpy(hello->token, strrchr(variable, ':') + 1, sizeof(hello->token));
	return fd;
}

static inline int job_memfd(size_t size, int seals)
{
	const int fd = memfd_create("test", MFD_ALLOW_SEALING);

	assert_int_equal(ftruncate(fd, (off_t)size), 0);
	assert_int_equal(fcntl(fd, F_ADD_SEALS, seals), 0);
	assert_int_equal(flock(fd, LOCK_EX), 0);
	return fd;
}

/* Closes both descriptors. */
static inline void job_send(int connection, struct protocol_hello *hello, int memfd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(memfd))] = { 0 };
	struct cmsghdr *const rights = (struct cmsghdr *)control;
	struct iovec data = { hello, sizeof(*hello) };
	const struct msghdr message = { .msg_iov = &data,
					.msg_iovlen = 1,
					.msg_control = control,
					.msg_controllen = sizeof(control) };

	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	rights->cmsg_len = CMSG_LEN(sizeof(memfd));
	memcpy(CMSG_DATA(rights), &memfd, sizeof(memfd));
	assert_int_equal(sendmsg(connection, &message, 0), sizeof(*hello));
	close(memfd);
	close(connection);
}

static inline struct protocol_memory *job_greet(int connection, struct protocol_hello *hello)
{
	const int memfd = job_memfd(sizeof(struct protocol_memory), ALL_SEALS);
	struct protocol_memory *const job =
		mmap(NULL, sizeof(*job), PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);

	assert_ptr_not_equal(job, MAP_FAILED);
	job_send(connection, hello, memfd);
	return job;
}

static inline struct protocol_memory *job_start(void)
{
	struct protocol_hello hello;
	const int connection = job_connect(&hello);

	return job_greet(connection, &hello);
}

static inline void job_exit(struct protocol_memory *job)
{
	assert_int_equal(munmap(job, sizeof(*job)), 0);
}

/* Returns the message's header, in the ring. The test sees to it that there is room. */
static inline struct protocol_header *job_write(struct protocol_ring ring, enum protocol_type type,
						const void *body, size_t body_size,
						const char *name)
{
	const struct protocol_header header = { (uint16_t)type, (uint16_t)body_size, 0,
						(uint16_t)strlen(name) };
	const size_t room = ring.size - ring.cursors->head % ring.size;
	unsigned char *at = ring.data + ring.size - room;

	if (protocol_message_size(&header) > room) {
		memcpy(at, &(struct protocol_header){ .type = PROTOCOL_SKIP }, sizeof(header));
		ring.cursors->head += room;
		at = ring.data;
	}
	memcpy(mempcpy(mempcpy(at, &header, sizeof(header)), body, body_size), name,
	       header.name_length);
	ring.cursors->head += protocol_message_size(&header);
	return (struct protocol_header *)at;
}

static inline struct protocol_header *job_kernel(struct protocol_memory *job, const char *name)
{
	const struct protocol_kernel op = { .work = { .start = 1, .end = 2 } };

	return job_write(protocol_ring(job, PROTOCOL_RING_ACTIVITY), PROTOCOL_KERNEL, &op,
			 sizeof(op), name);
}

/* Pushes `name`, or pops if it is NULL. */
static inline void job_range(struct protocol_memory *job, uint32_t tid, uint16_t depth,
			     const char *name)
{
	const struct protocol_range range = { .time = clock_now(), .tid = tid, .depth = depth };

	job_write(protocol_ring(job, PROTOCOL_RING_FIRST_THREAD),
		  name ? PROTOCOL_PUSH : PROTOCOL_POP, &range, sizeof(range), name ? name : "");
}

#endif
