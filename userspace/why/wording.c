#include "userspace/why/wording.h"

#include <inttypes.h>
#include <string.h>

#include "userspace/report/signature.h"
#include "userspace/report/units.h"
#include "userspace/why/phrases.h"

const char *wording_thread(struct inquiry *inquiry, int64_t thread)
{
	const struct identity who = inquiry_identify(inquiry, thread);
	const char *name = who.comm ?: "thread";

	if (who.label && strcmp(who.label, name) != 0)
		name = inquiry_printf(inquiry, "%s/%s", name, who.label);
	if (who.tid > 0 && who.host && reader_has_several_hosts(inquiry->reader))
		return inquiry_printf(inquiry, "%s (%" PRId64 "@%s)", name, who.tid, who.host);
	return who.tid > 0 ? inquiry_printf(inquiry, "%s (%" PRId64 ")", name, who.tid) : name;
}

const char *wording_site(struct inquiry *inquiry, int64_t stack)
{
	const struct place *const site = inquiry_site(inquiry, stack);
	size_t length;

	if (!site)
		return NULL;

	const char *const name = signature_base(site->name, &length);

	if (site->file && site->line)
		return inquiry_printf(inquiry, "%.*s (%s:%" PRId64 ")", (int)length, name,
				      place_file_name(site->file), site->line);
	if (site->module)
		return inquiry_printf(inquiry, "%.*s (%s)", (int)length, name,
				      place_file_name(site->module));
	return inquiry_printf(inquiry, "%.*s", (int)length, name);
}

static const char *fill_in(struct inquiry *inquiry, const struct culprit *culprit, char letter)
{
	const struct blame *const blame = &culprit->blame;
	const char *const path = letter == 'f' ? inquiry_path(inquiry, blame->file) : NULL;

	switch (letter) {
	case 'c':
		return inquiry_name(inquiry, blame->name);
	case 'f':
		return path && culprit->has_other_files
			       ? inquiry_printf(inquiry, "%s and others", path)
			       : path;
	case 'v':
		return blame->victim ? wording_thread(inquiry, blame->victim) : NULL;
	default:
		return blame->victim && blame->cpu >= 0
			       ? inquiry_printf(inquiry, "%" PRId64, blame->cpu)
			       : NULL;
	}
}

/* NULL if a blank is not known. */
static const char *fill_blanks(struct inquiry *inquiry, const struct culprit *culprit,
			       const char *pattern, size_t length)
{
	const char *const blank = memchr(pattern, '%', length);

	if (!blank)
		return inquiry_printf(inquiry, "%.*s", (int)length, pattern);

	const size_t before = (size_t)(blank - pattern);
	const char *const value = fill_in(inquiry, culprit, blank[1]);
	const char *const rest = fill_blanks(inquiry, culprit, blank + 2, length - before - 2);

	return value && rest
		       ? inquiry_printf(inquiry, "%.*s%s%s", (int)before, pattern, value, rest)
		       : NULL;
}

static const char *describe_deed(struct inquiry *inquiry, const struct culprit *culprit)
{
	const char *text = "";
	bool has_chosen = false;

	for (const char *part = phrases_of(culprit->blame.reason)->deed; *part;) {
		const size_t length = strcspn(part, "[|]");
		const char *const filled =
			has_chosen ? NULL : fill_blanks(inquiry, culprit, part, length);

		if (filled)
			text = inquiry_printf(inquiry, "%s%s", text, filled);
		has_chosen = part[length] == '|' && (has_chosen || filled);
		part += length + (part[length] != '\0');
	}
	return text;
}

/* -1 unless the culprit is another process than the one that waited in the collective. */
static int64_t late_process(struct inquiry *inquiry, const struct culprit *culprit,
			    struct identity *late)
{
	*late = inquiry_identify(inquiry, culprit->blame.thread);
	if (culprit->blame.cause != CAUSE_COLLECTIVE || !culprit->chain.length ||
	    culprit->blame.reason == REASON_COLLECTIVE)
		return -1;
	for (size_t i = culprit->chain.length; culprit->blame.victim && i--;) {
		if (culprit->chain.links[i].thread == culprit->blame.victim)
			*late = inquiry_identify(inquiry, culprit->blame.victim);
	}
	return late->process_id ==
			       inquiry_identify(inquiry, culprit->chain.links[0].thread).process_id
		       ? -1
		       : late->process_id;
}

