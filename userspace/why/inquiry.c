#include "userspace/why/inquiry.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* clang-format off */
static const char identity_sql[] =
	"SELECT process_id, ifnull(t.pid, -1), ifnull(tid, -1), ifnull(rank, -1), t.comm, label, host"
	" FROM threads AS t LEFT JOIN processes USING (process_id) WHERE thread_id = ?";
/* clang-format on */

void inquiry_open(struct inquiry *inquiry, struct reader *reader)
{
	*inquiry = (struct inquiry){ .reader = reader, .store.db = reader_database(reader) };
	evidence_open(&inquiry->evidence, &inquiry->store);
}

void inquiry_close(struct inquiry *inquiry)
{
	while (inquiry->subjects) {
		struct subject *const first = inquiry->subjects;

		inquiry->subjects = first->next;
		free(first);
	}
	straggler_release(&inquiry->straggler);
	key_map_clear(&inquiry->texts, free);
	evidence_close(&inquiry->evidence);
	store_release(&inquiry->store);
}

struct subject *inquiry_add(struct inquiry *inquiry, enum subject_kind kind, const char *name,
			    int64_t id)
{
	struct subject **last = &inquiry->subjects;

	while (*last)
		last = &(*last)->next;
	*last = calloc(1, sizeof(**last));
	if (!*last) {
		store_fail(&inquiry->store, -ENOMEM);
		return NULL;
	}
	(*last)->kind = kind;
	(*last)->name = name;
	(*last)->id = id;
	return *last;
}

static const char *keep(struct inquiry *inquiry, char *text)
{
	if (!text || key_map_put(&inquiry->texts, inquiry->texts.count, text) == 0)
		return text;
	free(text);
	store_fail(&inquiry->store, -ENOMEM);
	return "";
}

const char *inquiry_printf(struct inquiry *inquiry, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);

	const int length = vasprintf(&text, format, arguments);

	va_end(arguments);
	if (length >= 0)
		return keep(inquiry, text);
	store_fail(&inquiry->store, -ENOMEM);
	return "";
}

const char *inquiry_name(struct inquiry *inquiry, int64_t name)
{
	return keep(inquiry, evidence_name(&inquiry->evidence, name));
}

const char *inquiry_path(struct inquiry *inquiry, int64_t file)
{
	return keep(inquiry, evidence_path(&inquiry->evidence, file));
}

static const char *keep_column(struct inquiry *inquiry, sqlite3_stmt *row, int column)
{
	const char *const text = reader_text(row, column);

	return *text ? inquiry_printf(inquiry, "%s", text) : NULL;
}

struct identity inquiry_identify(struct inquiry *inquiry, int64_t thread)
{
	sqlite3_stmt *const row =
		store_select(&inquiry->store, identity_sql, CELLS(INTEGER(thread)));
	struct identity identity = { -1, -1, -1, -1, .rank = -1 };

	while (store_next(&inquiry->store, row))
		identity = (struct identity){
			.thread_id = thread,
			.process_id = sqlite3_column_int64(row, 0),
			.pid = sqlite3_column_int64(row, 1),
			.tid = sqlite3_column_int64(row, 2),
			.rank = sqlite3_column_int64(row, 3),
			.comm = keep_column(inquiry, row, 4),
			.label = keep_column(inquiry, row, 5),
			.host = keep_column(inquiry, row, 6),
		};
	return identity;
}

const struct callstack *inquiry_stack(struct inquiry *inquiry, int64_t stack)
{
	const struct callstack *frames = NULL;

	if (stack && !inquiry->store.error)
		store_check(&inquiry->store,
			    callstacks_get(reader_callstacks(inquiry->reader), stack, &frames));
	return inquiry->store.error ? NULL : frames;
}

const struct place *inquiry_site(struct inquiry *inquiry, int64_t stack)
{
	const struct callstack *const frames = inquiry_stack(inquiry, stack);

	return frames ? callstack_own_place(frames) : NULL;
}
