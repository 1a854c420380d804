/*
 * What still holds after a series of records: the living threads and GPU clients, their names and
 * states, what they have open, and what the keys in all that stand for. carry_rules.c says how each
 * kind counts.
 *
 * Records may come a little out of order, as they do in a spool: of two about one thing, the later
 * in time wins. Memory follows what is alive, and is capped for each kind. Errors are negative
 * errno.
 */
#ifndef CORRELATE_CARRY_H
#define CORRELATE_CARRY_H

#include <stdbool.h>

#include "correlate/records.h"

/* A flight recorder has everything that is in use defined again at least this often. */
#define CARRY_REDEFINE_NS 5000000000ULL

struct carry;

/* NULL if memory ran out. */
struct carry *carry_new(void);
void carry_free(struct carry *carry);

/* Each seal also clears out what ended a while ago. */
int carry_put(struct carry *carry, const struct record *record);

/* For when no late record will come: clears out all that has ended. */
int carry_settle(struct carry *carry);

/* Sends records that bring an empty carry to where this one is. */
int carry_save(struct carry *carry, const struct record_sink *sink);

/* Sends the states of one kind, oldest first. What was sent stays valid until the next put. */
int carry_each(const struct carry *carry, enum record_kind kind, const struct record_sink *sink);

/* The state of that kind which is about a thread or client alone, or NULL. */
const struct record *carry_find(const struct carry *carry, enum record_kind kind, uint64_t owner);

/* A thread as it is now, after its renames, execs, switches and wake-ups. */
struct carried_thread {
	struct record_thread identity;
	struct record_state state; /* `time` is since when */
};

struct carried_thread carry_thread(const struct carry *carry, const struct record_thread *thread);

/* Sends a record, after the definitions of its keys that this function has not yet sent. */
int carry_send_defined(struct carry *carry, const struct record *record,
		       const struct record_sink *sink);

#endif
