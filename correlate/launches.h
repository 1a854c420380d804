/*
 * Joins CUDA calls with their effects, which are what has a call's correlation id. Both are sorted
 * by client, id and time, so one pass over the two does it.
 */
#ifndef CORRELATE_LAUNCHES_H
#define CORRELATE_LAUNCHES_H

#include "correlate/row_sorter.h"

/* How the rows of both kinds begin. A correlation id of 0 is none. */
enum launch_key {
	KEY_CLIENT,
	KEY_CORRELATION,
	KEY_START,
	LAUNCH_KEYS,
};

enum call_column {
	CALL_DURATION = LAUNCH_KEYS,
	CALL_OWN_TID,
	CALL_NAME,
	CALL_API,
	CALL_RESULT,
	CALL_COLUMNS,
};

/* But for an operation, the columns after the kind are the rest of a staging table's. */
enum effect_kind {
	EFFECT_OP,
	EFFECT_SYNC,
	EFFECT_ALLOCATION,
	EFFECT_TIMELESS,
	EFFECT_KINDS,
};

enum effect_column {
	EFFECT_KIND = LAUNCH_KEYS,
	OP_DURATION,
	OP_DEVICE,
	OP_DETAILS, /* gpu_op's columns from `context` on */
};

struct launches {
	struct row_sorter calls;
	struct row_sorter effects;
};

/* Fills cuda_call, gpu_op and the staging tables of link_cuda.sql, after link_clients.sql. */
void launches_write(struct store *store, struct launches *launches, int64_t end);

#endif
