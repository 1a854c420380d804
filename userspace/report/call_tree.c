/* No tree is built. Paths are sorted by their frame at each level, and each run is a branch. */
#include "userspace/report/call_tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/report/display.h"
#include "userspace/report/stack_list.h"
#include "userspace/report/units.h"

/* A branch is shown if it has at least one of this many parts of the row. */
#define PARTS 100

#define MARGIN         4
#define INDENT         2
#define DEEPEST_INDENT 12
#define FIGURES_WIDTH  ((int)sizeof("100.0%  1.00 ms  ") - 1)
#define NARROWEST_NAME 24
#define WIDEST_SOURCE  40

struct path {
	double ns;
	size_t length;
	const struct place *frames[];
};

struct branch {
	struct path **paths;
	size_t count;
	double ns;
};

struct tree {
	struct output *output;
	struct places *places;
	const char *caption; /* until it has been printed */
	struct branch trunk;
	size_t capacity;
};

static int out_of_memory(void)
{
	message_error("out of memory; narrow the report with --pid or --time");
	return -ENOMEM;
}

/* A caller's line is where it made the call. A callee's would split it into many branches. */
static const struct place *shown_frame(struct tree *tree, const struct listed_stack *listed,
				       size_t level)
{
	const size_t first = (size_t)listed->first_depth;

	if (!listed->runs_inward)
		return listed->stack->frames[first + level];
	return places_coarsen(tree->places, listed->stack->frames[first - level],
			      facets_place_parts(FACET_SYMBOL | FACET_MODULE));
}

static size_t path_length(const struct listed_stack *listed)
{
	const size_t first = (size_t)listed->first_depth;

	if (first >= listed->stack->depth)
		return 0;
	if (listed->runs_inward)
		return first + 1;

	size_t end = listed->stack->depth;

	/* How the C library starts a thread is the same every time. */
	while (end > first + 1 && listed->stack->frames[end - 1]->owner == OWNER_C_LIBRARY)
		end--;
	return end - first;
}

static int add_path(const struct listed_stack *listed, void *context)
{
	struct tree *const tree = context;
	struct branch *const trunk = &tree->trunk;
	const size_t length = path_length(listed);

	if (trunk->count == tree->capacity) {
		const size_t capacity = 2 * (trunk->count + 1);
		struct path **const grown =
			reallocarray(trunk->paths, capacity, sizeof(struct path *));

		if (!grown)
			return out_of_memory();
		trunk->paths = grown;
		tree->capacity = capacity;
	}

	struct path *const path = malloc(sizeof(*path) + length * sizeof(const struct place *));

	if (!path)
		return out_of_memory();
	path->ns = (double)listed->ns;
	path->length = length;
	trunk->paths[trunk->count++] = path;
	trunk->ns += path->ns;
	for (size_t level = 0; level < length; level++) {
		path->frames[level] = shown_frame(tree, listed, level);
		if (!path->frames[level])
			return out_of_memory();
	}
	return 0;
}

/* 0 beyond the path's end. */
static uint32_t id_at(const struct path *path, size_t level)
{
	return level < path->length ? path->frames[level]->id : 0;
}

static int compare_paths(const void *left, const void *right, void *level)
{
	const uint32_t a = id_at(*(struct path *const *)left, *(size_t *)level);
	const uint32_t b = id_at(*(struct path *const *)right, *(size_t *)level);

	return (a > b) - (a < b);
}

/* Fills `forks` with those that are heavy enough to show, heaviest first. Returns how many. */
static size_t split(const struct tree *tree, struct branch branch, size_t level,
		    struct branch forks[PARTS])
{
	size_t count = 0;

