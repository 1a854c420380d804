#include "correlate/carry.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/carry_store.h"
#include "correlate/hash.h"
#include "correlate/macros.h"

/* No record is overtaken by more than this. */
#define DISORDER_NS 1000000000ULL
/* A key may be used until just after it was due to be defined again, and that use may come late. */
#define DEFINITION_LIFE_NS (2 * CARRY_REDEFINE_NS)
/* A thread that began to exit this long ago and waits for nothing has lost its last switch. */
#define EXIT_LENGTH_MAX_NS 10000000000ULL

struct carry {
	struct carry_store store;
	uint64_t latest_seal;
};

struct carry *carry_new(void)
{
	struct carry *const carry = calloc(1, sizeof(*carry));

	if (carry)
		carry_store_init(&carry->store);
	return carry;
}

void carry_free(struct carry *carry)
{
	if (carry)
		carry_store_clear(&carry->store);
	free(carry);
}

const struct record *carry_find(const struct carry *carry, enum record_kind kind, uint64_t owner)
{
	const struct carried *const entry = carry_store_find(&carry->store, kind, owner);

	return entry ? &entry->record : NULL;
}

struct carried_thread carry_thread(const struct carry *carry, const struct record_thread *thread)
{
	const struct record *const exec = carry_find(carry, RECORD_EXEC, thread->thread);
	const struct record *const rename = carry_find(carry, RECORD_RENAME, thread->thread);
	const struct record *const state = carry_find(carry, RECORD_STATE, thread->thread);
	const struct record *const wake = carry_find(carry, RECORD_WAKE, thread->thread);
	struct carried_thread now = { *thread,
				      { thread->time, thread->thread, .cpu = thread->cpu } };

	if (exec) {
		now.identity.tid = exec->exec.tid;
		now.identity.own_tid = exec->exec.own_tid;
		now.identity.comm = exec->exec.comm;
	}
	if (rename && (!exec || rename->rename.time > exec->exec.time))
		now.identity.comm = rename->rename.comm;
	if (state)
		now.state = state->state;
	else if (thread->origin == ORIGIN_FORKED)
		now.state.state = STATE_RUNNABLE;
	else if (thread->origin == ORIGIN_LAUNCHED)
		now.state.state = STATE_RUNNING;
	if (wake && wake->wake.time > now.state.time && state_is_waiting(now.state.state)) {
		now.state.time = wake->wake.time;
		now.state.state = STATE_RUNNABLE;
	}
	return now;
}

/* Clearing out */

enum mark {
	MARK_PROCESS,
	MARK_PID,
	MARK_THREAD_OF_PID,
};

struct clearing {
	struct carry *carry;
	struct key_map living; /* a set of marks */
	uint64_t grace;
};

static uint64_t mark_of(enum mark mark, uint64_t first, uint64_t second)
{
	return hash_number(hash_number(hash_number(first) ^ second) ^ mark);
}

static bool is_marked(const struct clearing *clearing, enum mark mark, uint64_t first,
		      uint64_t second)
{
	return key_map_get(&clearing->living, mark_of(mark, first, second));
}

static bool is_older(const struct carry *carry, const struct carried *entry, uint64_t age)
{
	return carry->store.clock - entry->heard >= age;
}

static int mark_if_living(struct clearing *clearing, struct carried *entry)
{
	struct carry *const carry = clearing->carry;
	const struct carried_thread now = carry_thread(carry, &entry->record.thread);
	const struct record_thread *const thread = &now.identity;
	const struct carried *const exit =
		carry_store_find(&carry->store, RECORD_EXIT, thread->thread);

	if (exit && is_older(carry, exit, EXIT_LENGTH_MAX_NS) && now.state.state != STATE_BLOCKED) {
		carry_store_remove(&carry->store, entry);
		return 0;
	}

	const uint64_t marks[] = { mark_of(MARK_PROCESS, thread->process, 0),
				   mark_of(MARK_PID, thread->pid, 0),
				   mark_of(MARK_THREAD_OF_PID, thread->pid, thread->own_tid) };
	int error = 0;

	for (size_t i = 0; !error && i < ARRAY_SIZE(marks); i++)
		error = key_map_put(&clearing->living, marks[i], clearing);
	return error;
}

