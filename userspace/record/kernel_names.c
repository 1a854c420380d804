#include "userspace/record/kernel_names.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "bpf/events.h"
#include "correlate/hash.h"
#include "userspace/stacks/string_pool.h"

/* Samples land anywhere, so a newcomer takes the place of an older address. */
#define REMEMBERED 8192

struct name {
	uint64_t address;
	const char *function;
	const char *module; /* NULL for the kernel proper */
};

struct kernel_names {
	int program_fd;
	struct string_pool strings;
	struct name remembered[REMEMBERED];
};

struct kernel_names *kernel_names_new(int program_fd)
{
	struct kernel_names *const names = calloc(1, sizeof(*names));

	if (names)
		names->program_fd = program_fd;
	return names;
}

void kernel_names_free(struct kernel_names *names)
{
	if (!names)
		return;
	string_pool_clear(&names->strings);
	free(names);
}

/* The answer is "FUNCTION", "FUNCTION [MODULE]", or else the address in hexadecimal. */
static struct name ask_kernel(struct kernel_names *names, uint64_t address)
{
	struct name_request request = { .address = address };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &request, .ctx_size_in = sizeof(request));
	char *module = (char *)request.name;

	if (bpf_prog_test_run_opts(names->program_fd, &run) || run.retval ||
	    strncmp(module, "0x", 2) == 0)
		return (struct name){ .address = address };

	const char *const function = strsep(&module, " ");

	return (struct name){ address, string_pool_add(&names->strings, function),
			      string_pool_add(&names->strings, module) };
}

struct frame kernel_names_find(struct kernel_names *names, uint64_t address)
{
	struct name *const name = &names->remembered[hash_number(address) % REMEMBERED];

	if (name->address != address)
		*name = ask_kernel(names, address);
	return (struct frame){
		.kind = FRAME_KERNEL,
		.function = name->function,
		.module = name->module ? name->module : "[kernel]",
	};
}
