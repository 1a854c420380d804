/* The processes that send GPU records: their clocks, comings and goings, and what they missed. */
#ifndef CORRELATE_GPU_CLIENTS_H
#define CORRELATE_GPU_CLIENTS_H

#include "correlate/ids.h"

struct gpu_clients;

struct gpu_clients *gpu_clients_new(struct store *store, struct ids *ids);
void gpu_clients_free(struct gpu_clients *clients);

/* Takes the RECORD_GPU_, RECORD_CUDA_ and RECORD_NVTX_ kinds. */
void gpu_clients_put(struct gpu_clients *clients, const struct record *record);

void gpu_clients_finish(struct gpu_clients *clients, int64_t end);

/* The last pass, after that over threads: from the clients' own ids to the timeline's tables. */
void gpu_clients_link(struct gpu_clients *clients);

#endif
