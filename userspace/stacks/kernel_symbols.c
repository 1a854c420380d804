#include "userspace/stacks/kernel_symbols.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "userspace/stacks/range_table.h"

/*
 * kallsyms gives no sizes, so a symbol reaches to the next one, up to this much. What lies further
 * was loaded later.
 */
#define FUNCTION_SIZE_MAX (128 * 1024)
#define LINES_AT_A_TIME   512

struct kernel_symbols {
	struct range_table table; /* the values are offsets into `names` */
	char *names;              /* pairs of strings: the function, then its module or "" */
};

/* A line is "ADDRESS TYPE NAME", and for a module's symbol a tab and "[MODULE]". */
static int add_line(struct kernel_symbols *symbols, FILE *names, char *line)
{
	char *rest;
	const uint64_t address = strtoull(line, &rest, 16);

	if (!address || strlen(rest) < 4 || !strchr("tTwW", rest[1]))
		return 0;

	const char *const function = strtok_r(rest + 3, "\t\n", &rest);
	const char *const module = strtok_r(NULL, "\t\n", &rest);
	const long offset = ftell(names);

	/* The padding before each function has a symbol too, which would double the table. */
	if (!function || strncmp(function, "__pfx_", strlen("__pfx_")) == 0)
		return 0;
	if (offset < 0 || fprintf(names, "%s%c%s%c", function, 0, module ? module : "", 0) < 0)
		return -ENOMEM;
	return range_table_add(&symbols->table, address, FUNCTION_SIZE_MAX, (uint32_t)offset);
}

static int read_symbols(struct kernel_symbols *symbols, FILE *kallsyms,
			int (*meanwhile)(void *context), void *context)
{
	size_t size;
	FILE *const names = open_memstream(&symbols->names, &size);
	char line[1024];
	int error = 0;

	if (!names)
		return -errno;
	for (size_t count = 0; !error && fgets(line, sizeof(line), kallsyms); count++) {
		error = add_line(symbols, names, line);
		if (!error && meanwhile && count % LINES_AT_A_TIME == 0)
			error = meanwhile(context);
	}
	if (fclose(names) || ferror(kallsyms))
		return -EIO;
	range_table_sort(&symbols->table);
	return error;
}

struct kernel_symbols *kernel_symbols_load(int (*meanwhile)(void *context), void *context)
{
	FILE *const kallsyms = fopen("/proc/kallsyms", "re");

	if (!kallsyms)
		return NULL;

	struct kernel_symbols *const symbols = calloc(1, sizeof(*symbols));
	const bool loaded = symbols && !read_symbols(symbols, kallsyms, meanwhile, context) &&
			    symbols->table.count;

	(void)fclose(kallsyms); /* it was only read */
	if (loaded)
		return symbols;
	kernel_symbols_free(symbols);
	return NULL;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	range_table_clear(&symbols->table);
	free(symbols->names);
	free(symbols);
}

struct frame kernel_symbols_name(const struct kernel_symbols *symbols, uint64_t address)
{
	const struct range *const symbol =
		symbols ? range_table_find(&symbols->table, address, NULL) : NULL;
	struct frame frame = { .kind = FRAME_KERNEL, .module = "[kernel]" };

	if (!symbol)
		return frame;
	frame.function = symbols->names + symbol->value;

	const char *const module = frame.function + strlen(frame.function) + 1;

	if (*module)
		frame.module = module;
	return frame;
}
