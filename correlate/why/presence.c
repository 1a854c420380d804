#include "correlate/why/presence.h"

#include <errno.h>
#include <string.h>

/* No sample need fall in this much time between two waits in the function for it to count. */
#define BETWEEN_WAITS_NS  MILLISECOND
#define CACHED_STACKS_MAX (1 << 18)

enum sighting {
	SIGHTING_UNCLEAR, /* the stack is cut off */
	SIGHTING_INSIDE,
	SIGHTING_OUTSIDE,
};

/* The values of the caches. */
static enum sighting sightings[] = { SIGHTING_UNCLEAR, SIGHTING_INSIDE, SIGHTING_OUTSIDE };

struct search {
	struct evidence *evidence;
	const char *function;
	void (*visit)(void *context, int64_t thread, struct window stretch);
	void *context;
	struct key_map by_stack;
	struct key_map by_place;

	int64_t thread;
	bool is_inside;
	struct window stretch;
	int64_t outside_from;
	int64_t last_seen;
	bool last_was_sample;
	bool covers_run; /* what was last seen stands for the running before it */
};

/* A compiler's copies of f are named f.cold, f.isra.0 and the like. */
static bool ends_name(const char *rest)
{
	static const char *const copies[] = { ".cold", ".isra", ".part", ".constprop",
					      ".lto_priv" };

	for (size_t i = 0; i < ARRAY_SIZE(copies); i++) {
		if (strncmp(rest, copies[i], strlen(copies[i])) == 0)
			return true;
	}
	return !*rest || strchr("(<[", *rest);
}

static bool is_named(const char *name, const char *wanted)
{
	int nesting = 0;

	for (const char *at = name; *at; at++) {
		if (!nesting && (at == name || strchr(".: ", at[-1])) &&
		    strncmp(at, wanted, strlen(wanted)) == 0 && ends_name(at + strlen(wanted)))
			return true;
		nesting += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
	}
	return false;
}

static enum sighting remember(struct search *search, struct key_map *cache, uint64_t key,
			      enum sighting sighting)
{
	if (cache->count >= CACHED_STACKS_MAX)
		key_map_clear(cache, NULL);
	if (key_map_put(cache, key, &sightings[sighting]))
		store_fail(search->evidence->store, -ENOMEM);
	return sighting;
}

static enum sighting look_at_frame(struct search *search, const struct place *frame)
{
	const enum sighting *const known = key_map_get(&search->by_place, frame->id);

	if (frame->kind == PLACE_TRUNCATED)
		return SIGHTING_UNCLEAR;
	return known ? *known
		     : remember(search, &search->by_place, frame->id,
				is_named(frame->name, search->function) ? SIGHTING_INSIDE
									: SIGHTING_OUTSIDE);
}

static enum sighting look_at_stack(struct search *search, int64_t id)
{
	const enum sighting *const known = key_map_get(&search->by_stack, (uint64_t)id);

	if (known)
		return *known;

	const struct callstack *const stack = traits_read_stack(&search->evidence->traits, id);
	enum sighting sighting = SIGHTING_OUTSIDE;

	for (size_t depth = 0; stack && depth < stack->depth && sighting != SIGHTING_INSIDE;
	     depth++) {
		const enum sighting of_frame = look_at_frame(search, stack->frames[depth]);

		/* Python frames can follow the place where the native ones are cut off. */
		if (of_frame != SIGHTING_OUTSIDE || stack->frames[depth]->kind == PLACE_PYTHON)
			sighting = of_frame;
	}
	return remember(search, &search->by_stack, (uint64_t)id, sighting);
}

static void end_stretch(struct search *search, int64_t no_earlier_than)
{
	search->stretch.start = MAX(search->stretch.start, no_earlier_than);
	if (search->is_inside && search->stretch.end > search->stretch.start) {
		search->visit(search->context, search->thread, search->stretch);
		search->outside_from = search->stretch.start;
	}
	search->is_inside = false;
}

/* A wait outside a syscall has a stack with no duration. It lasts until the thread runs again. */
static struct window extent_of_wait(struct search *search, const struct span *wait)
{
	struct span state = { .end = wait->start };

	while (wait->end == wait->start) {
		const int64_t end = state.end;

		if (!history_before(&search->evidence->history, search->thread, SERIES_STATE,
				    end + 1, &state) ||
		    state.end <= end || state.state.state == STATE_RUNNING ||
		    state.state.state == STATE_UNKNOWN)
			return (struct window){ wait->start, end };
	}
	return (struct window){ wait->start, wait->end };
}

/*
 * A sample stands for half a period to each side. The first and the last of a run also stand for
 * the rest of it, up to the wait.
 */