static bool still_holds(const struct clearing *clearing, const struct carried *entry)
{
	const struct carry_rule *const rule = entry->rule;
	const uint64_t owner = carry_number(&entry->record, rule->about[0]);

	if (rule->role == CARRY_END)
		return false;
	if (rule->owner == OWNER_NONE || !owner)
		return true;
	if (rule->owner == OWNER_THREAD)
		return carry_find(clearing->carry, RECORD_THREAD, owner);
	if (rule->owner == OWNER_PROCESS)
		return is_marked(clearing, MARK_PROCESS, owner, 0);

	const struct record *const client = carry_find(clearing->carry, RECORD_GPU_CLIENT, owner);

	if (!client || rule->owner == OWNER_CLIENT)
		return client;
	/* The kernel's events may not cover the client at all. */
	return !is_marked(clearing, MARK_PID, client->gpu_client.pid, 0) ||
	       is_marked(clearing, MARK_THREAD_OF_PID, client->gpu_client.pid,
			 carry_number(&entry->record, rule->about[1]));
}

static bool refresh(struct carry_store *store, struct carried *definition)
{
	const bool is_stale = definition->heard != store->clock;

	if (is_stale)
		carry_store_refresh(store, definition);
	return is_stale;
}

static void clear_shelf(const struct clearing *clearing, enum record_kind kind)
{
	struct carry_store *const store = &clearing->carry->store;
	struct carried *next;

	for (struct carried *entry = TAILQ_FIRST(&store->shelves[kind].entries); entry;
	     entry = next) {
		next = TAILQ_NEXT(entry, link);
		if (still_holds(clearing, entry))
			(void)carry_store_definitions(store, &entry->record, refresh);
		else if (is_older(clearing->carry, entry, clearing->grace))
			carry_store_remove(store, entry);
	}
}

/* What has ended, or has no owner, stays for `grace`: a record that explains it may yet come. */
static int clear_out(struct carry *carry, uint64_t grace)
{
	struct carry_store *const store = &carry->store;
	struct clearing clearing = { carry, .grace = grace };
	struct carried *next;
	int error = 0;

	for (struct carried *entry = TAILQ_FIRST(&store->shelves[RECORD_THREAD].entries);
	     !error && entry; entry = next) {
		next = TAILQ_NEXT(entry, link);
		if (entry->rule->role == CARRY_STATE)
			error = mark_if_living(&clearing, entry);
	}
	for (enum record_kind kind = RECORD_START; !error && kind < RECORD_KIND_LIMIT; kind++)
		clear_shelf(&clearing, kind);
	key_map_clear(&clearing.living, NULL);
	for (struct carried *entry = TAILQ_FIRST(&store->shelves[SHELF_OF_DEFINITIONS].entries);
	     !error && entry && is_older(carry, entry, DEFINITION_LIFE_NS); entry = next) {
		next = TAILQ_NEXT(entry, link);
		carry_store_remove(store, entry);
	}
	return error;
}

static int report_overflow(struct carry *carry)
{
	const struct record_diagnostic overflow = {
		.severity = SEVERITY_WARNING,
		.code = "window-overflow",
		.message =
			"too many things were alive or open when the window began, and the oldest lack their names or starts; look for NVTX ranges that are never closed",
	};

	if (!carry->store.overflowed)
		return 0;
	carry->store.overflowed = false;
	return carry_store_put(&carry->store,
			       &(struct record){ RECORD_DIAGNOSTIC, .diagnostic = overflow }, 0);
}

int carry_settle(struct carry *carry)
{
	const int error = report_overflow(carry);

	return error ? error : clear_out(carry, 0);
}

/* Putting */

static int put_seal(struct carry *carry, uint64_t time)
{
	const int error = report_overflow(carry);

	carry->store.clock = time;
	/* A saved carry turns the clock back, to tell when each of its records was heard. */
	if (error || time <= carry->latest_seal)
		return error;
	carry->latest_seal = time;
	return clear_out(carry, DISORDER_NS);
}

