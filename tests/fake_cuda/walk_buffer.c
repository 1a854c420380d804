/*
 * usage: walk_buffer LIBRARY <FILE
 *
 * Prints the offset, kind and call name of each record as that CUPTI sees it, and its last result.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>

#include <cupti_activity.h>

static void *find(void *library, const char *name)
{
	void *const address = library ? dlsym(library, name) : NULL;

	if (!address)
		errx(1, "%s", dlerror());
	return address;
}

static const char *call_name(void *library, const CUpti_Activity *record)
{
	__typeof__(cuptiGetCallbackName) *const get_name = find(library, "cuptiGetCallbackName");
	const bool is_driver = record->kind == CUPTI_ACTIVITY_KIND_DRIVER;
	const char *name = "-";

	if ((is_driver || record->kind == CUPTI_ACTIVITY_KIND_RUNTIME) &&
	    get_name(is_driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API,
		     ((const CUpti_ActivityAPI *)record)->cbid, &name) != CUPTI_SUCCESS)
		errx(1, "a call has no name");
	return name;
}

int main(int argc, char **argv)
{
	static _Alignas(8) uint8_t buffer[1 << 16];
	__typeof__(cuptiActivityGetNextRecord) *next_record;
	CUpti_Activity *record = NULL;
	CUptiResult result;
	void *library;
	size_t used;

	if (argc != 2)
		errx(2, "usage: walk_buffer LIBRARY <FILE");
	library = dlopen(argv[1], RTLD_NOW);
	next_record = find(library, "cuptiActivityGetNextRecord");
	used = fread(buffer, 1, sizeof(buffer), stdin);
	while ((result = next_record(buffer, used, &record)) == CUPTI_SUCCESS)
		printf("%td %d %s\n", (uint8_t *)record - buffer, record->kind,
		       call_name(library, record));
	printf("result %d\n", result);
	return 0;
}
