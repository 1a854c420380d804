#include "correlate/ids.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/demangle.h"
#include "correlate/hash.h"

#define KEY_SETS                (1 << 13)
#define KEYS_IN_SET             4
#define RECENT_STRINGS          256
#define CACHED_STRING_BYTES_MAX (16 << 20)

struct cached_key {
	uint64_t key;
	int64_t id;
};

struct cached_string {
	int64_t id;
	int64_t demangled_id; /* 0 until asked for */
	char text[];
};

struct ids {
	struct store *store;
	struct key_map strings; /* by hash; of two that collide, the later stays */
	size_t string_bytes;
	/* By the text's address, which is the same throughout a frame of a spool. */
	struct cached_string *recent[RECENT_STRINGS];
	bool made_row;
	struct cached_key rows[ROW_KINDS][KEY_SETS][KEYS_IN_SET]; /* the newest is first */
	char demangled[RECORD_STRING_MAX + 1];
};

static const char *const new_row_sql[ROW_KINDS] = {
	[ROW_THREAD] = "INSERT INTO thread DEFAULT VALUES",
	[ROW_PROCESS] = "INSERT INTO process DEFAULT VALUES",
	[ROW_FILE] = "INSERT INTO file DEFAULT VALUES",
	[ROW_FRAME] = "INSERT INTO frame DEFAULT VALUES",
	[ROW_STACK] = "INSERT INTO stack DEFAULT VALUES",
	[ROW_SHAPE] = "INSERT INTO shape DEFAULT VALUES",
};

struct ids *ids_new(struct store *store)
{
	struct ids *const ids = calloc(1, sizeof(*ids));

	if (ids)
		ids->store = store;
	return ids;
}

void ids_free(struct ids *ids)
{
	if (ids)
		key_map_clear(&ids->strings, free);
	free(ids);
}

static int64_t stored_string(struct store *store, const char *text)
{
	int64_t id =
		store_query(store, "SELECT id FROM string_key WHERE key = ?", CELLS(BYTES(text)));

	if (!id) {
		id = store_insert(store, "INSERT INTO string (text) VALUES (?)", CELLS(TEXT(text)));
		store_run(store, "INSERT INTO string_key VALUES (?, ?)",
			  CELLS(BYTES(text), INTEGER(id)));
	}
	return id;
}

static struct cached_string *find_by_hash(struct ids *ids, const char *text)
{
	const size_t length = strlen(text);
	const size_t size = sizeof(struct cached_string) + length + 1;
	const uint64_t hash = hash_bytes(text, length);
	struct cached_string *entry = key_map_get(&ids->strings, hash);

	if (entry && strcmp(entry->text, text) == 0)
		return entry;
	if (entry || ids->string_bytes > CACHED_STRING_BYTES_MAX)
		memset(ids->recent, 0, sizeof(ids->recent));
	key_map_remove(&ids->strings, hash);
	free(entry);
	if (ids->string_bytes > CACHED_STRING_BYTES_MAX) {
		key_map_clear(&ids->strings, free);
		ids->string_bytes = 0;
	}
	entry = key_map_put_new(&ids->strings, hash, size);
	if (!entry) {
		store_fail(ids->store, -ENOMEM);
		return NULL;
	}
	ids->string_bytes += size;
	memcpy(entry->text, text, length + 1);
	entry->id = stored_string(ids->store, text);
	return entry;
}

/* The entry is valid until the next call. */
static struct cached_string *cached_string(struct ids *ids, const char *text)
{
	struct cached_string **const recent =
		&ids->recent[hash_number((uintptr_t)text) % RECENT_STRINGS];

	if (!*recent || strcmp((*recent)->text, text) != 0)
		*recent = find_by_hash(ids, text);
	return *recent;
}

int64_t ids_string(struct ids *ids, const char *text)
{
	const struct cached_string *const entry = text ? cached_string(ids, text) : NULL;

	return entry ? entry->id : 0;
}

int64_t ids_demangled(struct ids *ids, const char *symbol)
{
	struct cached_string *const entry = symbol ? cached_string(ids, symbol) : NULL;

	if (!entry)
		return 0;
	if (!entry->demangled_id)
		entry->demangled_id = demangle(symbol, ids->demangled, sizeof(ids->demangled))
					      ? stored_string(ids->store, ids->demangled)
					      : entry->id;
	return entry->demangled_id;
}

int64_t ids_row(struct ids *ids, enum keyed_row kind, uint64_t key)
{
	struct cached_key *const entry = ids->rows[kind][hash_number(key) % KEY_SETS];

	ids->made_row = false;
	if (!key)
		return 0;
	for (size_t i = 0; i < KEYS_IN_SET; i++) {
		if (entry[i].key == key)
			return entry[i].id;
	}
	memmove(entry + 1, entry, (KEYS_IN_SET - 1) * sizeof(*entry));
	entry->key = key;
	entry->id = store_query(ids->store, "SELECT id FROM row_key WHERE kind = ? AND key = ?",
				CELLS(INTEGER(kind), INTEGER(key)));
	if (!entry->id) {
		ids->made_row = true;
		entry->id = store_insert(ids->store, new_row_sql[kind], NULL, 0);
		store_run(ids->store, "INSERT INTO row_key VALUES (?, ?, ?)",
			  CELLS(INTEGER(kind), INTEGER(key), INTEGER(entry->id)));
	}
	return entry->id;
}

bool ids_row_was_new(const struct ids *ids)
{
	return ids->made_row;
}
