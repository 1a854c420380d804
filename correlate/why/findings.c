#include "correlate/why/findings.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/hash.h"

/* Entries are sorted by these, and the heaviest group is chosen at each level in turn. */
enum level {
	LEVEL_CAUSE,
	LEVEL_DEED, /* the reason, the call and the user's function */
	LEVEL_THREAD,
	LEVEL_LINE,
	LEVEL_ENTRY,
	LEVELS,
};

struct item {
	uint64_t keys[LEVELS];
	const struct tally_entry *entry;
};

struct group {
	const struct item *first;
	const struct item *end;
	int64_t ns;
};

static struct item make_item(const struct tally_entry *entry, struct traits *traits)
{
	const struct blame *const blame = &entry->blame;
	const struct callstack *const stack =
		blame->stack ? traits_read_stack(traits, blame->stack) : NULL;
	const struct place *const place = stack ? callstack_own_place(stack) : NULL;
	/* A rival for a CPU is one culprit whatever it ran. */
	const uint64_t who = place && !blame->victim
				     ? hash_number(hash_text(place->name)) ^ hash_text(place->file)
				     : (uint64_t)blame->thread;
	const uint64_t deed[] = { blame->reason, (uint64_t)blame->name, who };

	return (struct item){
		{ blame->cause, hash_bytes(deed, sizeof(deed)), (uint64_t)blame->thread,
		  place ? place->id : 0, blame_hash(blame) },
		entry,
	};
}

static int compare_items(const void *left, const void *right)
{
	const struct item *const a = left;
	const struct item *const b = right;

	for (enum level level = 0; level < LEVELS; level++) {
		if (a->keys[level] != b->keys[level])
			return a->keys[level] < b->keys[level] ? -1 : 1;
	}
	return 0;
}

/* The part of `whole` that starts at `first` and has its key. It is empty at the end. */
static struct group group_at(struct group whole, const struct item *first, enum level level)
{
	struct group group = { first, first, 0 };

	for (; group.end < whole.end && group.end->keys[level] == first->keys[level]; group.end++)
		group.ns += group.end->entry->ns;
	return group;
}

#define FOR_EACH_PART(part, whole, level)                                                          \
	for (struct group part = group_at(whole, (whole).first, level); (part).first < (part).end; \
	     (part) = group_at(whole, (part).end, level))

static struct group heaviest(struct group whole, enum level level)
{
	struct group best = { 0 };

	FOR_EACH_PART (part, whole, level) {
		/* The part with no line comes first, and any line tells more. */
		if (!best.first || part.ns > best.ns ||
		    (level == LEVEL_LINE && !best.first->keys[level]))
			best = part;
	}
	return best.first ? best : whole;
}

static struct culprit make_culprit(struct group deed)
{
	const struct group line = heaviest(heaviest(deed, LEVEL_THREAD), LEVEL_LINE);
	const struct tally_entry *const entry = heaviest(line, LEVEL_ENTRY).first->entry;
	struct culprit culprit = { entry->blame, entry->chain, .ns = deed.ns };

	FOR_EACH_PART (thread, deed, LEVEL_THREAD)
		culprit.thread_count++;
	for (const struct item *item = deed.first; item < deed.end; item++)
		culprit.has_other_files |= item->entry->blame.file != entry->blame.file;
	return culprit;
}

static void consider(struct finding *finding, struct group deed)
{
	size_t place = finding->culprit_count;

	while (place && finding->culprits[place - 1].ns < deed.ns)
		place--;
	if (place == CULPRITS_MAX)
		return;
	finding->culprit_count = MIN(finding->culprit_count + 1, CULPRITS_MAX);
	for (size_t i = finding->culprit_count - 1; i > place; i--)
		finding->culprits[i] = finding->culprits[i - 1];
	finding->culprits[place] = make_culprit(deed);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *const a = left;
	const struct finding *const b = right;

	if (a->ns != b->ns)
		return a->ns > b->ns ? -1 : 1;
	return (int)a->cause - (int)b->cause;
}

void findings_from(struct findings *findings, const struct tally *tally, struct traits *traits)
{
	struct item *const items = calloc(tally->by_hash.count + 1, sizeof(*items));
	size_t count = 0;

	findings->ns = tally->ns;
	findings->count = 0;
	if (!items) {
		store_fail(traits->store, -ENOMEM);
		return;
	}
	for (const struct tally_entry *entry = tally->entries; entry; entry = entry->next)
		items[count++] = make_item(entry, traits);
	qsort(items, count, sizeof(*items), compare_items);

	const struct group all = { items, items + count, tally->ns };

	FOR_EACH_PART (of_cause, all, LEVEL_CAUSE) {
		const enum cause cause = of_cause.first->entry->blame.cause;
		const struct cause_total *const total = &tally->causes[cause];
		struct finding *const finding = &findings->causes[findings->count++];

		*finding =
			(struct finding){ cause, total->ns, total->count, .worst = total->worst };
		FOR_EACH_PART (deed, of_cause, LEVEL_DEED)
			consider(finding, deed);
	}
	qsort(findings->causes, findings->count, sizeof(findings->causes[0]), compare_findings);
	free(items);
}
