#include "userspace/record/stall_watch.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/carry.h"
#include "correlate/hash.h"
#include "correlate/key_map.h"
#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/record/clock.h"

/* The job says which devices there are, so their number is not taken on trust. */
#define GPU_USES_MAX 4096

/* One client's use of one of its devices. */
struct gpu_use {
	uint64_t client;
	uint64_t last_work; /* when it was heard of; 0 if there has been none */
	char uuid[48];
};

/*
 * An unfinished kernel holds back all else in its buffer, so of a client whose first work hangs
 * only this is heard: flush after flush gets no further.
 */
struct gpu_start {
	uint64_t pid;
	uint64_t flushed;     /* how far the last flush got */
	uint64_t stuck_since; /* when it was first heard to get that far */
	bool is_stuck;
};

struct stall_watch {
	const struct flight_options *options;
	bool all_tasks;
	bool follows[RECORD_KIND_LIMIT];
	bool name_was_seen[TRIGGERS_MAX];
	struct carry *carry;
	struct key_map gpu_uses;
	struct key_map gpu_starts; /* by client, until it has completed something */
	/* Stalls are measured to here, so that a recorder which is behind sees no false ones. */
	uint64_t heard_until;
	bool has_watermarks;
};

struct search {
	struct stall_watch *watch;
	const struct trigger *trigger;
	uint64_t after;
	uint64_t now;
	struct stall *stall;
};

static bool name_matches(const struct trigger *trigger, const char *name)
{
	return !*trigger->name ||
	       (name && (strcmp(trigger->name, name) == 0 || fnmatch(trigger->name, name, 0) == 0));
}

static bool thread_matches(const struct trigger *trigger, const char *comm, uint64_t tid)
{
	char *end;

	return name_matches(trigger, comm) || (strtoull(trigger->name, &end, 10) == tid && !*end);
}

/* Makes it the stall found if it is one, and the oldest so far. The caller then describes it. */
static bool take_stall(const struct search *search, uint64_t since)
{
	struct stall *const stall = search->stall;

	if (since <= search->after || since + search->trigger->duration > search->now ||
	    (stall->trigger && stall->since <= since))
		return false;
	*stall = (struct stall){ search->trigger->text, since, search->now, "" };
	return true;
}

static double seconds_of(const struct stall *stall)
{
	return (double)(stall->noticed - stall->since) / NS_PER_S;
}

/* A description that is cut short still serves, so snprintf()'s results are of no interest. */

static int check_thread(void *context, const struct record *record)
{
	static const char *const waits[STATE_DEAD] = { [STATE_SLEEPING] = "sleeping",
						       [STATE_BLOCKED] = "blocked",
						       [STATE_STOPPED] = "stopped" };
	const struct search *const search = context;
	const struct trigger *const trigger = search->trigger;
	const struct carried_thread now = carry_thread(search->watch->carry, &record->thread);
	const uint64_t state = now.state.state;
	const bool is_idle_stranger =
		search->watch->all_tasks && !*trigger->name && state != STATE_BLOCKED;

	if (state >= STATE_DEAD || !waits[state] || is_idle_stranger)
		return 0;
	if (thread_matches(trigger, now.identity.comm, now.identity.tid) &&
	    take_stall(search, now.state.time))
		(void)snprintf(search->stall->description, sizeof(search->stall->description),
			       "thread %s (tid %" PRIu64 ") has been %s for %.1f s",
			       now.identity.comm ? now.identity.comm : "?", now.identity.tid,
			       waits[state], seconds_of(search->stall));
	return 0;
}

static int check_range(void *context, const struct record *record)
{
	const struct search *const search = context;
	const bool is_push = record->kind == RECORD_NVTX_PUSH;
	const char *const name = is_push ? record->nvtx_push.name : record->nvtx_start.name;
	const struct record *const client =
		carry_find(search->watch->carry, RECORD_GPU_CLIENT,
			   is_push ? record->nvtx_push.client : record->nvtx_start.client);

	if (client && name_matches(search->trigger, name) &&
	    take_stall(search, is_push ? record->nvtx_push.time : record->nvtx_start.time))
		(void)snprintf(search->stall->description, sizeof(search->stall->description),
			       "NVTX range %.255s (pid %" PRIu64 ") has been open for %.1f s",
			       name ? name : "", client->gpu_client.pid, seconds_of(search->stall));
	return 0;
}

static void find_blocked(struct search *search)
{
	(void)carry_each(search->watch->carry, RECORD_THREAD,
			 &(struct record_sink){ check_thread, search });
}

