#include "correlate/callstacks.h"

#include <stdlib.h>
#include <string.h>

#include "correlate/key_map.h"

/* Far beyond what the recorder writes. A deeper stack loses its outer frames. */
#define DEEPEST_STACK 4096

/* 64 MB of pointers. When the cache is full it starts again. */
#define CACHED_FRAMES_MAX (8 << 20)

struct callstacks {
	sqlite3 *db;
	sqlite3_stmt *stack_query;
	sqlite3_stmt *frame_query;
	struct key_map by_frame_id; /* places, which stacks share */
	struct places *places;
	bool shows_interpreter;
	struct key_map cache;
	size_t cached_frames;
	const struct place *frames[DEEPEST_STACK]; /* of the stack that is being read */
	size_t depth;
};

enum field {
	FIELD_KIND,
	FIELD_FUNCTION,
	FIELD_MODULE,
	FIELD_FILE,
	FIELD_LINE,
	FIELD_ADDRESS,
	FIELD_INLINED,
};

/* Not through `stack_frames`, which would look each frame up again in every stack that has it. */
static const char stack_sql[] = "SELECT frames FROM stack WHERE id = ?";
static const char frame_sql[] =
	"SELECT kind, f.text, m.text, s.text, line, address, inlined FROM (SELECT ? AS wanted)"
	" LEFT JOIN frame x ON x.id = wanted LEFT JOIN string f ON f.id = function_id"
	" LEFT JOIN string m ON m.id = module_id LEFT JOIN string s ON s.id = file_id";

struct callstacks *callstacks_new(sqlite3 *db)
{
	struct callstacks *const callstacks = calloc(1, sizeof(*callstacks));

	if (!callstacks)
		return NULL;
	callstacks->db = db;
	callstacks->places = places_new();
	if (callstacks->places)
		return callstacks;
	free(callstacks);
	return NULL;
}

void callstacks_free(struct callstacks *callstacks)
{
	if (!callstacks)
		return;
	sqlite3_finalize(callstacks->stack_query);
	sqlite3_finalize(callstacks->frame_query);
	key_map_clear(&callstacks->by_frame_id, NULL);
	key_map_clear(&callstacks->cache, free);
	places_free(callstacks->places);
	free(callstacks);
}

void callstacks_show_interpreter(struct callstacks *callstacks)
{
	callstacks->shows_interpreter = true;
}

struct places *callstacks_places(const struct callstacks *callstacks)
{
	return callstacks->places;
}

static const char *text_of(sqlite3_stmt *frame, enum field field)
{
	return (const char *)sqlite3_column_text(frame, (int)field);
}

static enum place_kind kind_of(sqlite3_stmt *frame)
{
	const int64_t kind = sqlite3_column_int64(frame, FIELD_KIND);
	const bool is_known = sqlite3_column_type(frame, FIELD_KIND) != SQLITE_NULL && kind >= 0 &&
			      kind < PLACE_TRUNCATED;

	return is_known ? (enum place_kind)kind : PLACE_TRUNCATED;
}

static const struct place *place_of(struct places *places, sqlite3_stmt *frame)
{
	char address[sizeof("0xffffffffffffffff")];
	struct place place = {
		.kind = kind_of(frame),
		.name = text_of(frame, FIELD_FUNCTION),
		.module = text_of(frame, FIELD_MODULE),
		.file = text_of(frame, FIELD_FILE),
		.line = sqlite3_column_int64(frame, FIELD_LINE),
		.is_inlined = sqlite3_column_int(frame, FIELD_INLINED),
	};

	place.is_nameless = !place.name;
	if (place.kind == PLACE_TRUNCATED)
		place.name = "[truncated]";
	else if (!place.name && sqlite3_column_type(frame, FIELD_ADDRESS) == SQLITE_NULL)
		place.name = "[unknown]";
	else if (!place.name)
		place.name = sqlite3_snprintf(sizeof(address), address, "0x%llx",
					      sqlite3_column_int64(frame, FIELD_ADDRESS));
	return places_add(places, &place);
}

