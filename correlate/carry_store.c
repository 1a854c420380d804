#include "correlate/carry_store.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/hash.h"
#include "correlate/macros.h"
#include "correlate/record_copy.h"
#include "correlate/record_layout.h"

/* Some 200,000 records, so only a job that opens things and never closes them gets there. */
#define SHELF_SIZE_MAX (64 << 20)

void carry_store_init(struct carry_store *store)
{
	*store = (struct carry_store){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(store->shelves); i++)
		TAILQ_INIT(&store->shelves[i].entries);
}

static void free_entry(void *value)
{
	struct carried *const entry = value;

	free(entry->borrowed);
	free(entry);
}

void carry_store_clear(struct carry_store *store)
{
	key_map_clear(&store->by_key, free_entry);
}

static enum record_kind shelf_for(const struct carry_rule *rule, enum record_kind kind)
{
	if (rule->role == CARRY_DEFINITION)
		return SHELF_OF_DEFINITIONS;
	return rule->role == CARRY_END ? rule->ends : kind;
}

static struct carry_shelf *shelf_of(struct carry_store *store, const struct carried *entry)
{
	return &store->shelves[shelf_for(entry->rule, entry->record.kind)];
}

static uint64_t key_for(enum record_kind shelf, uint64_t first)
{
	return hash_number(hash_number(first) ^ shelf);
}

static uint64_t key_of(const struct carry_rule *rule, const struct record *record)
{
	uint64_t key = key_for(shelf_for(rule, record->kind), carry_number(record, rule->about[0]));

	for (size_t i = 1; i < ARRAY_SIZE(rule->about) && rule->about[i]; i++)
		key = hash_number(hash_number(key) ^ carry_number(record, rule->about[i]));
	for (size_t i = 0; i < ARRAY_SIZE(rule->texts) && rule->texts[i]; i++) {
		const char *const *const text =
			(const void *)((const char *)record + rule->texts[i]);

		key = hash_number(hash_number(key) ^ hash_text(*text));
	}
	return key;
}

static void shelve(struct carry_store *store, struct carried *entry)
{
	struct carry_shelf *const shelf = shelf_of(store, entry);

	TAILQ_INSERT_TAIL(&shelf->entries, entry, link);
	shelf->size += entry->size;
	entry->heard = store->clock;
}

static void unshelve(struct carry_store *store, struct carried *entry)
{
	struct carry_shelf *const shelf = shelf_of(store, entry);

	TAILQ_REMOVE(&shelf->entries, entry, link);
	shelf->size -= entry->size;
}

void carry_store_refresh(struct carry_store *store, struct carried *entry)
{
	unshelve(store, entry);
	shelve(store, entry);
}

void carry_store_remove(struct carry_store *store, struct carried *entry)
{
	unshelve(store, entry);
	key_map_remove(&store->by_key, entry->key);
	free_entry(entry);
}

/* Ends go first: they only guard against a late record of what they ended. */
static void make_room(struct carry_store *store, struct carry_shelf *shelf)
{
	const size_t target = SHELF_SIZE_MAX / 8 * 7;

	for (int ends_only = 1; ends_only >= 0; ends_only--) {
		struct carried *next;

		for (struct carried *entry = TAILQ_FIRST(&shelf->entries);
		     entry && shelf->size > target; entry = next) {
			next = TAILQ_NEXT(entry, link);
			if (ends_only && entry->rule->role != CARRY_END)
				continue;
			store->overflowed |= !ends_only;
			carry_store_remove(store, entry);
		}
	}
}

int carry_store_put(struct carry_store *store, const struct record *record, uint64_t time)
{
	const struct carry_rule *const rule = carry_rule_of(record);
	const uint64_t key = key_of(rule, record);
	struct carried *entry = key_map_get(&store->by_key, key);

	if (entry && entry->time > time)
		return 0;

	const size_t size = rule->role == CARRY_END ? 0 : record_borrowed_size(record);
	void *const borrowed = size ? malloc(size) : NULL;

	if (size && !borrowed)
		return -ENOMEM;
	if (entry)
		unshelve(store, entry);
	else
		entry = key_map_put_new(&store->by_key, key, sizeof(*entry));
	if (!entry) {
		free(borrowed);
		return -ENOMEM;
	}
	free(entry->borrowed);
	entry->borrowed = borrowed;
	entry->size = sizeof(*entry) + size;
	entry->rule = rule;
	entry->key = key;
	entry->time = time;
	entry->record = *record;
	record_stop_borrowing(&entry->record, borrowed);
	shelve(store, entry);
	if (shelf_of(store, entry)->size > SHELF_SIZE_MAX)
		make_room(store, shelf_of(store, entry));
	return 0;
}

struct carried *carry_store_find_like(const struct carry_store *store, const struct record *record)
{
	return key_map_get(&store->by_key, key_of(carry_rule_of(record), record));
}

struct carried *carry_store_find(const struct carry_store *store, enum record_kind kind,
				 uint64_t owner)
{
	struct carried *const entry = key_map_get(&store->by_key, key_for(kind, owner));

	/* Keys are hashes, which a forged spool can make collide. */
	return entry && entry->rule->role == CARRY_STATE && entry->record.kind == kind ? entry
										       : NULL;
}

struct search {
	struct carry_store *store;
	bool (*take)(struct carry_store *store, struct carried *definition);
	struct carried **end;
};

static void search_key(struct search *search, uint64_t key)
{
	struct carried *const definition =
		key ? key_map_get(&search->store->by_key, key_for(SHELF_OF_DEFINITIONS, key))
		    : NULL;

	if (!definition || definition->rule->role != CARRY_DEFINITION ||
	    !search->take(search->store, definition))
		return;
	definition->next_found = NULL;
	*search->end = definition;
	search->end = &definition->next_found;
}

static void search_record(struct search *search, const struct record *record)
{
	for (const struct field *field = record_layouts[record->kind]; field->type; field++) {
		if (field->type == FIELD_KEY)
			search_key(search, carry_number(record, field->offset));
		if (field->type != FIELD_KEYS)
			continue;

		const struct key_list *const *const list =
			(const void *)((const char *)record + field->offset);

		for (size_t i = 0; *list && i < (*list)->count; i++)
			search_key(search, (*list)->keys[i]);
	}
}

struct carried *carry_store_definitions(struct carry_store *store, const struct record *record,
					bool (*take)(struct carry_store *store,
						     struct carried *definition))
{
	struct carried *found = NULL;
	struct search search = { store, take, &found };

	search_record(&search, record);
	for (const struct carried *entry = found; entry; entry = entry->next_found)
		search_record(&search, &entry->record);
	return found;
}
