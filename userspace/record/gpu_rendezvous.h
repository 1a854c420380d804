/*
 * The recorder's half of the rendezvous. It lets in jobs that know its token, and dormant ones that
 * the recorder traces. It never waits.
 */
#ifndef USERSPACE_RECORD_GPU_RENDEZVOUS_H
#define USERSPACE_RECORD_GPU_RENDEZVOUS_H

#include <stdbool.h>
#include <sys/types.h>

#include "injection/protocol.h"

struct gpu_rendezvous;

struct gpu_arrival {
	pid_t pid;
	bool dormant; /* so it waits to be welcomed, with these options */
	uint32_t options;
	struct protocol_hello hello; /* of another version, only the token and version count */
	int memfd;                   /* the caller's to close, or a negative errno */
};

struct gpu_admission {
	uid_t job_uid;
	uint32_t options;                        /* a set of enum protocol_option */
	bool (*wakes)(void *context, pid_t pid); /* NULL if no dormant job is wanted */
	void *context;
};

int gpu_rendezvous_open(const struct gpu_admission *admission, struct gpu_rendezvous **opened);

/* Sets the variable that leads a job here. */
int gpu_rendezvous_export(const struct gpu_rendezvous *rendezvous);

/* Becomes readable when a job connects. */
int gpu_rendezvous_fd(const struct gpu_rendezvous *rendezvous);

/* Deals with a bounded number of connections. Returns the first error from `admit`, or 0. */
int gpu_rendezvous_poll(struct gpu_rendezvous *rendezvous,
			int (*admit)(void *context, const struct gpu_arrival *arrival),
			void *context);

/* From now on dormant jobs are sent away, and `wakes` is not called. */
void gpu_rendezvous_stop_waking(struct gpu_rendezvous *rendezvous);

/* Whether the last poll left connections to deal with. */
bool gpu_rendezvous_busy(const struct gpu_rendezvous *rendezvous);

/* Accepts NULL. */
void gpu_rendezvous_close(struct gpu_rendezvous *rendezvous);

#endif
