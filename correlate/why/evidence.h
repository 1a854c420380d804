/* A timeline, opened for the analysis. Failures are the store's. */
#ifndef CORRELATE_WHY_EVIDENCE_H
#define CORRELATE_WHY_EVIDENCE_H

#include "correlate/why/history.h"
#include "correlate/why/traits.h"

#define MICROSECOND 1000LL
#define MILLISECOND 1000000LL

struct evidence {
	struct store *store;
	struct history history;
	struct traits traits;
	bool is_gathered;
	int64_t *rank_threads; /* NULL until they are needed */
	size_t rank_thread_count;
};

/* The part of the timeline that is asked about. */
struct window {
	int64_t start;
	int64_t end;
};

#define WHOLE_TIMELINE ((struct window){ -STORE_TIME_MAX, STORE_TIME_MAX })

void evidence_open(struct evidence *evidence, struct store *store);
void evidence_close(struct evidence *evidence);

/* Precedes any analysis. The first call may read the whole trace, which a kept answer spares. */
void evidence_gather(struct evidence *evidence);

/* The texts behind a blame's `name` and `file`, to free(), or NULL. */
char *evidence_name(struct evidence *evidence, int64_t name);
char *evidence_path(struct evidence *evidence, int64_t file);

#endif
