#include "userspace/stacks/symbols.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "correlate/utf8.h"
#include "userspace/stacks/elf_reader.h"
#include "userspace/stacks/machine.h"
#include "userspace/stacks/range_table.h"

#define GLOBAL_BIT (UINT32_C(1) << 31)

struct symbols {
	struct pinned_file *file;
	struct range_table table; /* a value is the name's offset, and perhaps GLOBAL_BIT */
	uint64_t names_offset;
	uint64_t names_size;
};

/* A symbol table while its file is being read. */
struct source {
	Elf *elf;
	Elf_Scn *section;
	Elf_Data *entries;
	Elf_Scn *names;
	GElf_Shdr names_header;
};

/* End `source->elf` whatever this returns. */
static bool begin_source(struct source *source, struct pinned_file *file, uint32_t table_type)
{
	GElf_Shdr header;

	*source = (struct source){ .elf = elf_reader_begin(file) };
	if (source->elf)
		source->section = elf_reader_section_of_type(source->elf, table_type, &header);
	if (!source->section)
		return false;
	source->entries = elf_reader_data(source->section);
	source->names = elf_getscn(source->elf, header.sh_link);
	return source->entries && gelf_getshdr(source->names, &source->names_header) &&
	       source->names_header.sh_type == SHT_STRTAB;
}

static int add_symbol(struct symbols *symbols, const GElf_Sym *symbol, uint64_t address,
		      uint64_t size)
{
	const bool global = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;

	if (!size || !symbol->st_name || symbol->st_name >= MIN(symbols->names_size, GLOBAL_BIT))
		return 0;
	return range_table_add(&symbols->table, address, size,
			       symbol->st_name | (global ? GLOBAL_BIT : 0));
}

static int add_functions(struct symbols *symbols, const struct source *source)
{
	GElf_Sym symbol;
	int error = 0;

	for (int i = 0; !error && gelf_getsym(source->entries, i, &symbol); i++) {
		const int type = GELF_ST_TYPE(symbol.st_info);

		/* Assembly often leaves out the type. */
		if (symbol.st_shndx != SHN_UNDEF &&
		    (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE))
			error = add_symbol(symbols, &symbol, symbol.st_value, symbol.st_size);
	}
	return error;
}

static int add_slots(struct symbols *symbols, const struct source *source, Elf_Data *relocations)
{
	GElf_Rela relocation;
	GElf_Sym symbol;
	int error = 0;

	for (int i = 0; !error && gelf_getrela(relocations, i, &relocation); i++) {
		const uint64_t type = GELF_R_TYPE(relocation.r_info);

		if ((type == MACHINE_CALL_SLOT || type == MACHINE_DATA_SLOT) &&
		    gelf_getsym(source->entries, (int)GELF_R_SYM(relocation.r_info), &symbol))
			error = add_symbol(symbols, &symbol, relocation.r_offset, 1);
	}
	return error;
}

static int add_imports(struct symbols *symbols, const struct source *source)
{
	int tables_left = 2; /* .rela.dyn and .rela.plt */
	int error = 0;

	for (Elf_Scn *section = NULL;
	     !error && tables_left && (section = elf_nextscn(source->elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
		    header.sh_link != elf_ndxscn(source->section))
			continue;
		error = add_slots(symbols, source, elf_reader_data(section));
		tables_left--;
	}
	return error;
}

static struct symbols *load(struct pinned_file *file, uint32_t table_type,
			    int (*add_all)(struct symbols *symbols, const struct source *source))
{
	struct symbols *const symbols = calloc(1, sizeof(*symbols));
	struct source source;
	bool loaded = false;

	if (!symbols)
		return NULL;
	if (begin_source(&source, file, table_type)) {
		symbols->file = file;
		symbols->names_offset = source.names_header.sh_offset;
		symbols->names_size = source.names_header.sh_size;
		loaded = !add_all(symbols, &source) && elf_reader_finish(source.elf, file);
	}
	elf_end(source.elf);
	if (!loaded || !symbols->table.count) {
		symbols_free(symbols);
		return NULL;
	}
	range_table_sort(&symbols->table);
	return symbols;
}

struct symbols *symbols_load_functions(struct pinned_file *file, uint32_t table_type)
{
	return load(file, table_type, add_functions);
}

struct symbols *symbols_load_imports(struct pinned_file *file)
{
	return load(file, SHT_DYNSYM, add_imports);
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	range_table_clear(&symbols->table);
	free(symbols);
}

size_t symbols_memory(const struct symbols *symbols)
{
	return symbols ? range_table_memory(&symbols->table) : 0;
}

static bool read_symbol(const struct symbols *symbols, const struct range *range,
			struct symbol *symbol)
{
	const uint32_t offset = range->value & ~GLOBAL_BIT;
	const size_t length =
		pinned_file_read(symbols->file, symbols->names_offset + offset, symbol->name,
				 MIN(sizeof(symbol->name) - 1, symbols->names_size - offset));

	symbol->name[length] = '\0';
	symbol->name[strcspn(symbol->name, "@")] = '\0';
	if (strlen(symbol->name) == sizeof(symbol->name) - 1)
		(void)utf8_mark_cut(symbol->name, sizeof(symbol->name) - 1);
	symbol->address = range->start;
	symbol->size = range->size;
	symbol->global = range->value & GLOBAL_BIT;
	return symbol->name[0];
}

/* Prefers read to __libc_read, and open to open64. */
static bool is_more_public(const struct symbol *a, const struct symbol *b)
{
	const size_t a_underscores = strspn(a->name, "_");
	const size_t b_underscores = strspn(b->name, "_");

	if (a->global != b->global)
		return a->global;
	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	if (strlen(a->name) != strlen(b->name))
		return strlen(a->name) < strlen(b->name);
	return strcmp(a->name, b->name) < 0;
}

bool symbols_at(const struct symbols *symbols, uint64_t address, struct symbol *symbol)
{
	const struct range *range =
		symbols ? range_table_find(&symbols->table, address, NULL) : NULL;
	struct symbol alias;

	if (!range || !read_symbol(symbols, range, symbol))
		return false;
	while ((range = range_table_find(&symbols->table, address, range)) &&
	       range->start == symbol->address)
		if (read_symbol(symbols, range, &alias) && is_more_public(&alias, symbol))
			*symbol = alias;
	return true;
}

static bool search(const struct source *source, const char *name, GElf_Sym *symbol)
{
	const Elf_Data *const names = elf_reader_data(source->names);
	const size_t size = strlen(name) + 1;

	if (!names || names->d_size < size)
		return false;
	for (int i = 0; gelf_getsym(source->entries, i, symbol); i++)
		if (symbol->st_shndx != SHN_UNDEF && symbol->st_name <= names->d_size - size &&
		    memcmp((const char *)names->d_buf + symbol->st_name, name, size) == 0)
			return true;
	return false;
}

bool symbols_search(struct pinned_file *file, uint32_t table_type, const char *name,
		    uint64_t *address, uint64_t *size)
{
	struct source source;
	GElf_Sym symbol;
	const bool found = begin_source(&source, file, table_type) &&
			   search(&source, name, &symbol) && elf_reader_finish(source.elf, file);

	elf_end(source.elf);
	if (found) {
		*address = symbol.st_value;
		*size = symbol.st_size;
	}
	return found;
}
