/* The records that a carry holds: one for each thing, by key, and in order of arrival by kind. */
#ifndef CORRELATE_CARRY_STORE_H
#define CORRELATE_CARRY_STORE_H

#include <sys/queue.h>

#include "correlate/carry_rules.h"
#include "correlate/key_map.h"

/* Definitions of all kinds share the shelf that no kind has. */
#define SHELF_OF_DEFINITIONS 0

struct carried {
	TAILQ_ENTRY(carried) link;
	struct carried *next_found; /* in a search for definitions */
	const struct carry_rule *rule;
	uint64_t key;
	uint64_t time;
	uint64_t heard; /* the last seal before it came, or before a state last used it */
	bool sent;
	void *borrowed;
	size_t size;
	struct record record;
};

struct carry_shelf {
	TAILQ_HEAD(, carried) entries;
	size_t size;
};

struct carry_store {
	struct key_map by_key;
	struct carry_shelf shelves[RECORD_KIND_LIMIT];
	uint64_t clock;  /* the last seal, or else the start */
	bool overflowed; /* a full shelf has lost something that still held */
};

void carry_store_init(struct carry_store *store);
void carry_store_clear(struct carry_store *store);

/* Replaces what is held about the same thing, unless that is later than `time`. 0 or -ENOMEM. */
int carry_store_put(struct carry_store *store, const struct record *record, uint64_t time);

void carry_store_remove(struct carry_store *store, struct carried *entry);

/* What is held about the same thing as `record`, or NULL. */
struct carried *carry_store_find_like(const struct carry_store *store, const struct record *record);

/* The state of that kind which is about `owner` alone and has not ended, or NULL. */
struct carried *carry_store_find(const struct carry_store *store, enum record_kind kind,
				 uint64_t owner);

/*
 * Offers `take` the definitions of the record's keys, and those of the keys in each that it takes.
 * It must not take one twice. Returns the list of those taken.
 */
struct carried *carry_store_definitions(struct carry_store *store, const struct record *record,
					bool (*take)(struct carry_store *store,
						     struct carried *definition));

/* Makes an entry the newest on its shelf. */
void carry_store_refresh(struct carry_store *store, struct carried *entry);

#endif
