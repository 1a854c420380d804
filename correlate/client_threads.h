/* Which thread had one of a GPU client's own tids at a time. It needs link_clients.sql's table. */
#ifndef CORRELATE_CLIENT_THREADS_H
#define CORRELATE_CLIENT_THREADS_H

#include "correlate/store.h"

struct tid_holder {
	int64_t client;
	int64_t own_tid;
	int64_t since;
	int64_t until;
	int64_t thread_id;
};

/* All zeros but for the store to begin with. */
struct client_threads {
	struct store *store;
	struct tid_holder recent[256];
};

/* Returns 0 if none did. */
int64_t client_threads_find(struct client_threads *threads, int64_t client, int64_t own_tid,
			    int64_t time);

#endif