/* Leaves the query on the row of that id. Returns SQLITE_ROW, SQLITE_DONE or an error. */
static int seek(sqlite3 *db, const char *sql, sqlite3_stmt **query, int64_t id)
{
	int code = *query ? sqlite3_reset(*query) : sqlite3_prepare_v2(db, sql, -1, query, NULL);

	if (!code)
		code = sqlite3_bind_int64(*query, 1, id);
	return code ? code : sqlite3_step(*query);
}

static int add_frame(struct callstacks *callstacks, int64_t id)
{
	const struct place *place = key_map_get(&callstacks->by_frame_id, (uint64_t)id);

	if (!place) {
		const int code = seek(callstacks->db, frame_sql, &callstacks->frame_query, id);

		if (code != SQLITE_ROW)
			return code;
		place = place_of(callstacks->places, callstacks->frame_query);
		/* A name that there was no memory for reads as NULL. */
		if (!place || sqlite3_errcode(callstacks->db) == SQLITE_NOMEM ||
		    key_map_put(&callstacks->by_frame_id, (uint64_t)id, (void *)place))
			return SQLITE_NOMEM;
	}
	callstacks->frames[callstacks->depth++] = place;
	return SQLITE_OK;
}

/* `ids` is a JSON array of numbers. */
static int add_frames(struct callstacks *callstacks, const char *ids, size_t depth_limit)
{
	int code = SQLITE_OK;

	while (!code && callstacks->depth < depth_limit && (ids = strpbrk(ids, "0123456789"))) {
		char *end;

		code = add_frame(callstacks, strtoll(ids, &end, 10));
		ids = end;
	}
	return code;
}

static int read_frames(struct callstacks *callstacks, int64_t id, size_t depth_limit)
{
	static const struct place missing = { PLACE_TRUNCATED, "[no stack]", .is_nameless = true };
	int code = seek(callstacks->db, stack_sql, &callstacks->stack_query, id);

	callstacks->depth = 0;
	if (code == SQLITE_ROW && sqlite3_column_type(callstacks->stack_query, 0) != SQLITE_NULL) {
		const char *const ids =
			(const char *)sqlite3_column_text(callstacks->stack_query, 0);

		code = ids ? add_frames(callstacks, ids, depth_limit) : SQLITE_NOMEM;
	} else if (code == SQLITE_ROW || code == SQLITE_DONE) {
		code = SQLITE_OK;
	}
	if (code || callstacks->depth)
		return code;
	callstacks->frames[callstacks->depth++] = places_add(callstacks->places, &missing);
	return callstacks->frames[0] ? SQLITE_OK : SQLITE_NOMEM;
}

static void fold_interpreter(struct callstacks *callstacks)
{
	bool has_python = false;
	size_t kept = 0;

	for (size_t i = 0; i < callstacks->depth; i++)
		has_python |= callstacks->frames[i]->kind == PLACE_PYTHON;
	for (size_t i = 0; i < callstacks->depth; i++) {
		if (!has_python || callstacks->frames[i]->owner != OWNER_INTERPRETER)
			callstacks->frames[kept++] = callstacks->frames[i];
	}
	callstacks->depth = kept;
}

static const struct callstack *cache_frames(struct callstacks *callstacks, int64_t id)
{
	const size_t size = callstacks->depth * sizeof(const struct place *);

	if (callstacks->cached_frames > CACHED_FRAMES_MAX) {
		key_map_clear(&callstacks->cache, free);
		callstacks->cached_frames = 0;
	}

	struct callstack *const stack =
		key_map_put_new(&callstacks->cache, (uint64_t)id, sizeof(*stack) + size);

	if (!stack)
		return NULL;
	stack->depth = callstacks->depth;
	memcpy(stack->frames, callstacks->frames, size);
	callstacks->cached_frames += stack->depth;
	return stack;
}