	qsort_r(branch.paths, branch.count, sizeof(struct path *), compare_paths, &level);
	for (size_t next = 0; next < branch.count && count < PARTS;) {
		struct branch fork = { .paths = branch.paths + next };
		const uint32_t id = id_at(fork.paths[0], level);

		for (; next < branch.count && id_at(branch.paths[next], level) == id; next++)
			fork.ns += fork.paths[fork.count++]->ns;
		if (!id || fork.ns * PARTS < tree->trunk.ns)
			continue;

		size_t slot = count++;

		for (; slot > 0 && forks[slot - 1].ns < fork.ns; slot--)
			forks[slot] = forks[slot - 1];
		forks[slot] = fork;
	}
	return count;
}

/* "main.c:12", or else the module. To free(), or NULL if memory ran out. */
static char *format_source(const struct place *place)
{
	const char *const name = place_file_name(place->file ? place->file : place->module);
	char *const source = sqlite3_mprintf(place->line ? "%s:%lld" : "%s", name ? name : "",
					     (long long)place->line);
	char *const fitted = source ? display_fit(source, WIDEST_SOURCE, false) : NULL;

	if (!source)
		out_of_memory();
	sqlite3_free(source);
	return fitted;
}

static int print_place(struct output *output, const struct place *place, size_t column)
{
	char *const source = format_source(place);

	if (!source)
		return -ENOMEM;

	const size_t taken = column + display_width(source) + 2;
	const size_t room = MAX(output->width, taken + NARROWEST_NAME) - taken;
	char *const name = display_fit(place->name, MIN(room, DISPLAY_WIDEST_NAME), true);
	const int err = name ? 0 : -ENOMEM;

	if (name) {
		output_printf(output, "%s%s", name, *source ? "  " : "");
		output_styled(output, STYLE_FAINT, source);
		output_printf(output, "\n");
	}
	free(name);
	free(source);
	return err;
}

/* Figures are given where they change. */
static int print_frame(struct tree *tree, struct branch branch, size_t level, int indent,
		       bool with_figures)
{
	const int margin = MARGIN + INDENT * MIN(indent, DEEPEST_INDENT);

	if (tree->caption) {
		output_printf(tree->output, "%*s", MARGIN, "");
		output_styled(tree->output, STYLE_HEADING, tree->caption);
		output_printf(tree->output, "\n");
		tree->caption = NULL;
	}
	if (with_figures)
		output_printf(tree->output, "%*s%5.1f%%  %7s  ", margin, "",
			      100 * branch.ns / tree->trunk.ns, units_duration(branch.ns).text);
	else
		output_printf(tree->output, "%*s", margin + FIGURES_WIDTH, "");
	return print_place(tree->output, branch.paths[0]->frames[level],
			   (size_t)margin + FIGURES_WIDTH);
}

/* Recurs only at a fork, which sheds at least one of the PARTS. */
static int print_branch(struct tree *tree, struct branch branch, size_t level, int indent)
{
	struct branch forks[PARTS];
	size_t count = split(tree, branch, level, forks);
	int err = 0;

	for (; !err && count == 1; count = split(tree, branch, ++level, forks)) {
		const bool sheds = (branch.ns - forks[0].ns) * PARTS >= tree->trunk.ns;

		branch = forks[0];
		err = print_frame(tree, branch, level, indent, sheds || !level);
	}
	indent = level ? indent + 1 : 0;
	for (size_t i = 0; !err && i < count; i++) {
		err = print_frame(tree, forks[i], level, indent, true);
		if (!err)
			err = print_branch(tree, forks[i], level + 1, indent);
	}
	return err;
}

int call_tree_print(struct output *output, const struct table *table, const struct column *column)
{
	struct tree tree = { output, reader_places(table_reader(table)),
			     .caption = column->heading };
	int err = stack_list_visit(table, column, add_path, &tree);

	if (!err && tree.trunk.ns > 0)
		err = print_branch(&tree, tree.trunk, 0, 0);
	for (size_t i = 0; i < tree.trunk.count; i++)
		free(tree.trunk.paths[i]);
	free(tree.trunk.paths);
	return err;
}
