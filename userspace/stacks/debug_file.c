#include "userspace/stacks/debug_file.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "correlate/macros.h"
#include "userspace/stacks/elf_reader.h"

#define DEBUG_DIRECTORY      "/usr/lib/debug"
#define BUILD_ID_SIZE_MAX    64
#define CHECKSUMMED_SIZE_MAX (128 << 20) /* reading more would hold up the stacks for too long */

struct search {
	struct file_pool *pool;
	const struct file_source *binary;
	char build_id[2 * BUILD_ID_SIZE_MAX + 1];
	const char *link;
	GElf_Word checksum;
};

/* Writes it in hexadecimal, or "" if there is none. */
static void read_build_id(Elf *elf, char text[2 * BUILD_ID_SIZE_MAX + 1])
{
	static const char digits[] = "0123456789abcdef";
	const void *id;
	const ssize_t size = dwelf_elf_gnu_build_id(elf, &id);

	for (ssize_t i = 0; i < size && size <= BUILD_ID_SIZE_MAX; i++) {
		const uint8_t byte = ((const uint8_t *)id)[i];

		*text++ = digits[byte >> 4];
		*text++ = digits[byte & 15];
	}
	*text = '\0';
}

static bool has_build_id(struct pinned_file *file, const char *wanted)
{
	Elf *const elf = elf_reader_begin(file);
	char id[2 * BUILD_ID_SIZE_MAX + 1];

	if (!elf)
		return false;
	read_build_id(elf, id);
	elf_end(elf);
	return strcmp(id, wanted) == 0;
}

static bool has_checksum(struct pinned_file *file, GElf_Word wanted)
{
	const uint64_t size = pinned_file_size(file);
	unsigned char chunk[32 * 1024];
	uLong checksum = 0;

	if (size > CHECKSUMMED_SIZE_MAX)
		return false;
	for (uint64_t offset = 0; offset < size;) {
		const size_t length = pinned_file_read(file, offset, chunk, sizeof(chunk));

		if (!length)
			return false;
		checksum = crc32(checksum, chunk, (uInt)length);
		offset += length;
	}
	return checksum == wanted;
}

static struct pinned_file *try_path(const struct search *search, const char *path)
{
	const bool by_id = search->build_id[0];
	struct file_source source = { .path = path,
				      .rights = by_id ? FILE_AS_CALLER_OR_ROOT : FILE_AS_CALLER };

	/* A link may bear the binary's own name, which has the build id too. */
	if (file_access_identify(path, source.rights, &source.identity) ||
	    (source.identity.size == search->binary->identity.size &&
	     source.identity.modified == search->binary->identity.modified))
		return NULL;

	struct pinned_file *const file = pinned_file_open(search->pool, &source);

	if (!file ||
	    (by_id ? has_build_id(file, search->build_id) : has_checksum(file, search->checksum)))
		return file;
	pinned_file_close(file);
	return NULL;
}

static struct pinned_file *try_root(const struct search *search, const char *root)
{
	static const struct {
		const char *before; /* the binary's directory */
		const char *after;
	} places[] = { { "", "" }, { "", "/.debug" }, { DEBUG_DIRECTORY, "" } };
	const char *const binary = search->binary->path;
	const char *const slash = strrchr(binary, '/');
	struct pinned_file *file = NULL;
	char path[PATH_MAX];

	if (search->build_id[0] &&
	    snprintf(path, sizeof(path), "%s" DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", root,
		     search->build_id, search->build_id + 2) < (int)sizeof(path))
		file = try_path(search, path);
	if (!slash || !search->link || strchr(search->link, '/'))
		return file;
	for (size_t i = 0; !file && i < ARRAY_SIZE(places); i++)
		if (snprintf(path, sizeof(path), "%s%s%.*s%s/%s", root, places[i].before,
			     (int)(slash - binary), binary, places[i].after,
			     search->link) < (int)sizeof(path))
			file = try_path(search, path);
	return file;
}

struct pinned_file *debug_file_open(struct file_pool *pool, Elf *binary,
				    const struct file_source *source)
{
	struct search search = { .pool = pool, .binary = source };
	char root[sizeof("/proc//root") + 11];

	read_build_id(binary, search.build_id);
	search.link = dwelf_elf_gnu_debuglink(binary, &search.checksum);

	/* Our own root comes first, because its paths outlast the process. */
	struct pinned_file *const file = try_root(&search, "");

	if (file || !source->pid)
		return file;
	(void)snprintf(root, sizeof(root), "/proc/%d/root", source->pid); /* it fits */
	return try_root(&search, root);
}