static void find_open_range(struct search *search)
{
	const struct record_sink sink = { check_range, search };

	(void)carry_each(search->watch->carry, RECORD_NVTX_PUSH, &sink);
	(void)carry_each(search->watch->carry, RECORD_NVTX_START, &sink);
}

/* A GPU is idle only if it is so for every process that uses it. */
static bool share_last_work(void *value, void *context)
{
	struct gpu_use *const use = value;
	const struct gpu_use *const worked = context;

	if (use->last_work && strcmp(use->uuid, worked->uuid) == 0)
		use->last_work = worked->last_work;
	return true;
}

static bool check_gpu(void *value, void *context)
{
	const struct gpu_use *const use = value;
	const struct search *const search = context;

	if (use->last_work && take_stall(search, use->last_work))
		(void)snprintf(search->stall->description, sizeof(search->stall->description),
			       "%s has completed nothing for %.1f s",
			       *use->uuid ? use->uuid : "a GPU", seconds_of(search->stall));
	return true;
}

static bool check_gpu_start(void *value, void *context)
{
	const struct gpu_start *const start = value;
	const struct search *const search = context;

	if (start->is_stuck && take_stall(search, start->stuck_since))
		(void)snprintf(search->stall->description, sizeof(search->stall->description),
			       "the first GPU work of pid %" PRIu64 " has not completed in %.1f s",
			       start->pid, seconds_of(search->stall));
	return true;
}

static void find_idle_gpu(struct search *search)
{
	key_map_filter(&search->watch->gpu_starts, check_gpu_start, search);
	key_map_filter(&search->watch->gpu_uses, check_gpu, search);
}

/* Ranges end with their threads, so they need to know of those too. */
static const struct {
	void (*find)(struct search *search);
	enum record_kind follows[10];
} kinds[TRIGGER_KINDS] = {
	[TRIGGER_BLOCKED] = { find_blocked,
			      { RECORD_THREAD, RECORD_RENAME, RECORD_EXEC, RECORD_EXIT,
				RECORD_SWITCH, RECORD_WAKE, RECORD_STATE } },
	[TRIGGER_NVTX] = { find_open_range,
			   { RECORD_THREAD, RECORD_EXEC, RECORD_EXIT, RECORD_SWITCH,
			     RECORD_GPU_CLIENT, RECORD_GPU_CLIENT_END, RECORD_NVTX_PUSH,
			     RECORD_NVTX_POP, RECORD_NVTX_START, RECORD_NVTX_END } },
	[TRIGGER_GPU_IDLE] = { find_idle_gpu,
			       { RECORD_GPU_DEVICE, RECORD_GPU_OP, RECORD_GPU_CLIENT,
				 RECORD_GPU_CLIENT_END, RECORD_GPU_FLUSHED } },
};

struct stall_watch *stall_watch_new(const struct flight_options *options, bool all_tasks)
{
	struct stall_watch *const watch = calloc(1, sizeof(*watch));

	if (!watch)
		return NULL;
	*watch = (struct stall_watch){ options, all_tasks, .carry = carry_new() };
	watch->follows[RECORD_SEAL] = true;
	for (size_t i = 0; i < options->trigger_count; i++) {
		for (size_t j = 0; j < ARRAY_SIZE(kinds->follows); j++)
			watch->follows[kinds[options->triggers[i].kind].follows[j]] = true;
	}
	if (watch->carry)
		return watch;
	free(watch);
	return NULL;
}

void stall_watch_free(struct stall_watch *watch)
{
	if (!watch)
		return;
	carry_free(watch->carry);
	key_map_clear(&watch->gpu_uses, free);
	key_map_clear(&watch->gpu_starts, free);
	free(watch);
}

static void forget_gpu_start(struct stall_watch *watch, uint64_t client)
{
	free(key_map_get(&watch->gpu_starts, client));
	key_map_remove(&watch->gpu_starts, client);
}

static int put_gpu_use(struct stall_watch *watch, const struct record *record)
{
	const bool is_work = record->kind == RECORD_GPU_OP;
	const uint64_t client = is_work ? record->gpu_op.client : record->gpu_device.client;
	const uint64_t key =
		hash_number(client) ^ (is_work ? record->gpu_op.device : record->gpu_device.device);
	struct gpu_use *use = key_map_get(&watch->gpu_uses, key);

	if (!use && watch->gpu_uses.count == GPU_USES_MAX)
		return 0;
	if (!use)
		use = key_map_put_new(&watch->gpu_uses, key, sizeof(*use));
	if (!use)
		return -ENOMEM;
	use->client = client;
	if (!is_work && record->gpu_device.uuid)
		(void)snprintf(use->uuid, sizeof(use->uuid), "%s", record->gpu_device.uuid);
	if (is_work && record->gpu_op.end && use->last_work != watch->heard_until) {
		use->last_work = watch->heard_until;
		forget_gpu_start(watch, client);
		if (*use->uuid)
			key_map_filter(&watch->gpu_uses, share_last_work, use);
	}
	return 0;
}

