/* The job's half of the rendezvous. No call leaves a descriptor open. */
#ifndef INJECTION_RENDEZVOUS_H
#define INJECTION_RENDEZVOUS_H

#include <stdbool.h>
#include <sys/types.h>

#include "injection/protocol.h"

struct rendezvous {
	unsigned int slot;
	uint32_t options;
	pid_t recorder;
};

/*
 * Hands fresh shared memory to the recorder that the environment names. Returns NULL if there is
 * no such recorder, or no memory. A forked child does not inherit the mapping.
 */
struct protocol_memory *rendezvous_join(struct rendezvous *rendezvous);

/* Whether the environment tells this process to wait for any recorder. */
bool rendezvous_is_dormant(void);

/*
 * Offers fresh shared memory to each recorder that takes dormant jobs, and returns the first that
 * is accepted, or NULL. It alone waits for recorders, so it is not for the job's own threads.
 */
struct protocol_memory *rendezvous_search(struct rendezvous *rendezvous);

/* True also for a recorder that is stopped, and when in doubt. */
bool rendezvous_recorder_exists(const struct rendezvous *rendezvous);

#endif
