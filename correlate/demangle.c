#include "correlate/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

/*
 * The demangler's stack use grows with the symbol. Its own limit of 1024 bytes would turn away many
 * template kernels, so this one replaces it.
 */
#define SYMBOL_LENGTH_MAX 4096

struct output {
	char *next;
	size_t room;
	jmp_buf overflow;
};

/* Back-references can make a name exponentially long, and a jump is the only way to stop. */
static void append(const char *text, size_t length, void *context)
{
	struct output *const output = context;

	if (length >= output->room)
		longjmp(output->overflow, 1);
	output->next = mempcpy(output->next, text, length);
	*output->next = '\0';
	output->room -= length;
}

static bool demangle_with(int (*demangler)(const char *, int, demangle_callbackref, void *),
			  int options, const char *symbol, char *name, size_t size)
{
	struct output output = { .next = name, .room = size };

	if (setjmp(output.overflow))
		return false;
	return demangler(symbol, options, append, &output) && output.next != name;
}

bool demangle(const char *symbol, char *name, size_t size)
{
	const bool itanium = strncmp(symbol, "_Z", 2) == 0;

	if ((!itanium && strncmp(symbol, "_R", 2) != 0) || strlen(symbol) > SYMBOL_LENGTH_MAX)
		return false;
	/* Rust's legacy symbols are valid C++ too, but would keep their escapes and their hash. */
	if (demangle_with(rust_demangle_callback, 0, symbol, name, size))
		return true;
	return itanium &&
	       demangle_with(cplus_demangle_v3_callback,
			     DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, symbol, name, size);
}
