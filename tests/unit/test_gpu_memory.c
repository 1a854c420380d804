/* Shared memory that is not what the protocol says is refused, and harms nothing. */
#include "tests/unit/gpu_job.h"

static void assert_refused(int memfd)
{
	struct protocol_hello hello;
	const int connection = job_connect(&hello);

	transcript[0] = '\0';
	job_send(connection, &hello, memfd);
	assert_int_equal(gpu_collector_poll(collector), 0);
	assert_non_null(strstr(transcript, "injection-failed"));
}

static void only_a_whole_sealed_writable_memfd_is_mapped(void **state)
{
	const size_t size = sizeof(struct protocol_memory);
	const int good = job_memfd(size, ALL_SEALS);
	char path[32];
	int ends[2];

	(void)state;
	assert_refused(job_memfd(size, F_SEAL_GROW));
	assert_refused(job_memfd(size - 1, ALL_SEALS));
	assert_refused(job_memfd(0, ALL_SEALS));
	assert_refused(job_memfd(size, ALL_SEALS | F_SEAL_WRITE));

	assert_true(snprintf(path, sizeof(path), "/proc/self/fd/%d", good) > 0);
	assert_refused(open(path, O_RDONLY));
	close(good);

	assert_int_equal(pipe(ends), 0);
	assert_refused(ends[0]);
	close(ends[1]);
}

static void messages_go_round_the_ring(void **state)
{
	struct protocol_memory *const job = job_start();
	const struct protocol_cursors *const cursors = &job->cursors[PROTOCOL_RING_FIRST_THREAD];
	char name[3000] = "", expected[sizeof(name) + 16];

	(void)state;
	assert_poll_gives("client(1) ");
	for (size_t length = 0; length + 1 < sizeof(name); length++) {
		name[length] = (char)('a' + length % 26);
		job_range(job, 7, 0, name);
		assert_true(snprintf(expected, sizeof(expected), "push(%s) ", name) > 0);
		assert_poll_gives(expected);
	}
	assert_true(cursors->tail == cursors->head && cursors->head > 4 * sizeof(job->threads[0]));
	job_exit(job);
}

/* Returns a job that the collector has already read a kernel from. */
static struct protocol_memory *healthy_job(void)
{
	struct protocol_memory *const job = job_start();

	job_kernel(job, "good");
	assert_int_equal(gpu_collector_poll(collector), 0);
	assert_non_null(strstr(transcript, "op(good)"));
	transcript[0] = '\0';
	return job;
}

static void assert_given_up(struct protocol_memory *job)
{
	job_exit(job);
	assert_int_equal(gpu_collector_poll(collector), 0);
	assert_memory_equal(transcript, "injection-corrupt", strlen("injection-corrupt"));
	assert_string_equal(strchr(transcript, ' '), " end ");
}

static void a_bad_header_ends_the_client(void **state)
{
	static const struct protocol_header bad[] = {
		{ 0, sizeof(struct protocol_kernel), 0, 8 },
		{ PROTOCOL_TYPE_LIMIT, sizeof(struct protocol_kernel), 0, 8 },
		{ PROTOCOL_KERNEL, sizeof(struct protocol_kernel) + 8, 0, 0 },
		{ PROTOCOL_KERNEL, sizeof(struct protocol_kernel), PROTOCOL_TEXT_MAX + 1, 0 },
		{ PROTOCOL_KERNEL, sizeof(struct protocol_kernel), 0, PROTOCOL_TEXT_MAX + 1 },
		{ PROTOCOL_KERNEL, sizeof(struct protocol_kernel), PROTOCOL_TEXT_MAX,
		  PROTOCOL_TEXT_MAX },
		{ PROTOCOL_SKIP, 0, 0, 0 },
	};

	(void)state;
	for (size_t i = 0; i < sizeof(bad) / sizeof(bad[0]); i++) {
		struct protocol_memory *const job = healthy_job();

		*job_kernel(job, "bad") = bad[i];
		job->cursors[PROTOCOL_RING_ACTIVITY].head += 20000;
		assert_given_up(job);
	}
}

static void a_bad_head_ends_the_client(void **state)
{
	static const int64_t moves[] = { -8, 3, (32 << 20) + 8, INT64_MIN };

	(void)state;
	for (size_t i = 0; i < sizeof(moves) / sizeof(moves[0]); i++) {
		struct protocol_memory *const job = healthy_job();

		job->cursors[PROTOCOL_RING_ACTIVITY].head += (uint64_t)moves[i];
		assert_given_up(job);
	}
}

static void impossible_values_end_the_client(void **state)
{
	const struct protocol_notice unknown = { 1, PROTOCOL_PROBLEM_LIMIT, 0 };
	const struct protocol_range future = { .time = UINT64_MAX };
	struct protocol_memory *job = healthy_job();

	(void)state;
	job_write(protocol_ring(job, 0), PROTOCOL_NOTICE, &unknown, sizeof(unknown), "");
	assert_given_up(job);

	job = healthy_job();
	job_write(protocol_ring(job, 0), PROTOCOL_PUSH, &future, sizeof(future), "");
	assert_given_up(job);

	job = healthy_job();
	job->cupti_dropped = UINT64_MAX;
	assert_given_up(job);
}

static void scribble(void *bytes, size_t size, unsigned int *seed)
{
	((unsigned char *)bytes)[(size_t)rand_r(seed) % size] = (unsigned char)rand_r(seed);
}

static void random_damage_ends_at_worst_the_client(void **state)
{
	enum {
		ROUNDS = 1000,
		MESSAGES = 8
	};
	unsigned int given_up = 0;

	(void)state;
	for (unsigned int round = 0; round < ROUNDS; round++) {
		struct protocol_memory *const job = job_start();
		unsigned int seed = round;

		for (uint32_t i = 0; i < MESSAGES; i++) {
			job_kernel(job, "kernel");
			job_range(job, i, 0, "range");
		}
		scribble(job->activity, job->cursors[PROTOCOL_RING_ACTIVITY].head, &seed);
		scribble(job->threads[0], job->cursors[PROTOCOL_RING_FIRST_THREAD].head, &seed);
		scribble(job, offsetof(struct protocol_memory, notices), &seed);
		job_exit(job);

		transcript[0] = '\0';
		assert_int_equal(gpu_collector_poll(collector), 0);
		assert_true(strstr(transcript, " end ") || strstr(transcript, " cut "));
		given_up += strstr(transcript, "injection-corrupt") != NULL;
	}
	assert_in_range(given_up, 1, ROUNDS - 1);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, begin_collector, close_collector)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_a_whole_sealed_writable_memfd_is_mapped),
		TEST(messages_go_round_the_ring),
		TEST(a_bad_header_ends_the_client),
		TEST(a_bad_head_ends_the_client),
		TEST(impossible_values_end_the_client),
		TEST(random_damage_ends_at_worst_the_client),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
