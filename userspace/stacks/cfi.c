#include "userspace/stacks/cfi.h"

#include <dwarf.h>
#include <stdlib.h>

#include "userspace/stacks/elf_reader.h"

#define TABLE_SIZE_MAX  (48 << 20)
#define PARSED_FDE_SIZE 96 /* about what libdw keeps of each one that it has looked at */

/* .eh_frame_hdr in the one encoding that linkers write. libdw does not tell where an FDE starts. */
struct search_index {
	uint8_t encodings[4];
	int32_t eh_frame;
	uint32_t count;
	struct {
		int32_t function;
		int32_t fde;
	} entries[];
} __attribute__((packed));

struct cfi {
	Elf *elf;
	Dwarf_CFI *eh_frame;
	const struct search_index *index;
	uint64_t index_address;
	struct elf_dwarf debug;
	Dwarf_CFI *debug_frame;
	size_t memory;
};

static void find_index(struct cfi *cfi, Elf_Scn *section, uint64_t address)
{
	static const uint8_t encodings[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					     DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	const Elf_Data *const data = elf_rawdata(section, NULL);
	const struct search_index *const index = data ? data->d_buf : NULL;

	if (!index || data->d_size < sizeof(*index) ||
	    memcmp(index->encodings, encodings, sizeof(encodings)) ||
	    index->count > (data->d_size - sizeof(*index)) / sizeof(index->entries[0]))
		return;
	cfi->index = index;
	cfi->index_address = address;
}

static void load_eh_frame(struct cfi *cfi, struct pinned_file *file)
{
	GElf_Shdr table;
	GElf_Shdr index;
	Elf_Scn *const index_section = elf_reader_section_named(cfi->elf, ".eh_frame_hdr", &index);

	/* In a file without sections, libdw goes by the program header and reads all of it. */
	if (!elf_nextscn(cfi->elf, NULL))
		table.sh_size = pinned_file_size(file);
	else if (!elf_reader_section_named(cfi->elf, ".eh_frame", &table))
		return;
	if (!index_section)
		index.sh_size = 0;
	if (table.sh_size > TABLE_SIZE_MAX || index.sh_size > TABLE_SIZE_MAX)
		return;
	cfi->eh_frame = dwarf_getcfi_elf(cfi->elf);
	if (!cfi->eh_frame)
		return;
	cfi->memory += table.sh_size + index.sh_size;
	if (index_section)
		find_index(cfi, index_section, index.sh_addr);
}

static void drop_eh_frame(struct cfi *cfi)
{
	dwarf_cfi_end(cfi->eh_frame);
	elf_end(cfi->elf);
	cfi->eh_frame = NULL;
	cfi->elf = NULL;
	cfi->index = NULL;
}

struct cfi *cfi_load(struct pinned_file *file, struct pinned_file *debug_file)
{
	static const char *const sections[] = { ".debug_frame", NULL };
	struct cfi *const cfi = calloc(1, sizeof(*cfi));

	if (!cfi)
		return NULL;
	cfi->elf = elf_reader_begin(file);
	if (cfi->elf) {
		load_eh_frame(cfi, file);
		if (!elf_reader_finish(cfi->elf, file))
			drop_eh_frame(cfi);
	}
	if (elf_dwarf_begin(&cfi->debug, file, sections, TABLE_SIZE_MAX) ||
	    (debug_file && elf_dwarf_begin(&cfi->debug, debug_file, sections, TABLE_SIZE_MAX)))
		cfi->debug_frame = dwarf_getcfi(cfi->debug.dwarf);
	return cfi;
}

void cfi_free(struct cfi *cfi)
{
	if (!cfi)
		return;
	drop_eh_frame(cfi);
	elf_dwarf_end(&cfi->debug);
	free(cfi);
}

size_t cfi_memory(const struct cfi *cfi)
{
	return cfi ? cfi->memory + cfi->debug.memory : 0;
}

static struct unwind_rule *rule_from(Dwarf_CFI *table, uint64_t address)
{
	Dwarf_Frame *row;

	if (!table || dwarf_cfi_addrframe(table, address, &row))
		return NULL;

	struct unwind_rule *const rule = unwind_rule_compile(row);

	free(row);
	return rule;
}

struct unwind_rule *cfi_rule(struct cfi *cfi, uint64_t address)
{
	struct unwind_rule *const rule = rule_from(cfi->eh_frame, address);

	cfi->memory += PARSED_FDE_SIZE;
	return rule ? rule : rule_from(cfi->debug_frame, address);
}

static uint64_t function_start(const struct cfi *cfi, size_t entry)
{
	return cfi->index_address + (uint64_t)cfi->index->entries[entry].function;
}

bool cfi_function(const struct cfi *cfi, uint64_t address, struct range *function)
{
	const size_t count = cfi->index ? cfi->index->count : 0;
	size_t low = 0;

	for (size_t high = count; low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (function_start(cfi, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;
	*function = (struct range){ .start = function_start(cfi, low - 1) };
	if (low < count)
		function->size = (uint32_t)(function_start(cfi, low) - function->start);
	return true;
}
