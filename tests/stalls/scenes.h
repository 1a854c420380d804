/* The scenes of `stalls`. Each gets the number that follows its name, or 0. */
#ifndef TESTS_STALLS_SCENES_H
#define TESTS_STALLS_SCENES_H

/* loaders.c: the batch comes late through a pipe. */
void scene_sleeping_producer(int unused);
void scene_polled_producer(int unused);
void scene_distant_producer(int unused);
void scene_busy_decoder(int unused);
void scene_mixed(int unused);
void scene_slow_step(int unused);

/* storage.c */
void scene_fsync(int unused);
void scene_cold_pages(int unused);

/* peers.c. The server and the backup run outside the recording, and first print their port. */
void scene_traced_peer(int unused);
void scene_untraced_peer(int port);
void scene_server(int unused);
void scene_noisy_neighbour(int port);
void scene_backup(int unused);

/* limits.c. The quota and the memory limit are those of the cgroup that the scene is started in. */
void scene_pinned_workers(int unused);
void scene_quota(int unused);
void scene_memory_limit(int unused);
void scene_stopped(int unused);

/* locks.c. The hang lasts until stdin is closed. */
void scene_held_mutex(int unused);
void scene_hang(int unused);
void scene_prefetch_queue(int unused);

/* gpus.c. The late rank's scene starts two ranks, each with a descriptor that they share. */
void scene_healthy(int unused);
void scene_sync_every_launch(int unused);
void scene_late_rank(int unused);
void scene_rank(int fd);

#endif
