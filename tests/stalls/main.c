/*
 * stalls [--no-gpu] [--monitor] SCENE [NUMBER]
 *
 * Feeds the stand-in's GPU, with a stall planted in the way, and prints what it planted.
 */
#include <getopt.h>

#include "tests/stalls/scenes.h"
#include "tests/stalls/stage.h"

static const struct scene {
	const char *name;
	void (*play)(int number);
	int priority; /* 0 is the ordinary one, which alone is subject to a quota */
	bool shares_cpu;
} scenes[] = {
	{ "sleeping-producer", scene_sleeping_producer, .priority = 1, .shares_cpu = true },
	{ "polled-producer", scene_polled_producer, .priority = 1, .shares_cpu = true },
	{ "distant-producer", scene_distant_producer, .priority = 1, .shares_cpu = true },
	{ "busy-decoder", scene_busy_decoder, .priority = 1, .shares_cpu = true },
	{ "mixed", scene_mixed, .priority = 1, .shares_cpu = true },
	{ "slow-step", scene_slow_step, .priority = 1, .shares_cpu = true },
	{ "fsync", scene_fsync, .priority = 1 },
	{ "cold-pages", scene_cold_pages, .priority = 1 },
	{ "traced-peer", scene_traced_peer, .priority = 1, .shares_cpu = true },
	{ "untraced-peer", scene_untraced_peer, .priority = 1 },
	{ "server", scene_server, .priority = 1 },
	{ "noisy-neighbour", scene_noisy_neighbour, .priority = 1 },
	{ "backup", scene_backup, .priority = 2 },
	{ "pinned-workers", scene_pinned_workers, .priority = 1, .shares_cpu = true },
	{ "quota", scene_quota, .priority = 0 },
	{ "memory-limit", scene_memory_limit, .priority = 1 },
	{ "stopped", scene_stopped, .priority = 1 },
	{ "held-mutex", scene_held_mutex, .priority = 1, .shares_cpu = true },
	{ "hang", scene_hang, .priority = 1 },
	{ "prefetch-queue", scene_prefetch_queue, .priority = 1, .shares_cpu = true },
	{ "healthy", scene_healthy, .priority = 1 },
	{ "sync-every-launch", scene_sync_every_launch, .priority = 1 },
	{ "late-rank", scene_late_rank, .priority = 1 },
	{ "rank", scene_rank, .priority = 1 },
};

static const struct scene *find_scene(const char *name)
{
	for (size_t i = 0; name && i < sizeof(scenes) / sizeof(*scenes); i++)
		if (strcmp(scenes[i].name, name) == 0)
			return &scenes[i];
	errx(EXIT_FAILURE, "no such scene; tests/stalls/main.c lists them");
}

int main(int argc, char **argv)
{
	int gpu = true, monitored = false, option;
	const struct option options[] = { { "no-gpu", no_argument, &gpu, false },
					  { "monitor", no_argument, &monitored, true },
					  { 0 } };

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1)
		if (option)
			return EXIT_FAILURE;

	const struct scene *const scene = find_scene(argv[optind]);

	if (scene->priority)
		raise_priority(scene->priority);
	if (scene->shares_cpu)
		share_one_cpu(scene->priority);
	stage_open(gpu);
	ledger_take_role("trainer");
	if (monitored)
		start_monitor();
	scene->play(optind + 1 < argc ? (int)number_argument(argc, argv, optind + 1) : 0);
	if (monitored)
		join_monitor();
	await_gpu();
	reap_processes();
	ledger_print();
	return EXIT_SUCCESS;
}
