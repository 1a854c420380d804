/* A stretch of one thread's time in which it did one thing, and what the evidence makes of it. */
#ifndef CORRELATE_WHY_PIECE_H
#define CORRELATE_WHY_PIECE_H

#include "correlate/why/blame.h"
#include "correlate/why/evidence.h"

enum verdict {
	VERDICT_FINAL,
	VERDICT_WOKEN,     /* `other` ended the wait, or created the thread, at `ended` */
	VERDICT_LOCKED,    /* `other` was the last to release the lock, or the GIL */
	VERDICT_LATE_RANK, /* it spun until another rank came, which left no wake-up */
};

struct piece {
	int64_t start;
	int64_t end;
	enum verdict verdict;
	struct blame blame; /* unless it is final, what holds if `other` leads nowhere */
	struct link link;   /* the thread itself */
	int64_t other;
	int64_t lock; /* tells it from other locks; 0 if nothing does */

	/* Of a wait, whatever part of it the piece is. */
	int64_t began;
	int64_t ended;
	uint64_t site; /* equal in waits from the same place; 0 if this is no wait */
	bool timed_out;
	bool in_collective;
};

/* The piece that ends at `end`. It is not empty, and starts no earlier than `start`. */
struct piece piece_before(struct evidence *evidence, int64_t thread, int64_t start, int64_t end);

/* Blames the piece on its own thread, call and stack. */
void piece_settle(struct piece *piece, enum reason reason);

#endif
