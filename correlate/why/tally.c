#include "correlate/why/tally.h"

#include <errno.h>
#include <stdlib.h>

/* About 32 MB. Beyond it new blames lose their details, and at twice that their thread too. */
#define DETAILED_ENTRIES_MAX (1 << 16)

_Static_assert(CAUSES <= 32, "a cause is a bit of causes_in_episode");

static struct tally_entry *find(const struct tally *tally, const struct blame *blame, uint64_t *key)
{
	struct tally_entry *entry;

	for (*key = blame_hash(blame); (entry = key_map_get(&tally->by_hash, *key)); ++*key) {
		if (blame_equals(&entry->blame, blame))
			break;
	}
	return entry;
}

static struct tally_entry *find_or_add(struct tally *tally, const struct blame *wanted)
{
	uint64_t key;
	struct tally_entry *entry = find(tally, wanted, &key);

	if (entry)
		return entry;

	struct blame blame = *wanted;

	if (tally->by_hash.count >= DETAILED_ENTRIES_MAX) {
		const bool keeps_thread = tally->by_hash.count < 2 * DETAILED_ENTRIES_MAX;

		blame = (struct blame){ blame.cause, blame.reason, keeps_thread ? blame.thread : 0,
					.name = blame.name };
		entry = find(tally, &blame, &key);
	}
	if (entry)
		return entry;
	entry = key_map_put_new(&tally->by_hash, key, sizeof(*entry));
	if (entry) {
		entry->blame = blame;
		entry->next = tally->entries;
		tally->entries = entry;
	}
	return entry;
}

static void offer_chain(struct tally_entry *entry, const struct chain *chain, int64_t ns)
{
	if (ns <= entry->longest_ns)
		return;
	entry->longest_ns = ns;
	chain_copy(&entry->chain, chain);
}

static void end_run(struct cause_total *total)
{
	if (total->run.ns > total->worst.ns ||
	    (total->run.ns == total->worst.ns && total->run.start < total->worst.start))
		total->worst = total->run;
	total->run.ns = 0;
}

static void extend_run(const struct tally *tally, struct cause_total *total, int64_t start,
		       int64_t end)
{
	const struct stretch both = { MIN(total->run.start, start), MAX(total->run.end, end),
				      total->run.ns + end - start };

	if (total->run.ns && both.end - both.start <= (tally->counts_runs ? 1 : 2) * both.ns) {
		total->run = both;
		return;
	}
	end_run(total);
	total->count += tally->counts_runs;
	total->run = (struct stretch){ start, end, end - start };
}

void tally_add(struct tally *tally, struct store *store, const struct blame *blame,
	       const struct chain *chain, int64_t start, int64_t end)
{
	struct tally_entry *const entry = find_or_add(tally, blame);
	const int64_t ns = end - start;

	/* Only the instances of a range, in a damaged trace, can add up to this much. */
	if (!entry || tally->ns > STORE_TIME_MAX) {
		store_fail(store, entry ? -EBADMSG : -ENOMEM);
		return;
	}
	tally->ns += ns;
	entry->ns += ns;
	entry->count += !entry->count || entry->last_episode != tally->episode;
	entry->last_episode = tally->episode;
	offer_chain(entry, chain, ns);
	tally->causes[blame->cause].ns += ns;
	extend_run(tally, &tally->causes[blame->cause], start, end);
	tally->causes_in_episode |= 1U << blame->cause;
}

void tally_end_episode(struct tally *tally)
{
	for (uint32_t left = tally->causes_in_episode; left; left &= left - 1) {
		struct cause_total *const total = &tally->causes[__builtin_ctz(left)];

		total->count += !tally->counts_runs;
		end_run(total);
	}
	tally->causes_in_episode = 0;
	tally->episode++;
}

void tally_merge(struct tally *tally, struct store *store, const struct tally *part)
{
	for (const struct tally_entry *from = part->entries; from; from = from->next) {
		struct tally_entry *const entry = find_or_add(tally, &from->blame);

		if (!entry) {
			store_fail(store, -ENOMEM);
			return;
		}
		entry->ns += from->ns;
		entry->count += from->count;
		offer_chain(entry, &from->chain, from->longest_ns);
	}
	for (enum cause cause = 0; part->entries && cause < CAUSES; cause++) {
		struct cause_total *const total = &tally->causes[cause];

		total->ns += part->causes[cause].ns;
		total->count += part->causes[cause].count;
		total->run = part->causes[cause].worst;
		end_run(total);
	}
	tally->ns += part->ns;
}

void tally_clear(struct tally *tally)
{
	key_map_clear(&tally->by_hash, free);
	*tally = (struct tally){ 0 };
}