static const char *describe_culprit(struct inquiry *inquiry, const struct culprit *culprit)
{
	const char *const who = wording_thread(inquiry, culprit->blame.thread);

	if (culprit->thread_count < 2)
		return who;
	return inquiry_printf(inquiry, "%s and %" PRId64 " more", who, culprit->thread_count - 1);
}

static bool is_holder(const struct culprit *culprit)
{
	const struct blame *const blame = &culprit->blame;
	const struct chain *const chain = &culprit->chain;

	if (blame->cause != CAUSE_LOCK && blame->cause != CAUSE_GIL)
		return false;
	return reason_cause(blame->reason) != blame->cause ||
	       (chain->length && chain->links[chain->length - 1].thread != blame->thread);
}

const char *wording_detail(struct inquiry *inquiry, const struct culprit *culprit)
{
	const struct blame *const blame = &culprit->blame;
	const char *const deed = describe_deed(inquiry, culprit);
	const char *const who = describe_culprit(inquiry, culprit);
	struct identity late;

	if (phrases_of(blame->reason)->stands_alone)
		return deed;
	if (is_holder(culprit) && reason_cause(blame->reason) == blame->cause)
		return inquiry_printf(inquiry, "held by %s", who);
	if (is_holder(culprit))
		return inquiry_printf(inquiry, "held by %s, which %s", who, deed);
	if (late_process(inquiry, culprit, &late) < 0)
		return inquiry_printf(inquiry, "%s %s", who, deed);
	return inquiry_printf(inquiry, "%s %" PRId64 " was late: %s %s",
			      late.rank < 0 ? "pid" : "rank", late.rank < 0 ? late.pid : late.rank,
			      who, deed);
}

const char *wording_advice(struct inquiry *inquiry, const struct culprit *culprit)
{
	const struct blame *const blame = &culprit->blame;
	const enum cause root = reason_cause(blame->reason);
	struct identity late;

	if (blame->cause == CAUSE_GIL && is_holder(culprit))
		return "Move that thread's work into a process, or into code that releases the GIL.";
	if (blame->cause == CAUSE_LOCK &&
	    (root == CAUSE_SLEEP || root == CAUSE_FILE_IO || root == CAUSE_NETWORK ||
	     blame->reason == REASON_FOR_THREAD))
		return "The holder waits while it has the lock: release it first.";
	if (blame->cause == CAUSE_LOCK && root != CAUSE_CPU_CONTENTION && root != CAUSE_THROTTLED)
		return phrases_of(REASON_LOCK)->advice;
	if (late_process(inquiry, culprit, &late) >= 0)
		return inquiry_printf(inquiry, "The other ranks wait for this one. %s",
				      phrases_of(blame->reason)->advice);
	return phrases_of(blame->reason)->advice;
}

static const struct {
	const char *code;
	const char *one;
	const char *many;
	const char *rest;
} notes[NOTES] = {
	[NOTE_PAGEABLE_COPY] = { "pageable-copy", "copy", "copies",
				 "to or from pageable memory blocked the caller for %s: use pinned memory." },
	[NOTE_NEEDLESS_SYNC] = { "needless-sync", "sync", "syncs",
				 "with no result copied back left the GPU idle for %s: let the launches queue." },
	[NOTE_LAUNCH_BOUND] = { "launch-bound", "stretch", "stretches",
				"of kernels shorter than their launches left the GPU idle for %s: fuse them, or use a CUDA graph." },
};

const char *wording_note_code(enum note note)
{
	return notes[note].code;
}

const char *wording_note(struct inquiry *inquiry, enum note note, const struct note_total *total)
{
	const char *const rest = notes[note].rest;
	const int before = (int)strcspn(rest, "%");

	return inquiry_printf(inquiry, "%s %s %.*s%s%s", units_count(total->count).text,
			      total->count == 1 ? notes[note].one : notes[note].many, before, rest,
			      units_duration((double)total->ns).text, rest + before + 2);
}

struct chain wording_chain(const struct culprit *culprit)
{
	const struct blame *const blame = &culprit->blame;
	struct chain chain = culprit->chain;

	if (blame->thread)
		chain_extend(&chain, (struct link){ blame->thread, blame->name, blame->stack });
	return chain;
}
