#include "userspace/stacks/libc_names.h"

#include <fnmatch.h>
#include <string.h>

#include "correlate/macros.h"

/* Symbols that no rule leads back from. */
static const struct {
	const char *pattern;
	const char *name;
} irregular[] = {
	{ "__xstat*", "stat" },        { "__lxstat*", "lstat" },       { "__fxstatat*", "fstatat" },
	{ "__fxstat*", "fstat" },      { "getdents64", "getdents64" }, { "preadv64v2", "preadv2" },
	{ "pwritev64v2", "pwritev2" }, { "readdir64_r", "readdir_r" }, { "__getdelim", "getdelim" },
};

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], text, 0) == 0)
			return true;
	return false;
}

enum libc_part libc_part_of_file(const char *path)
{
	/* Before glibc 2.34 there were several libraries, with the version in the name. */
	static const char *const proper[] = {
		"libc.so*",  "libc-[0-9]*.so",  "libpthread.so*", "libpthread-[0-9]*.so",
		"librt.so*", "librt-[0-9]*.so", "libdl.so*",      "libdl-[0-9]*.so",
		"ld-musl-*", "\\[vdso]",
	};
	static const char *const loader[] = { "ld-linux*.so*", "ld-[0-9]*.so" };
	const char *const name = basename(path);

	if (matches_any(name, proper, ARRAY_SIZE(proper)))
		return LIBC_PROPER;
	return matches_any(name, loader, ARRAY_SIZE(loader)) ? LIBC_LOADER : LIBC_NONE;
}

static const char *irregular_name(const char *symbol)
{
	for (size_t i = 0; i < ARRAY_SIZE(irregular); i++)
		if (fnmatch(irregular[i].pattern, symbol, 0) == 0)
			return irregular[i].name;
	return NULL;
}

/* _FORTIFY_SOURCE's variant of a function. */
static bool is_fortified(const char *symbol)
{
	return fnmatch("__*_chk", symbol, 0) == 0 || fnmatch("__open*_2", symbol, 0) == 0;
}

static const char *without_prefix(const char *symbol)
{
	static const char *const prefixes[] = { "_IO_", "__libc_", "__isoc99_", "__isoc23_" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (strncmp(symbol, prefixes[i], strlen(prefixes[i])) == 0)
			return symbol + strlen(prefixes[i]);
	return symbol;
}

bool libc_source_name(const char *symbol, char name[LIBC_NAME_SIZE])
{
	const char *const listed = irregular_name(symbol);
	const char *start = listed ? listed : without_prefix(symbol);
	size_t length = strlen(start);

	if (!listed && is_fortified(symbol)) {
		start = symbol + strlen("__");
		length = (size_t)(strrchr(start, '_') - start);
	}
	if (!listed && length > 2 && strncmp(start + length - 2, "64", 2) == 0)
		length -= 2;
	if (!length || length >= LIBC_NAME_SIZE)
		return false;
	memcpy(name, start, length);
	name[length] = '\0';
	return true;
}

const char *libc_served_by(const char *symbol)
{
	if (fnmatch("__new_sem_wait_slow*", symbol, 0) == 0)
		return "sem_wait";
	return fnmatch("__pthread_*join_ex", symbol, 0) == 0 ? "pthread_join" : NULL;
}

bool libc_is_starter(const char *symbol)
{
	static const char *const starters[] = { "__libc_start_*", "start_thread", "clone",
						"clone3",         "__clone",      "__clone3",
						"thread_start" };

	return matches_any(symbol, starters, ARRAY_SIZE(starters));
}

bool libc_is_telling(const char *symbol, bool global)
{
	return irregular_name(symbol) || (global && (symbol[0] != '_' || is_fortified(symbol)));
}
