#include "userspace/stacks/elf_reader.h"

#include <string.h>

#include "userspace/stacks/machine.h"

#define SECTION_SIZE_MAX       (48 << 20)
#define SECTION_NAMES_SIZE_MAX (1 << 20)
#define DECOMPRESSED_SIZE_MAX  (32 << 20) /* about 0.2 s of zlib */

/* With extended numbering, libelf would allocate for millions of sections before our check. */
static bool has_plain_header(struct pinned_file *file)
{
	Elf64_Ehdr header;

	return pinned_file_read(file, 0, &header, sizeof(header)) == sizeof(header) &&
	       memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
	       header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB &&
	       header.e_machine == MACHINE_ELF && header.e_phnum != PN_XNUM &&
	       (header.e_shnum || !header.e_shoff);
}

static bool has_plain_section_names(Elf *elf)
{
	GElf_Shdr header;
	size_t index;

	if (elf_getshdrstrndx(elf, &index) || !gelf_getshdr(elf_getscn(elf, index), &header))
		return true; /* it has none, and can still be unwound */
	return header.sh_size <= SECTION_NAMES_SIZE_MAX && !(header.sh_flags & SHF_COMPRESSED);
}

Elf *elf_reader_begin(struct pinned_file *file)
{
	if (elf_version(EV_CURRENT) == EV_NONE || !has_plain_header(file))
		return NULL;

	Elf *const elf = elf_begin(pinned_file_descriptor(file), ELF_C_READ, NULL);

	if (!elf || has_plain_section_names(elf))
		return elf;
	elf_end(elf);
	return NULL;
}

bool elf_reader_finish(Elf *elf, struct pinned_file *file)
{
	return elf_cntl(elf, ELF_C_FDDONE) == 0 && pinned_file_intact(file);
}

Elf_Scn *elf_reader_section_of_type(Elf *elf, uint32_t type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	return NULL;
}

static bool is_named(Elf *elf, const GElf_Shdr *header, const char *wanted)
{
	size_t names;

	if (header->sh_type == SHT_NOBITS || elf_getshdrstrndx(elf, &names))
		return false;

	const char *const name = elf_strptr(elf, names, header->sh_name);

	return name && strcmp(name, wanted) == 0;
}

Elf_Scn *elf_reader_section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && is_named(elf, header, name))
			return section;
	return NULL;
}

Elf_Data *elf_reader_data(Elf_Scn *section)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || header.sh_size > SECTION_SIZE_MAX ||
	    header.sh_flags & SHF_COMPRESSED)
		return NULL;

	Elf_Data *const data = elf_getdata(section, NULL);

	return data && data->d_buf ? data : NULL;
}

static bool is_listed(Elf *elf, const GElf_Shdr *header, const char *const *names)
{
	for (; *names; names++)
		if (is_named(elf, header, *names))
			return true;
	return false;
}

/*
 * libdw loads every debug section that it finds, and follows .gnu_debugaltlink to any path. It
 * passes over those that our copy of the headers calls empty.
 */
static bool select_sections(struct elf_dwarf *dwarf, const char *const *names, size_t memory_max)
{
	Elf *const elf = dwarf->elf;
	size_t decompressed = 0;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Chdr contents = { 0 };
		GElf_Shdr header;
		size_t section_names;

		if (!gelf_getshdr(section, &header) || elf_getshdrstrndx(elf, &section_names))
			return false;
		if (elf_ndxscn(section) == section_names)
			continue;
		if (!is_listed(elf, &header, names)) {
			header.sh_type = SHT_NOBITS;
			if (!gelf_update_shdr(section, &header))
				return false;
			continue;
		}
		if (header.sh_size > memory_max - dwarf->memory)
			return false;
		if (header.sh_flags & SHF_COMPRESSED &&
		    (!gelf_getchdr(section, &contents) ||
		     contents.ch_size > DECOMPRESSED_SIZE_MAX - decompressed))
			return false;
		decompressed += contents.ch_size;
		dwarf->memory += contents.ch_size ? contents.ch_size : header.sh_size;
		if (dwarf->memory > memory_max)
			return false;
	}
	return dwarf->memory > 0;
}

bool elf_dwarf_begin(struct elf_dwarf *dwarf, struct pinned_file *file, const char *const *names,
		     size_t memory_max)
{
	*dwarf = (struct elf_dwarf){ .elf = elf_reader_begin(file) };
	if (dwarf->elf && select_sections(dwarf, names, memory_max))
		dwarf->dwarf = dwarf_begin_elf(dwarf->elf, DWARF_C_READ, NULL);
	if (dwarf->dwarf && elf_reader_finish(dwarf->elf, file))
		return true;
	elf_dwarf_end(dwarf);
	return false;
}

void elf_dwarf_end(struct elf_dwarf *dwarf)
{
	dwarf_end(dwarf->dwarf);
	elf_end(dwarf->elf);
	*dwarf = (struct elf_dwarf){ 0 };
}