int callstacks_get(struct callstacks *callstacks, int64_t id, const struct callstack **stack)
{
	*stack = key_map_get(&callstacks->cache, (uint64_t)id);
	if (*stack)
		return SQLITE_OK;

	const int code = read_frames(callstacks, id, DEEPEST_STACK);

	if (code)
		return code;
	if (!callstacks->shows_interpreter)
		fold_interpreter(callstacks);
	*stack = cache_frames(callstacks, id);
	return *stack ? SQLITE_OK : SQLITE_NOMEM;
}

int callstacks_innermost(struct callstacks *callstacks, int64_t id, const struct place **frame)
{
	const struct callstack *stack;
	int code = read_frames(callstacks, id, 1);

	*frame = callstacks->frames[0];
	if (code || ((*frame)->owner != OWNER_INTERPRETER && !(*frame)->is_inlined))
		return code;
	code = callstacks_get(callstacks, id, &stack);
	if (!code)
		*frame = stack->frames[callstack_symbol(stack)];
	return code;
}

size_t callstack_symbol(const struct callstack *stack)
{
	size_t depth = 0;

	while (depth + 1 < stack->depth && stack->frames[depth]->is_inlined)
		depth++;
	return depth;
}

/* The first known frame from `depth` outwards that is at least `owner`'s, or else `otherwise`. */
static size_t find_owner(const struct callstack *stack, size_t depth, enum place_owner owner,
			 size_t otherwise)
{
	for (; depth < stack->depth; depth++) {
		if (stack->frames[depth]->owner >= owner &&
		    stack->frames[depth]->kind != PLACE_TRUNCATED)
			return depth;
	}
	return otherwise;
}

/* In a static program nothing else tells usleep() from its caller. */
static size_t depth_after(const struct callstack *stack, const char *function)
{
	for (size_t depth = 0; function && depth < stack->depth; depth++) {
		const struct place *const frame = stack->frames[depth];

		if (frame->kind == PLACE_NATIVE && strcmp(frame->name, function) == 0)
			return depth + 1;
	}
	return 0;
}

size_t callstack_caller(const struct callstack *stack, const char *function)
{
	const size_t outermost = stack->depth - 1;

	return find_owner(stack, depth_after(stack, function), OWNER_INTERPRETER,
			  find_owner(stack, 0, OWNER_C_LIBRARY, outermost));
}

size_t callstack_site(const struct callstack *stack, const char *function)
{
	const size_t caller = callstack_caller(stack, function);

	return find_owner(stack, caller, OWNER_PACKAGE,
			  find_owner(stack, caller, OWNER_STANDARD_LIBRARY, caller));
}

const struct place *callstack_python(const struct callstack *stack)
{
	const struct place *best = NULL;

	for (size_t depth = 0; depth < stack->depth; depth++) {
		const struct place *const frame = stack->frames[depth];

		if (frame->kind == PLACE_PYTHON && (!best || frame->owner > best->owner))
			best = frame;
	}
	return best;
}

/* Nothing marks a library as somebody else's, but users rarely have a library's source lines. */
static int nearness(const struct place *place)
{
	if (place->is_nameless || place->kind == PLACE_KERNEL)
		return 0;
	if (place->owner != OWNER_PROGRAM)
		return (int)place->owner;
	return OWNER_PROGRAM + (place->module && !strstr(place_file_name(place->module), ".so")) +
	       (place->line ? 2 : 0);
}

const struct place *callstack_own_place(const struct callstack *stack)
{
	const struct place *best = callstack_python(stack);
	int best_nearness = 0;

	if (best)
		return best;
	for (size_t depth = 0; depth < stack->depth; depth++) {
		if (nearness(stack->frames[depth]) > best_nearness) {
			best = stack->frames[depth];
			best_nearness = nearness(best);
		}
	}
	return best;
}