static struct window extent_of(struct search *search, const struct span *seen, bool is_sample)
{
	const int64_t period = search->evidence->history.sample_period_ns;
	const int64_t later = search->last_seen;
	struct window extent =
		is_sample ? (struct window){ seen->start - period / 2, seen->start + period / 2 }
			  : extent_of_wait(search, seen);
	const bool is_edge = is_sample != search->last_was_sample &&
			     later - (is_sample ? seen->start : extent.end) <= period;

	if (is_edge && is_sample)
		extent.end = later;
	else if (is_edge && search->is_inside)
		search->stretch.start = extent.end;
	return extent;
}

static void take_inside(struct search *search, struct window extent)
{
	if (search->stretch.start - extent.end > BETWEEN_WAITS_NS)
		end_stretch(search, INT64_MIN);
	if (!search->is_inside)
		search->stretch =
			(struct window){ extent.start, MIN(extent.end, search->outside_from) };
	search->stretch.start = MIN(search->stretch.start, extent.start);
	search->is_inside = true;
}

/* A move to another CPU is no break. */
static bool kept_running(struct search *search, int64_t start, int64_t end)
{
	for (struct span state; end > start; end = state.start) {
		if (!history_before(&search->evidence->history, search->thread, SERIES_STATE, end,
				    &state) ||
		    state.end < end)
			return false;

		const bool is_move = state.state.state == STATE_RUNNABLE &&
				     state.end - state.start <= BETWEEN_WAITS_NS;

		if (state.state.state != STATE_RUNNING && !is_move)
			return false;
	}
	return true;
}

static bool is_preemption(struct search *search, const struct span *wait)
{
	struct span state;

	return wait->end == wait->start &&
	       history_before(&search->evidence->history, search->thread, SERIES_STATE,
			      wait->start + 1, &state) &&
	       state.state.state == STATE_RUNNABLE;
}

/*
 * A sample or a preemption catches a thread anywhere, and so stands for all its running since it
 * was last seen. That is longer than a period if a host held the CPU, or the thread changed CPUs.
 */
static void cover_run_before(struct search *search, struct window before)
{
	if (search->covers_run && search->stretch.start - before.end > BETWEEN_WAITS_NS &&
	    kept_running(search, before.end, search->stretch.start))
		search->stretch.start = before.end;
}

static void take(struct search *search, const struct span *seen, bool is_sample)
{
	const enum sighting sighting = look_at_stack(search, seen->stack.id);

	if (sighting == SIGHTING_UNCLEAR) {
		search->covers_run = false;
		return;
	}
	if (sighting == SIGHTING_INSIDE || search->is_inside) {
		const struct window extent = extent_of(search, seen, is_sample);

		cover_run_before(search, extent);
		if (sighting == SIGHTING_INSIDE)
			take_inside(search, extent);
		else
			end_stretch(search, is_sample ? seen->start : extent.end);
	}
	if (sighting == SIGHTING_OUTSIDE)
		search->outside_from = seen->start;
	search->covers_run = search->is_inside && (is_sample || is_preemption(search, seen));
	search->last_seen = seen->start;
	search->last_was_sample = is_sample;
}

static void search_thread(struct search *search)
{
	struct history *const history = &search->evidence->history;
	const int64_t thread = search->thread;
	const struct thread_facts facts = history_facts(history, thread);
	struct span wait;
	struct span sample;
	bool has_wait = history_before(history, thread, SERIES_WAIT_STACK, INT64_MAX, &wait);
	bool has_sample = history_before(history, thread, SERIES_SAMPLE, INT64_MAX, &sample);

	search->outside_from = search->last_seen = facts.end;
	search->last_was_sample = search->covers_run = false;
	while ((has_wait || has_sample) && !search->evidence->store->error) {
		if (has_wait && (!has_sample || wait.start >= sample.start)) {
			take(search, &wait, false);
			has_wait = history_before(history, thread, SERIES_WAIT_STACK, wait.start,
						  &wait);
		} else {
			take(search, &sample, true);
			has_sample = history_before(history, thread, SERIES_SAMPLE, sample.start,
						    &sample);
		}
	}
	end_stretch(search, facts.start);
}

void presence_visit(struct evidence *evidence, const char *function,
		    void (*visit)(void *context, int64_t thread, struct window stretch),
		    void *context)
{
	struct search search = { evidence, function, visit, .context = context };
	sqlite3_stmt *const threads =
		store_select(evidence->store, "SELECT thread_id FROM chosen_threads", NULL, 0);

	while (store_next(evidence->store, threads)) {
		search.thread = sqlite3_column_int64(threads, 0);
		search_thread(&search);
	}
	key_map_clear(&search.by_stack, NULL);
	key_map_clear(&search.by_place, NULL);
}
