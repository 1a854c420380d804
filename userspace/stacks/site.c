#include "userspace/stacks/site.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "correlate/demangle.h"
#include "correlate/macros.h"

#define ENTRY_CODE_SIZE     96 /* the loader's has neither CFI nor a symbol */
#define WRAPPER_SIZE_MAX    1024
#define ALLOCATION_OVERHEAD 64

static const char *add_function(struct site_context *context, const char *symbol)
{
	char name[SYMBOL_NAME_SIZE];

	if (symbol && demangle(symbol, name, sizeof(name)))
		symbol = name;
	return string_pool_add(&context->strings, symbol);
}

static const char *add_file(struct site_context *context, const struct source_place *place)
{
	char path[PATH_MAX];

	if (place->directory && snprintf(path, sizeof(path), "%s/%s", place->directory,
					 place->file) < (int)sizeof(path))
		return string_pool_add(&context->strings, path);
	return string_pool_add(&context->strings, place->file);
}

static const char *add_libc_name(struct site_context *context, const char *symbol)
{
	char name[LIBC_NAME_SIZE];

	return libc_source_name(symbol, name) ? string_pool_add(&context->strings, name) : NULL;
}

/* Go's stacks end at these, and its CFI does not say so. */
static bool is_go_root(const char *symbol)
{
	static const char *const roots[] = { "runtime.goexit", "runtime.mstart", "runtime.rt0_go" };

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		const size_t length = strlen(roots[i]);

		if (strncmp(symbol, roots[i], length) == 0 &&
		    (!symbol[length] || strcmp(symbol + length, ".abi0") == 0))
			return true;
	}
	return false;
}

static void name_by_symbol(struct site_context *context, struct site *site, struct frame *frame,
			   const struct symbol *symbol)
{
	frame->function = add_function(context, symbol->name);
	site->function_start = symbol->address;
	site->outermost = is_go_root(symbol->name);
	if (site->libc_part != LIBC_PROPER)
		return;
	site->libc_starter = libc_is_starter(symbol->name);
	if (libc_is_telling(symbol->name, symbol->global))
		site->libc_name = add_libc_name(context, symbol->name);
	else
		site->libc_guess = libc_served_by(symbol->name);
}

static bool name_as_stub(struct site_context *context, const struct site *site, struct frame *frame)
{
	const struct branch entry = { BRANCH_DIRECT,
				      site->address - site->address % MACHINE_STUB_SIZE };
	char name[SYMBOL_NAME_SIZE + sizeof("@plt")];
	struct symbol import;

	if (!image_import(context->image, entry, &import))
		return false;

	const char *const function = add_function(context, import.name);

	if (!function || snprintf(name, sizeof(name), "%s@plt", function) < 0)
		return false;
	frame->function = string_pool_add(&context->strings, name);
	return true;
}

static void name_without_symbol(struct site_context *context, struct site *site,
				struct frame *frame)
{
	const uint64_t entry_point = image_entry_point(context->image);
	struct range function;

	site->function_start = site->address;
	if (site->rule && image_function(context->image, site->address, &function))
		site->function_start = function.start;
	site->outermost =
		!site->rule && entry_point && site->address - entry_point < ENTRY_CODE_SIZE;
	if (!frame->function && !name_as_stub(context, site, frame))
		frame->address = site->function_start;
}

/*
 * The C library's lines say little, and every recording would begin by decompressing them, just
 * when the job's files are waiting to be opened.
 */
static size_t find_places(struct site_context *context, uint64_t address, size_t dwarf_memory_max,
			  struct source_place places[SOURCE_PLACES_MAX])
{
	if (context->libc_part != LIBC_NONE)
		return source_lines_at(NULL, address, places);
	return image_places(context->image, address, dwarf_memory_max, places);
}

