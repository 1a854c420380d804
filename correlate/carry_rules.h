/*
 * What each kind of record means to a window that begins after it. A new kind needs a row in
 * carry_rules.c.
 */
#ifndef CORRELATE_CARRY_RULES_H
#define CORRELATE_CARRY_RULES_H

#include <stdbool.h>

#include "correlate/records.h"

enum carry_role {
	CARRY_UNLISTED,
	CARRY_EVENT,      /* means nothing to a later window */
	CARRY_STATE,      /* holds until a later one about the same thing, or its owner's end */
	CARRY_END,        /* ends a state, and is about the same thing */
	CARRY_DEFINITION, /* says what the key in `about[0]` stands for, wherever that is used */
};

/* The first fields that a state is about say whose it is. */
enum carry_owner {
	OWNER_NONE,
	OWNER_THREAD,
	OWNER_PROCESS,
	OWNER_CLIENT,        /* or nobody, if that is 0 */
	OWNER_CLIENT_THREAD, /* a client, and then an own_tid */
};

/* Fields are given as offsets in struct record, and 0 is none. */
struct carry_rule {
	enum carry_role role;
	enum carry_owner owner;
	enum record_kind ends;
	uint8_t about[3]; /* numbers and keys */
	uint8_t texts[2]; /* strings that it is also about */
	uint8_t time;     /* with none, its place among the seals tells its time */
	uint8_t duration; /* of what counts from its end */
	bool comes_late;  /* needed even from beyond the end of a window */
};

const struct carry_rule *carry_rule_of(const struct record *record);

static inline uint64_t carry_number(const struct record *record, uint8_t field)
{
	return field ? *(const uint64_t *)(const void *)((const char *)record + field) : 0;
}

/* 0 if it has none. */
static inline uint64_t carry_time(const struct carry_rule *rule, const struct record *record)
{
	return carry_number(record, rule->time) + carry_number(record, rule->duration);
}

#endif
