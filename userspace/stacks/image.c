#include "userspace/stacks/image.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/hash.h"
#include "correlate/key_map.h"
#include "correlate/macros.h"
#include "userspace/stacks/debug_file.h"
#include "userspace/stacks/elf_reader.h"

#define SEGMENTS_MAX 16

struct segment {
	uint64_t address;
	uint64_t offset;
	uint64_t size;
	bool executable;
};

/* A table that was tried and is NULL does not exist. */
struct tables {
	struct cfi *cfi;
	struct symbols *functions;
	struct symbols *imports;
	struct source_lines *lines;
	struct key_map exports; /* ranges by the hash of a name; the value says if it was found */
	bool tried_functions;
	bool tried_imports;
	bool tried_lines;
};

struct image {
	struct pinned_file *file;
	struct pinned_file *debug_file;
	struct segment segments[SEGMENTS_MAX];
	size_t segment_count;
	uint64_t entry_point;
	bool may_hold_libc;
	uint64_t libc_start; /* 0 until it has been looked for */
	struct tables tables;
};

static bool needs_libraries(Elf *elf)
{
	GElf_Shdr header;
	GElf_Dyn entry;
	Elf_Data *const entries =
		elf_reader_data(elf_reader_section_of_type(elf, SHT_DYNAMIC, &header));

	for (int i = 0; gelf_getdyn(entries, i, &entry); i++)
		if (entry.d_tag == DT_NEEDED)
			return true;
	return false;
}

static int read_headers(struct image *image, Elf *elf)
{
	GElf_Ehdr header;
	GElf_Phdr segment;

	if (!gelf_getehdr(elf, &header))
		return -EINVAL;
	image->entry_point = header.e_entry;
	image->may_hold_libc = header.e_entry && !needs_libraries(elf);
	for (int i = 0; image->segment_count < SEGMENTS_MAX && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			image->segments[image->segment_count++] =
				(struct segment){ segment.p_vaddr, segment.p_offset,
						  segment.p_filesz, segment.p_flags & PF_X };
	return image->segment_count && pinned_file_intact(image->file) ? 0 : -EINVAL;
}

static bool is_other_than_elf(struct pinned_file *file)
{
	char magic[SELFMAG];

	return pinned_file_read(file, 0, magic, SELFMAG) == SELFMAG &&
	       memcmp(magic, ELFMAG, SELFMAG) != 0;
}

/* The debug file is opened now, while the process's root can still be reached. */
static int read_files(struct image *image, struct file_pool *pool, const struct file_source *source)
{
	GElf_Shdr header;

	if (is_other_than_elf(image->file))
		return -ENOEXEC;
	pinned_file_snapshot(image->file);

	Elf *const elf = elf_reader_begin(image->file);
	const int error = elf ? read_headers(image, elf) : -EINVAL;

	if (!error && !elf_reader_section_named(elf, ".debug_info", &header))
		image->debug_file = debug_file_open(pool, elf, source);
	elf_end(elf);
	if (image->debug_file)
		pinned_file_snapshot(image->debug_file);
	return error;
}

int image_open(struct image **result, struct file_pool *pool, struct pinned_file *file,
	       const struct file_source *source)
{
	struct image *const image = calloc(1, sizeof(*image));

	if (!image) {
		pinned_file_close(file);
		return -ENOMEM;
	}
	image->file = file;

	const int error = read_files(image, pool, source);

	if (error)
		image_close(image);
	else
		*result = image;
	return error;
}

void image_drop_tables(struct image *image)
{
	struct tables *const tables = &image->tables;

	cfi_free(tables->cfi);
	symbols_free(tables->functions);
	symbols_free(tables->imports);
	source_lines_free(tables->lines);
	key_map_clear(&tables->exports, free);
	*tables = (struct tables){ 0 };
}

void image_close(struct image *image)
{
	if (!image)
		return;
	image_drop_tables(image);
	pinned_file_close(image->debug_file);
	pinned_file_close(image->file);
	free(image);
}

struct pinned_file *image_file(const struct image *image)
{
	return image->file;
}

size_t image_memory(const struct image *image)
{
	const struct tables *const tables = &image->tables;

	return cfi_memory(tables->cfi) + symbols_memory(tables->functions) +
	       symbols_memory(tables->imports) + source_lines_memory(tables->lines);
}

uint64_t image_entry_point(const struct image *image)
{
	return image->entry_point;
}

bool image_code_shift(const struct image *image, uint64_t offset, uint64_t size, uint64_t *shift)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		const struct segment *const segment = &image->segments[i];

		if (segment->executable && offset < segment->offset + segment->size &&
		    segment->offset < offset + size) {
			*shift = segment->address - segment->offset;
			return true;
		}
	}
	return false;
}

