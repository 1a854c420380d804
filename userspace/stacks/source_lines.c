#include "userspace/stacks/source_lines.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>

#include "correlate/key_map.h"
#include "correlate/macros.h"
#include "userspace/stacks/elf_reader.h"
#include "userspace/stacks/range_table.h"

#define NESTING_MAX 64
#define RANGES_MAX  (1 << 20)

/* About what libdw keeps for each unit that it has seen, and for each row of a line table. */
#define PARSED_UNIT_SIZE 1024
#define PARSED_LINE_SIZE 56

/* The values in the tables are offsets of DIEs. */
struct source_lines {
	struct elf_dwarf debug;
	struct range_table units;
	struct key_map functions; /* a range table for each unit decoded */
	size_t memory;
};

static int add_ranges(struct range_table *table, Dwarf_Die *die)
{
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;
	int error = 0;

	for (ptrdiff_t at = 0; !error && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (table->count == RANGES_MAX)
			return -E2BIG;
		/* The linker leaves code that it discarded at address 0. */
		if (start && start < end)
			error = range_table_add(table, start, end - start,
						(uint32_t)dwarf_dieoffset(die));
	}
	return error;
}

/* .debug_aranges would tell the same, but clang does not write it. */
static int index_units(struct source_lines *lines, size_t memory_max)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;
	int error = 0;

	while (!error &&
	       dwarf_get_units(lines->debug.dwarf, unit, &unit, NULL, &type, &die, NULL) == 0) {
		lines->memory += PARSED_UNIT_SIZE;
		if (source_lines_memory(lines) > memory_max)
			return -E2BIG;
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			error = add_ranges(&lines->units, &die);
	}
	range_table_sort(&lines->units);
	return error;
}

/*
 * libdw trusts the strings in these sections to end. A sound one ends with a zero anyway, unless
 * its last unit is so bare that nothing is lost with that byte.
 */
static void terminate_strings(Elf *elf)
{
	static const char *const sections[] = { ".debug_str", ".debug_line_str", ".debug_info" };
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		const Elf_Data *const data =
			elf_getdata(elf_reader_section_named(elf, sections[i], &header), NULL);

		if (data && data->d_buf && data->d_size)
			((char *)data->d_buf)[data->d_size - 1] = '\0';
	}
}

struct source_lines *source_lines_load(struct pinned_file *file, size_t memory_max)
{
	static const char *const sections[] = {
		".debug_info",     ".debug_abbrev",
		".debug_line",     ".debug_line_str",
		".debug_str",      ".debug_addr",
		".debug_ranges",   ".debug_str_offsets",
		".debug_rnglists", NULL,
	};
	struct source_lines *const lines = calloc(1, sizeof(*lines));

	if (lines && elf_dwarf_begin(&lines->debug, file, sections, memory_max)) {
		terminate_strings(lines->debug.elf);
		if (!index_units(lines, memory_max))
			return lines;
	}
	source_lines_free(lines);
	return NULL;
}

static void free_functions(void *table)
{
	range_table_clear(table);
	free(table);
}

void source_lines_free(struct source_lines *lines)
{
	if (!lines)
		return;
	key_map_clear(&lines->functions, free_functions);
	range_table_clear(&lines->units);
	elf_dwarf_end(&lines->debug);
	free(lines);
}

size_t source_lines_memory(const struct source_lines *lines)
{
	return lines ? lines->memory + lines->debug.memory + range_table_memory(&lines->units) : 0;
}

/* Whether a function's definition may lie within. gcc puts a lambda's inside its parent's. */
static bool may_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type;
}

static int add_functions(struct range_table *table, Dwarf_Die *unit)
{
	Dwarf_Die path[NESTING_MAX];
	size_t depth = dwarf_child(unit, &path[0]) == 0;
	int error = 0;

	while (depth && !error) {
		Dwarf_Die *const die = &path[depth - 1];
		const int tag = dwarf_tag(die);

		if (tag == DW_TAG_subprogram)
			error = add_ranges(table, die);
		if (may_hold_functions(tag) && depth < NESTING_MAX &&
		    dwarf_child(die, &path[depth]) == 0) {
			depth++;
			continue;
		}
		while (depth && dwarf_siblingof(&path[depth - 1], &path[depth - 1]) != 0)
			depth--;
	}
	return error;
}