/* A first look-up races with the hooks, so it only fills in what they have not said. */
static int put_state(struct carry *carry, const struct record *record)
{
	const bool overrules = record->state.coverage == COVERAGE_AFTER_GAP;

	if (!overrules && record->state.state == STATE_DEAD)
		return 0;
	return carry_store_put(&carry->store, record, overrules ? record->state.time : 0);
}

static int put_switch(struct carry *carry, const struct record_switch *change)
{
	struct record record = { RECORD_STATE,
				 .state = { change->time, change->prev, COVERAGE_AFTER_GAP,
					    change->prev_state, change->cpu } };
	const int error = change->prev_coverage ? put_state(carry, &record) : 0;

	record.state.thread = change->next;
	record.state.state = STATE_RUNNING;
	return error || !change->next_coverage ? error : put_state(carry, &record);
}

/* Ranges still open inside the one that ends have lost their pops. */
static int put_pop(struct carry *carry, struct record pop)
{
	const struct carried *inner;
	int error;

	do {
		error = carry_store_put(&carry->store, &pop, pop.nvtx_pop.time);
		pop.nvtx_pop.depth++;
		inner = carry_store_find_like(&carry->store, &pop);
	} while (!error && inner && inner->rule->role == CARRY_STATE);
	return error;
}

int carry_put(struct carry *carry, const struct record *record)
{
	const struct carry_rule *const rule = carry_rule_of(record);

	if (record->kind == RECORD_START && !carry->store.clock)
		carry->store.clock = record->start.time;
	switch (record->kind) {
	case RECORD_SEAL:
		return put_seal(carry, record->seal.time);
	case RECORD_SWITCH:
		return put_switch(carry, &record->context_switch);
	case RECORD_STATE:
		return put_state(carry, record);
	case RECORD_NVTX_POP:
		return put_pop(carry, *record);
	default:
		if (rule->role == CARRY_EVENT || rule->role == CARRY_UNLISTED)
			return 0;
		return carry_store_put(&carry->store, record, carry_time(rule, record));
	}
}

/* Sending */

int carry_each(const struct carry *carry, enum record_kind kind, const struct record_sink *sink)
{
	int error = 0;

	for (const struct carried *entry = TAILQ_FIRST(&carry->store.shelves[kind].entries);
	     !error && entry; entry = TAILQ_NEXT(entry, link)) {
		if (entry->rule->role == CARRY_STATE)
			error = record_put(sink, &entry->record);
	}
	return error;
}

static int send_seal(const struct record_sink *sink, uint64_t *sent, uint64_t time)
{
	if (*sent == time)
		return 0;
	*sent = time;
	return record_put(sink, &(struct record){ RECORD_SEAL, .seal = { time } });
}

int carry_save(struct carry *carry, const struct record_sink *sink)
{
	const struct carry_store *const store = &carry->store;
	uint64_t seal = 0;
	int error = report_overflow(carry);

	if (!error)
		error = send_seal(sink, &seal, store->clock);
	for (size_t i = 0; i < ARRAY_SIZE(store->shelves); i++) {
		for (const struct carried *entry = TAILQ_FIRST(&store->shelves[i].entries);
		     !error && entry; entry = TAILQ_NEXT(entry, link)) {
			error = send_seal(sink, &seal, entry->heard);
			if (!error)
				error = record_put(sink, &entry->record);
		}
	}
	return error ? error : send_seal(sink, &seal, store->clock);
}

static bool claim_for_sending(struct carry_store *store, struct carried *definition)
{
	const bool was_sent = definition->sent;

	(void)store;
	definition->sent = true;
	return !was_sent;
}

int carry_send_defined(struct carry *carry, const struct record *record,
		       const struct record_sink *sink)
{
	int error = 0;

	for (const struct carried *definition =
		     carry_store_definitions(&carry->store, record, claim_for_sending);
	     !error && definition; definition = definition->next_found)
		error = record_put(sink, &definition->record);
	return error ? error : record_put(sink, record);
}