struct site *site_new(struct site_context *context, uint64_t address, size_t dwarf_memory_max)
{
	struct source_place places[SOURCE_PLACES_MAX];
	const size_t count = find_places(context, address, dwarf_memory_max, places);
	struct site *const site = calloc(1, sizeof(*site) + count * sizeof(site->frames[0]));
	struct symbol symbol;

	if (!site)
		return NULL;
	site->rule = image_rule(context->image, address);
	site->address = address;
	site->libc_part = context->libc_part;
	if (site->libc_part == LIBC_NONE && image_in_static_libc(context->image, address))
		site->libc_part = LIBC_PROPER;
	site->frame_count = count;
	for (size_t i = 0; i < count; i++)
		site->frames[i] = (struct frame){
			.kind = FRAME_NATIVE,
			.function = add_function(context, places[i].function),
			.module = context->path,
			.file = add_file(context, &places[i]),
			.line = places[i].line,
			.inlined = i + 1 < count,
		};
	if (image_symbol(context->image, address, &symbol))
		name_by_symbol(context, site, &site->frames[count - 1], &symbol);
	else
		name_without_symbol(context, site, &site->frames[count - 1]);
	return site;
}

void site_free(struct site *site)
{
	free(site->rule);
	free(site);
}

size_t site_memory(const struct site *site)
{
	return sizeof(*site) + site->frame_count * sizeof(site->frames[0]) +
	       (site->rule ? unwind_rule_memory(site->rule) : 0) + ALLOCATION_OVERHEAD;
}

/* Resolves a branch that leaves the image's own code. */
static bool follow_branch(struct site_context *context, struct branch branch, struct callee *callee)
{
	struct image *const image = context->image;
	struct symbol symbol;

	if (image_import(image, branch, &symbol))
		symbol.address = 0;
	else if (branch.kind != BRANCH_DIRECT || !image_in_static_libc(image, branch.address) ||
		 !image_symbol(image, branch.address, &symbol) || symbol.address != branch.address)
		return false;
	*callee = (struct callee){ .symbol = string_pool_add(&context->strings, symbol.name),
				   .name = add_libc_name(context, symbol.name),
				   .address = symbol.address };
	return callee->symbol && callee->name;
}

static size_t size_of_function(struct image *image, uint64_t start)
{
	struct symbol symbol;
	struct range function;

	if (image_symbol(image, start, &symbol))
		return symbol.address == start ? symbol.size : 0;
	return image_function(image, start, &function) && function.start == start ? function.size
										  : 0;
}

/*
 * Finds the one place that a short function jumps out to. It tries every offset instead of
 * disassembling: other bytes hardly ever spell a jump to exactly an import.
 */
static bool follow_tail_call(struct site_context *context, uint64_t start, struct callee *callee)
{
	uint8_t code[WRAPPER_SIZE_MAX + MACHINE_BRANCH_SIZE] = { 0 };
	const size_t size = size_of_function(context->image, start);
	struct callee found = { 0 };

	if (size > WRAPPER_SIZE_MAX || !image_read(context->image, start, code, size))
		return false;
	for (size_t at = 0; at < size; at += MACHINE_CODE_ALIGNMENT) {
		if (!follow_branch(context, machine_jump_at(code + at, start + at), callee))
			continue;
		if (found.symbol && found.symbol != callee->symbol)
			return false;
		found = *callee;
	}
	*callee = found;
	callee->after_tail_call = true;
	return found.symbol;
}

const struct callee *site_callee(struct site_context *context, struct site *site)
{
	const uint64_t return_address = site->address + 1;
	uint8_t code[MACHINE_BRANCH_SIZE];
	struct callee callee;

	if (site->callee_known)
		return &site->callee;
	site->callee_known = true;
	if (!image_read(context->image, return_address - sizeof(code), code, sizeof(code)))
		return &site->callee;

	const struct branch call = machine_call_before(code, return_address);

	if (follow_branch(context, call, &callee) ||
	    (call.kind == BRANCH_DIRECT && follow_tail_call(context, call.address, &callee)))
		site->callee = callee;
	return &site->callee;
}
