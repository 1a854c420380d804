/*
 * This process's link to the recorder: the shared memory, and who may write which of its rings.
 * Every call is safe from any thread, and none but channel_hold() waits for a recorder. A dormant
 * process has one channel too, which a thread of ours connects to one recorder after another.
 */
#ifndef INJECTION_CHANNEL_H
#define INJECTION_CHANNEL_H

#include "injection/ring.h"

/* Hidden visibility is the default. This marks what the CUDA driver and NVTX look up. */
#define ENTRY_POINT __attribute__((visibility("default")))

struct channel;

/*
 * Joins the recorder on the first call in each process, forked children included. Returns NULL if
 * nobody reads what this process writes. A channel is never freed.
 */
struct channel *channel_get(void);

/* After channel_get(): when this process began to lie dormant, or 0 if it does not. */
uint64_t channel_dormant_since(void);

/*
 * In a dormant process, waits for a recording that it has not returned before. The next cannot
 * begin until the channel is released. Always from the same thread.
 */
struct channel *channel_hold(void);
void channel_release(struct channel *channel);

/* Above 0, and new for each recording and in each forked child. */
unsigned int channel_generation(const struct channel *channel);

/* A set of enum protocol_option. */
uint32_t channel_options(const struct channel *channel);

/* The address stays the same, and stays mapped. */
struct protocol_memory *channel_memory(const struct channel *channel);

/* Takes a ring for one thread. Returns its index, or -ENOSPC. */
int channel_claim_ring(struct channel *channel);

/* What the ring holds stays there to be read. Does nothing for a ring claimed before a fork. */
void channel_release_ring(unsigned int generation, unsigned int index);

/* For threads without a ring. Counts the message if it does not fit, and returns false. */
bool channel_write_common(struct channel *channel, const struct message *message);

/* Counts an NVTX event that could not be written at all. Safe in a signal handler. */
void channel_count_drop(void);

/* Tells the recorder why something is missing. */
__attribute__((format(printf, 3, 4))) void
channel_notify(struct channel *channel, enum protocol_problem problem, const char *format, ...);

/* The same, for a problem that began some time between `since` and now. */
void channel_notify_since(struct channel *channel, enum protocol_problem problem, uint64_t since,
			  const char *detail);

/* Tells the recorder of PROTOCOL_PROFILER_START or PROTOCOL_PROFILER_STOP. */
void channel_announce(struct channel *channel, enum protocol_type type);

/* Orders silence if the recorder has died. Call it regularly from one thread, unless dormant. */
void channel_watch_recorder(struct channel *channel);

#endif