static int put_gpu_start(struct stall_watch *watch, const struct record_gpu_client *client)
{
	struct gpu_start *const start =
		key_map_put_new(&watch->gpu_starts, client->client, sizeof(*start));

	if (!start)
		return -ENOMEM;
	start->pid = client->pid;
	return 0;
}

static void put_gpu_flush(struct stall_watch *watch, const struct record_gpu_flushed *flush)
{
	struct gpu_start *const start = key_map_get(&watch->gpu_starts, flush->client);

	if (!start)
		return;
	start->is_stuck = flush->time == start->flushed;
	start->flushed = flush->time;
	if (!start->is_stuck)
		start->stuck_since = watch->heard_until;
}

static bool keep_if_of_another(void *value, void *context)
{
	struct gpu_use *const use = value;
	const bool keep = use->client != *(const uint64_t *)context;

	if (!keep)
		free(use);
	return keep;
}

static bool gives_name_of(const struct trigger *trigger, const struct record *record)
{
	if (trigger->kind == TRIGGER_NVTX)
		return (record->kind == RECORD_NVTX_PUSH &&
			name_matches(trigger, record->nvtx_push.name)) ||
		       (record->kind == RECORD_NVTX_START &&
			name_matches(trigger, record->nvtx_start.name));
	if (record->kind == RECORD_THREAD && record->thread.origin != ORIGIN_BYSTANDER)
		return thread_matches(trigger, record->thread.comm, record->thread.tid);
	return (record->kind == RECORD_RENAME && name_matches(trigger, record->rename.comm)) ||
	       (record->kind == RECORD_EXEC && name_matches(trigger, record->exec.comm));
}

void stall_watch_warn_of_names(const struct stall_watch *watch)
{
	for (size_t i = 0; i < watch->options->trigger_count; i++) {
		const struct trigger *const trigger = &watch->options->triggers[i];

		if (*trigger->name && !watch->name_was_seen[i])
			message_warning("no %s has matched the trigger %s so far; check the name%s",
					trigger->kind == TRIGGER_NVTX ? "NVTX range" : "thread",
					trigger->text,
					trigger->kind == TRIGGER_NVTX
						? ""
						: ", of which the kernel keeps 15 bytes");
	}
}

int stall_watch_put(struct stall_watch *watch, const struct record *record)
{
	if (record->kind == RECORD_WATERMARK) {
		watch->has_watermarks = true;
		watch->heard_until = record->watermark.time;
	} else if (record->kind == RECORD_SEAL && !watch->has_watermarks) {
		watch->heard_until = record->seal.time;
	} else if (record->kind == RECORD_START) {
		watch->heard_until = record->start.time;
	} else if (record->kind == RECORD_GPU_CLIENT_END) {
		uint64_t client = record->gpu_client_end.client;

		key_map_filter(&watch->gpu_uses, keep_if_of_another, &client);
		forget_gpu_start(watch, client);
	}
	if (!watch->follows[record->kind])
		return 0;
	if (record->kind == RECORD_GPU_FLUSHED) {
		put_gpu_flush(watch, &record->gpu_flushed);
		return 0;
	}
	if (record->kind == RECORD_GPU_DEVICE || record->kind == RECORD_GPU_OP)
		return put_gpu_use(watch, record);
	if (record->kind == RECORD_GPU_CLIENT && put_gpu_start(watch, &record->gpu_client))
		return -ENOMEM;
	for (size_t i = 0; i < watch->options->trigger_count; i++)
		watch->name_was_seen[i] = watch->name_was_seen[i] ||
					  gives_name_of(&watch->options->triggers[i], record);
	return carry_put(watch->carry, record);
}

bool stall_watch_find(struct stall_watch *watch, uint64_t after, struct stall *stall)
{
	const struct flight_options *const options = watch->options;
	struct search search = { watch, NULL, after, watch->heard_until, stall };

	stall->trigger = NULL;
	for (size_t i = 0; i < options->trigger_count; i++) {
		search.trigger = &options->triggers[i];
		kinds[search.trigger->kind].find(&search);
	}
	return stall->trigger;
}
