#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>

#include <nvtx3/nvToolsExt.h>

#include "tests/stalls/scenes.h"
#include "tests/stalls/stage.h"

#define RANGE_STEPS  40
#define SLOW_STEP    25
#define SLOW_STEP_US 150000
#define POLL_MS      3

static struct channel requests;
static struct channel batches;  /* the last stage's output */
static struct channel upstream; /* its input */

static OWN_FRAME void next_batch(void)
{
	await_token(batches.read);
}

static OWN_FRAME void request_batch(void)
{
	send_token(requests.write);
	PLANT_WHOLE("wait", await_token(batches.read));
}

static void start_loader(const char *role, void (*work)(void))
{
	upstream = batches;
	batches = open_pipe();
	start_process(role, work);
}

static OWN_FRAME void produce(void)
{
	for (int step = 0; step < STEPS; step++) {
		PLANT("sleep", MUST(usleep(STALL_US) == 0));
		send_token(batches.write);
	}
}

void scene_sleeping_producer(int unused)
{
	(void)unused;
	start_loader("producer", produce);
	train(STEPS, next_batch, KERNEL_NS);
}

static OWN_FRAME void poll_for_batch(void)
{
	struct pollfd ready = { .fd = batches.read, .events = POLLIN };

	while (!ready.revents)
		MUST(poll(&ready, 1, POLL_MS) >= 0);
	await_token(batches.read);
}

void scene_polled_producer(int unused)
{
	(void)unused;
	start_loader("producer", produce);
	train(STEPS, poll_for_batch, KERNEL_NS);
}

static void relay(void)
{
	for (int step = 0; step < STEPS; step++) {
		await_token(upstream.read);
		send_token(batches.write);
	}
}

void scene_distant_producer(int unused)
{
	(void)unused;
	start_loader("producer", produce);
	start_loader("shuffler", relay);
	start_loader("batcher", relay);
	train(STEPS, next_batch, KERNEL_NS);
}

static OWN_FRAME void decode(void)
{
	for (int step = 0; step < STEPS; step++) {
		PLANT("cpu", BURN(STALL_NS));
		send_token(batches.write);
	}
}

void scene_busy_decoder(int unused)
{
	(void)unused;
	start_loader("decoder", decode);
	train(STEPS, next_batch, KERNEL_NS);
}

/* If a host held up one cause of the mix, the other catches up, so that they stay at 70 to 30. */
static OWN_FRAME void produce_on_request(void)
{
	for (int step = 0; step < STEPS; step++) {
		await_token(requests.read);

		const int64_t owed = MAX(0, ledger_total("cpu") * 7 / 3 - ledger_total("sleep"));

		PLANT("sleep", MUST(usleep((useconds_t)(STALL_US * 7 / 10 + owed / 1000)) == 0));
		send_token(batches.write);
	}
}

static OWN_FRAME void augment(int64_t ns)
{
	PLANT("cpu", BURN(ns));
}

static void request_and_augment(void)
{
	request_batch();
	augment(MAX(STALL_NS * 3 / 10, ledger_total("sleep") * 3 / 7 - ledger_total("cpu")));
}

void scene_mixed(int unused)
{
	(void)unused;
	requests = open_pipe();
	start_loader("producer", produce_on_request);
	train(STEPS, request_and_augment, BRIEF_KERNEL_NS);
}

static OWN_FRAME void produce_with_one_delay(void)
{
	for (int step = 0; step < RANGE_STEPS; step++) {
		await_token(requests.read);
		if (step == SLOW_STEP)
			PLANT("sleep", MUST(usleep(SLOW_STEP_US) == 0));
		send_token(batches.write);
	}
}

static void take_step_in_range(void)
{
	nvtxRangePushA("step");

	const int64_t start = now_ns();

	request_batch();
	augment(STALL_NS * 3 / 10);

	const int64_t length = now_ns() - start;

	nvtxRangePop();
	MUST(printf("{\"step_ns\": %" PRId64 "}\n", length) > 0);
	/* Outside the range, so no part of its time. */
	MUST(usleep(600) == 0);
}

/* The CPU takes most of the steps' time, but a sleep is what sets the slow one apart. */
void scene_slow_step(int unused)
{
	(void)unused;
	requests = open_pipe();
	start_loader("producer", produce_with_one_delay);
	train(RANGE_STEPS, take_step_in_range, BRIEF_KERNEL_NS);
}