static const struct range_table *functions_of(struct source_lines *lines, Dwarf_Die *unit)
{
	struct range_table *table = key_map_get(&lines->functions, dwarf_dieoffset(unit));
	Dwarf_Lines *rows;
	size_t row_count;

	if (table)
		return table;
	table = key_map_put_new(&lines->functions, dwarf_dieoffset(unit), sizeof(*table));
	if (!table)
		return NULL;
	if (add_functions(table, unit))
		range_table_clear(table);
	range_table_sort(table);
	lines->memory += range_table_memory(table);
	if (dwarf_getsrclines(unit, &rows, &row_count) == 0)
		lines->memory += row_count * PARSED_LINE_SIZE;
	return table;
}

/* Moves `scope` to its block or inlined call that holds the address. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Die child;

	for (int status = dwarf_child(scope, &child); status == 0;
	     status = dwarf_siblingof(&child, &child)) {
		const int tag = dwarf_tag(&child);

		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(&child, address) > 0) {
			*scope = child;
			return true;
		}
	}
	return false;
}

/* The function at an address and the calls inlined there, outermost first. */
static size_t find_calls(struct source_lines *lines, Dwarf_Die *unit, uint64_t address,
			 Dwarf_Die calls[NESTING_MAX])
{
	const struct range_table *const functions = functions_of(lines, unit);
	const struct range *const function =
		functions ? range_table_find(functions, address, NULL) : NULL;
	Dwarf_Die scope;
	size_t count = 0;

	if (!function || !dwarf_offdie(lines->debug.dwarf, function->value, &scope))
		return 0;
	calls[count++] = scope;
	while (count < NESTING_MAX && enter_scope(&scope, address))
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			calls[count++] = scope;
	return count;
}

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* In C a linkage name is an alias, such as __GI_read. */
static const char *function_name(Dwarf_Die *die)
{
	const char *const linked = text_of(die, DW_AT_linkage_name);
	const bool mangled = linked && linked[0] == '_' && (linked[1] == 'Z' || linked[1] == 'R');

	return mangled ? linked : text_of(die, DW_AT_name);
}

static struct source_place place_of_address(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *const row = dwarf_getsrc_die(unit, address);
	int line;

	if (!row || dwarf_lineno(row, &line))
		return (struct source_place){ 0 };
	return (struct source_place){ .file = dwarf_linesrc(row, NULL, NULL),
				      .line = (uint32_t)line };
}

static struct source_place place_of_call(Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word file;
	Dwarf_Word line;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) ||
	    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return (struct source_place){ 0 };
	return (struct source_place){ .file = dwarf_filesrc(files, file, NULL, NULL),
				      .line = (uint32_t)line };
}

size_t source_lines_at(struct source_lines *lines, uint64_t address,
		       struct source_place places[SOURCE_PLACES_MAX])
{
	const struct range *const range =
		lines ? range_table_find(&lines->units, address, NULL) : NULL;
	Dwarf_Die calls[NESTING_MAX];
	Dwarf_Die unit;
	size_t last = 0;

	places[0] = (struct source_place){ 0 };
	if (!range || !dwarf_offdie(lines->debug.dwarf, range->value, &unit))
		return 1;
	places[0] = place_of_address(&unit, address);
	for (size_t depth = find_calls(lines, &unit, address, calls); depth--;) {
		places[last].function = function_name(&calls[depth]);
		if (!depth)
			break;
		/* An inlined function with no name, or no room, counts as a part of its caller. */
		if (places[last].function && last + 1 < SOURCE_PLACES_MAX)
			last++;
		places[last] = place_of_call(&unit, &calls[depth]);
	}

	const char *const directory = text_of(&unit, DW_AT_comp_dir);

	for (size_t i = 0; i <= last; i++)
		if (places[i].file && places[i].file[0] != '/' && directory && directory[0] == '/')
			places[i].directory = directory;
	return last + 1;
}
