#include "userspace/report/sort.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "correlate/macros.h"
#include "userspace/message.h"

struct key {
	const char *text;
	size_t name_length;
	size_t length; /* with the direction */
};

/* Takes the first key off the list, which becomes NULL after the last. */
static struct key take_key(const char **keys)
{
	const struct key key = { *keys, strcspn(*keys, ":,"), strcspn(*keys, ",") };

	*keys = key.text[key.length] ? key.text + key.length + 1 : NULL;
	return key;
}

static bool has_direction(struct key key, const char *direction)
{
	return key.length - key.name_length == strlen(direction) &&
	       strncmp(key.text + key.name_length, direction, strlen(direction)) == 0;
}

static bool is_named(struct key key, const char *name)
{
	return name && strncasecmp(key.text, name, key.name_length) == 0 &&
	       (!name[key.name_length] || strcmp(name + key.name_length, "_ns") == 0);
}

/* table.c adds these to a pid. Where rows are grouped, they stand for the process too. */
static const struct column *find_place(struct key key, const struct column *pid)
{
	static const struct column places[][2] = {
		{ { "rank", .type = COLUMN_ID },
		  { "rank", .type = COLUMN_ID, .facet = FACET_PROCESS } },
		{ { "host", .type = COLUMN_TEXT },
		  { "host", .type = COLUMN_TEXT, .facet = FACET_PROCESS } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		if (is_named(key, places[i][0].key))
			return &places[i][pid->facet != 0];
	}
	return NULL;
}

static const struct column *find_column(struct key key, const struct report *report)
{
	for (const struct column *const *column = report->columns; *column; column++) {
		if ((*column)->type == COLUMN_STACKS)
			continue;
		if (is_named(key, (*column)->key) || is_named(key, (*column)->heading) ||
		    is_named(key, (*column)->alias))
			return *column;
		if (strcmp((*column)->key, "pid") == 0 && find_place(key, *column))
			return find_place(key, *column);
	}
	return NULL;
}

static void complain(struct key key, const struct report *report)
{
	sqlite3_str *const known = sqlite3_str_new(NULL);

	for (const struct column *const *column = report->columns; *column; column++) {
		const char *const name = (*column)->alias ? (*column)->alias : (*column)->key;
		const char *const unit = strstr(name, "_ns");

		if ((*column)->heading && (*column)->type != COLUMN_STACKS && !(*column)->unless)
			sqlite3_str_appendf(known, " %.*s",
					    (int)(unit ? (size_t)(unit - name) : strlen(name)),
					    name);
	}

	char *const list = sqlite3_str_finish(known);

	message_error("--sort: unknown key '%.*s'; %s has%s", (int)key.name_length, key.text,
		      report->name, list ? list : " others");
	sqlite3_free(list);
}

int sort_check(const char *keys, const struct report *const *chosen)
{
	assert(chosen[0]);
	while (keys) {
		const struct key key = take_key(&keys);
		const struct report *const *report = chosen;

		while (*report && !find_column(key, *report))
			report++;
		if (!*report) {
			complain(key, chosen[0]);
			return -EINVAL;
		}
		if (key.length > key.name_length && !has_direction(key, ":asc") &&
		    !has_direction(key, ":desc")) {
			message_error("--sort: unknown direction in '%.*s'; use :asc or :desc",
				      (int)key.length, key.text);
			return -EINVAL;
		}
	}
	return 0;
}

static int grouping_facet(const struct column *column)
{
	return column ? column->facet & -column->facet & FACETS_GROUPING : 0;
}

int sort_grouping(const char *keys, const struct report *report)
{
	int facets = 0;

	while (keys)
		facets |= grouping_facet(find_column(take_key(&keys), report));
	return facets ? facets : report->grouping;
}

/* NULL for another report's key, and for one that only groups. */
static const struct column *ordering_column(struct key key, const struct report *report)
{
	const struct column *const column = find_column(key, report);

	return grouping_facet(column) && key.length == key.name_length ? NULL : column;
}

const char *sort_first_key(const char *keys, const struct report *report)
{
	const struct column *column = NULL;

	while (keys && !column)
		column = ordering_column(take_key(&keys), report);
	return column ? column->heading ?: column->key : NULL;
}

void sort_append_terms(sqlite3_str *sql, const char *keys, const struct report *report)
{
	while (keys) {
		const struct key key = take_key(&keys);
		const struct column *const column = ordering_column(key, report);

		if (!column)
			continue;

		const bool is_figure = column->type != COLUMN_ID && !column_is_text(column);
		const bool descends =
			is_figure ? !has_direction(key, ":asc") : has_direction(key, ":desc");

		sqlite3_str_appendf(sql, "%s %s, ", column->key, descends ? "DESC" : "ASC");
	}
}
