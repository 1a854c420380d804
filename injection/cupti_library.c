#include "injection/cupti_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#define OVERRIDE_VARIABLE "GTRACE_CUPTI"
#define OPEN_FLAGS        (RTLD_NOW | RTLD_LOCAL)

static const struct symbol {
	const char *name;
	size_t offset;
} symbols[] = {
	{ "cuptiGetVersion", offsetof(struct cupti, get_version) },
	{ "cuptiGetTimestamp", offsetof(struct cupti, get_timestamp) },
	{ "cuptiGetCallbackName", offsetof(struct cupti, get_callback_name) },
	{ "cuptiSubscribe", offsetof(struct cupti, subscribe) },
	{ "cuptiUnsubscribe", offsetof(struct cupti, unsubscribe) },
	{ "cuptiEnableCallback", offsetof(struct cupti, enable_callback) },
	{ "cuptiSetThreadIdType", offsetof(struct cupti, set_thread_id_type) },
	{ "cuptiActivityRegisterCallbacks", offsetof(struct cupti, register_callbacks) },
	{ "cuptiActivityEnable", offsetof(struct cupti, enable) },
	{ "cuptiActivityEnableAndDump", offsetof(struct cupti, enable_and_dump) },
	{ "cuptiActivityDisable", offsetof(struct cupti, disable) },
	{ "cuptiActivityFlushAll", offsetof(struct cupti, flush_all) },
	{ "cuptiActivityGetNextRecord", offsetof(struct cupti, next_record) },
	{ "cuptiActivityGetNumDroppedRecords", offsetof(struct cupti, dropped_records) },
};

struct search {
	const char *prefix;
	char *path; /* PATH_MAX bytes */
};

static int match_object(struct dl_phdr_info *object, size_t size, void *context)
{
	const struct search *const search = context;
	const char *const slash = strrchr(object->dlpi_name, '/');

	(void)size;
	if (!slash || strncmp(slash + 1, search->prefix, strlen(search->prefix)) != 0)
		return 0;
	return snprintf(search->path, PATH_MAX, "%s", object->dlpi_name) < PATH_MAX;
}

/* Only a prefix is matched, since Python wheels may put a hash into a library's name. */
static bool find_mapped(struct search search)
{
	return dl_iterate_phdr(match_object, &search) != 0;
}

/* `directory` and `subdirectory` are joined as they are. Both empty is the loader's own search. */
static void *open_in(const char *directory, const char *subdirectory)
{
	static const char *const sonames[] = { "libcupti.so.13", "libcupti.so.12" };
	void *library = NULL;

	for (size_t i = 0; !library && i < sizeof(sonames) / sizeof(sonames[0]); i++) {
		char path[PATH_MAX];

		if (snprintf(path, sizeof(path), "%s%s%s", directory, subdirectory, sonames[i]) <
		    PATH_MAX)
			library = dlopen(path, OPEN_FLAGS);
	}
	return library;
}

static void *open_beside_runtime(void)
{
	char path[PATH_MAX];
	void *library;

	if (!find_mapped((struct search){ "libcudart", path }))
		return NULL;
	*strrchr(path, '/') = '\0';
	library = open_in(path, "/");
	/* CUDA 12's wheels have a directory for each component. */
	return library ? library : open_in(path, "/../../cuda_cupti/lib/");
}

/*
 * Whichever copy is loaded first takes the soname, and a later `import torch` fails on an older one
 * than its own. The path that was executed, unlike /proc/self/exe, stays inside a virtualenv.
 */
static void *open_in_python_environment(void)
{
	const char *const program = (const char *)getauxval(AT_EXECFN);
	const char *const slash = program ? strrchr(program, '/') : NULL;
	char pattern[PATH_MAX];
	glob_t found = { 0 };
	void *library = NULL;

	if (slash && !getauxval(AT_SECURE) &&
	    snprintf(pattern, sizeof(pattern),
		     "%.*s/../lib/python3*/site-packages/nvidia/*/lib/libcupti.so.1[23]",
		     (int)(slash - program), program) < PATH_MAX &&
	    glob(pattern, 0, NULL, &found) == 0)
		library = dlopen(found.gl_pathv[found.gl_pathc - 1], OPEN_FLAGS);
	globfree(&found);
	return library;
}

static void *open_in_toolkit(const char *root)
{
	void *library;

	if (!root || !*root)
		return NULL;
	library = open_in(root, "/extras/CUPTI/lib64/");
	return library ? library : open_in(root, "/lib64/");
}

static void *open_library(void)
{
	const char *const override = secure_getenv(OVERRIDE_VARIABLE);
	char path[PATH_MAX];
	void *library;

	if (find_mapped((struct search){ "libcupti", path }))
		return dlopen(path, OPEN_FLAGS | RTLD_NOLOAD);
	if (override && *override)
		return dlopen(override, OPEN_FLAGS);

	library = open_in_python_environment();
	if (!library)
		library = open_beside_runtime();
	if (!library)
		library = open_in("", "");
	if (!library)
		library = open_in_toolkit(secure_getenv("CUDA_HOME"));
	return library ? library : open_in_toolkit("/usr/local/cuda");
}

static bool bind_symbols(void *library, struct cupti *cupti)
{
	for (size_t i = 0; i < sizeof(symbols) / sizeof(symbols[0]); i++) {
		void *const address = dlsym(library, symbols[i].name);

		if (!address)
			return false;
		memcpy((char *)cupti + symbols[i].offset, &address, sizeof(address));
	}
	return true;
}

int cupti_library_load(struct cupti *cupti, char *reason, size_t reason_size)
{
	void *const library = open_library();
	const char *error;

	if (library && bind_symbols(library, cupti))
		return 0;
	error = dlerror();
	(void)snprintf(reason, reason_size, "%s", error ? error : "not found");
	return -ENOENT;
}
