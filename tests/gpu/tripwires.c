/*
 * Which of the driver's exported functions the runtime really enters, and so which of them a uprobe
 * would see. Each starts with an illegal instruction until it is first entered, which needs no
 * privilege. The change is to this process's own copy of the page.
 */
#include <dlfcn.h>
#include <err.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/gpu/workload.h"

#ifdef __x86_64__
static const char illegal[4] = { 6, 6, 6, 6 };
#else
static const char illegal[4] = { 0 };
#endif

static struct tripwire {
	const char *name;
	char *code; /* NULL if the driver has no such function */
	char original[sizeof(illegal)];
	volatile sig_atomic_t entered;
} tripwires[] = {
	{ .name = "cuLaunchKernel" },     { .name = "cuLaunchKernel_ptsz" },
	{ .name = "cuLaunchKernelEx" },   { .name = "cuModuleGetFunction" },
	{ .name = "cuLibraryGetKernel" }, { .name = "cuKernelGetFunction" },
};

#define END (tripwires + sizeof(tripwires) / sizeof(tripwires[0]))

static void overwrite(char *code, const char *bytes)
{
	memcpy(code, bytes, sizeof(illegal));
	__builtin___clear_cache(code, code + sizeof(illegal));
}

/* On return the processor tries the same address again. */
static void on_illegal_instruction(int number, siginfo_t *info, void *context)
{
	(void)number, (void)context;
	for (struct tripwire *wire = tripwires; wire < END; wire++) {
		if (wire->code && wire->code == info->si_addr) {
			wire->entered = 1;
			overwrite(wire->code, wire->original);
			return;
		}
	}
	abort();
}

void tripwires_set(void)
{
	const struct sigaction action = { .sa_sigaction = on_illegal_instruction,
					  .sa_flags = SA_SIGINFO };
	void *const driver = dlopen("libcuda.so.1", RTLD_NOW);

	if (!driver || sigaction(SIGILL, &action, NULL))
		errx(EXIT_FAILURE, "cannot load the driver, or handle SIGILL");
	for (struct tripwire *wire = tripwires; wire < END; wire++) {
		wire->code = dlsym(driver, wire->name);
		if (wire->code)
			memcpy(wire->original, wire->code, sizeof(illegal));
	}
	/* A pass of its own, since two names may be one function. */
	for (struct tripwire *wire = tripwires; wire < END; wire++) {
		const size_t into_page = (uintptr_t)wire->code % (size_t)getpagesize();

		if (!wire->code)
			continue;
		if (mprotect(wire->code - into_page, into_page + sizeof(illegal),
			     PROT_READ | PROT_WRITE | PROT_EXEC))
			err(EXIT_FAILURE, "cannot write to %s", wire->name);
		overwrite(wire->code, illegal);
	}
}

void tripwires_print(void)
{
	printf("\"entered\": {");
	for (const struct tripwire *wire = tripwires; wire < END; wire++) {
		const char *const entered = wire->entered ? "true" : "false";

		printf("%s\"%s\": %s", wire == tripwires ? "" : ", ", wire->name,
		       wire->code ? entered : "null");
	}
	printf("}, ");
}