bool image_read(struct image *image, uint64_t address, void *bytes, size_t size)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		const struct segment *const segment = &image->segments[i];
		const uint64_t within = address - segment->address;

		if (within < segment->size && size <= segment->size - within)
			return pinned_file_read(image->file, segment->offset + within, bytes,
						size) == size;
	}
	return false;
}

static struct cfi *cfi_of(struct image *image)
{
	if (!image->tables.cfi)
		image->tables.cfi = cfi_load(image->file, image->debug_file);
	return image->tables.cfi;
}

struct unwind_rule *image_rule(struct image *image, uint64_t address)
{
	struct cfi *const cfi = cfi_of(image);

	return cfi ? cfi_rule(cfi, address) : NULL;
}

bool image_function(struct image *image, uint64_t address, struct range *function)
{
	const struct cfi *const cfi = cfi_of(image);

	return cfi && cfi_function(cfi, address, function);
}

bool image_symbol(struct image *image, uint64_t address, struct symbol *symbol)
{
	struct tables *const tables = &image->tables;

	if (!tables->tried_functions) {
		tables->tried_functions = true;
		tables->functions = symbols_load_functions(image->file, SHT_SYMTAB);
		if (!tables->functions && image->debug_file)
			tables->functions = symbols_load_functions(image->debug_file, SHT_SYMTAB);
		if (!tables->functions)
			tables->functions = symbols_load_functions(image->file, SHT_DYNSYM);
	}
	return symbols_at(tables->functions, address, symbol);
}

size_t image_places(struct image *image, uint64_t address, size_t memory_max,
		    struct source_place places[SOURCE_PLACES_MAX])
{
	struct tables *const tables = &image->tables;

	if (!tables->tried_lines) {
		tables->tried_lines = true;
		tables->lines = source_lines_load(
			image->debug_file ? image->debug_file : image->file, memory_max);
	}
	return source_lines_at(tables->lines, address, places);
}

bool image_import(struct image *image, struct branch branch, struct symbol *symbol)
{
	struct tables *const tables = &image->tables;
	uint8_t stub[MACHINE_STUB_SIZE];

	if (branch.kind == BRANCH_DIRECT && image_read(image, branch.address, stub, sizeof(stub)))
		branch = machine_stub_at(stub, branch.address);
	if (branch.kind != BRANCH_THROUGH_SLOT)
		return false;
	if (!tables->tried_imports) {
		tables->tried_imports = true;
		tables->imports = symbols_load_imports(image->file);
	}
	return symbols_at(tables->imports, branch.address, symbol);
}

const struct range *image_export(struct image *image, const char *name)
{
	const uint64_t key = hash_bytes(name, strlen(name));
	struct range *export = key_map_get(&image->tables.exports, key);
	uint64_t size = 0;

	if (!export) {
		export = key_map_put_new(&image->tables.exports, key, sizeof(*export));
		if (!export)
			return NULL;
		export->value =
			symbols_search(image->file, SHT_DYNSYM, name, &export->start, &size);
		export->size = (uint32_t)MIN(size, UINT32_MAX);
	}
	return export->value ? export : NULL;
}

/*
 * The C library comes last on a link line, and the first member taken from it is the one that
 * _start calls. So all code from there on is the library's.
 */
bool image_in_static_libc(struct image *image, uint64_t address)
{
	static const char *const first_functions[] = { "__libc_start_call_main",
						       "__libc_start_main" };
	uint64_t start;
	uint64_t size;

	if (!image->may_hold_libc)
		return false;
	if (!image->libc_start) {
		struct pinned_file *const file =
			image->debug_file ? image->debug_file : image->file;

		image->libc_start = UINT64_MAX;
		for (size_t i = 0; i < ARRAY_SIZE(first_functions); i++)
			if (symbols_search(file, SHT_SYMTAB, first_functions[i], &start, &size) &&
			    start)
				image->libc_start = MIN(image->libc_start, start);
	}
	return address >= image->libc_start;
}
