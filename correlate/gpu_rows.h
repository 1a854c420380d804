/*
 * Puts one client's CUDA and NVTX records on the timeline's clock and stages them, still under the
 * client's own ids: the many in sorters, and the rest in temporary tables. They arrive in no set
 * order, so gpu_clients_link() joins them.
 */
#ifndef CORRELATE_GPU_ROWS_H
#define CORRELATE_GPU_ROWS_H

#include "correlate/gpu_clock.h"
#include "correlate/launches.h"
#include "correlate/nvtx_stacks.h"

#define RECENT_RECORDS 8192
#define RECENT_USES    256

struct gpu_client_state {
	struct store *store;
	struct ids *ids;
	struct launches *launches;
	uint64_t number;
	struct gpu_clock clock;
	struct nvtx_stacks nvtx;
	int64_t last_reading;
	int64_t flushed;
	bool uses_cuda;

	/* Records left out. */
	uint64_t zero_times;
	uint64_t reversed_times;
	uint64_t wild_times;
	uint64_t repeats;

	/* Hashes of raw records: once mapped, two copies' times may differ by a few ns. */
	uint64_t recent[RECENT_RECORDS];
	/* Hashes of tids and contexts that their tables are known to have. */
	uint64_t noted[RECENT_USES];
};

void gpu_rows_put(struct gpu_client_state *client, const struct record *record);

#endif
