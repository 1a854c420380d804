#include "userspace/stacks/modules.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "correlate/hash.h"
#include "correlate/macros.h"

/* A tick trims to the target. In between only the limit does, so that tables do not thrash. */
#define MEMORY_TARGET    (96 << 20)
#define MEMORY_LIMIT     (128 << 20)
#define DWARF_MEMORY_MAX (64 << 20)

/* Long enough for a script's short commands to share tables, short enough not to hold up umount. */
#define IDLE_TICKS_MAX 3
#define UNREADABLE_MAX 256

struct module {
	struct modules *owner;
	struct site_context context;
	struct key_map sites; /* by offset */
	size_t sites_memory;
	size_t memory; /* as last added to the owner's */
	size_t references;
	uint64_t last_tick;
	bool generated;
	bool reported;
	char path[];
};

struct modules {
	struct key_map by_identity;
	struct file_pool *files;
	size_t memory;
	uint64_t tick;
	struct string_pool unreadable_paths;
	const char *unreadable[UNREADABLE_MAX];
	size_t unreadable_count;
	size_t unreadable_taken;
};

struct modules *modules_new(void)
{
	struct modules *const modules = calloc(1, sizeof(*modules));

	if (!modules)
		return NULL;
	modules->files = file_pool_new();
	if (modules->files)
		return modules;
	free(modules);
	return NULL;
}

static void account(struct module *module)
{
	const struct site_context *const context = &module->context;

	module->owner->memory -= module->memory;
	module->memory = module->sites_memory + context->strings.memory +
			 (context->image ? image_memory(context->image) : 0);
	module->owner->memory += module->memory;
}

static void free_site(void *site)
{
	site_free(site);
}

static void drop_caches(struct module *module)
{
	key_map_clear(&module->sites, free_site);
	module->sites_memory = 0;
	string_pool_clear(&module->context.strings);
	if (module->context.image)
		image_drop_tables(module->context.image);
	account(module);
}

static void free_module(void *value)
{
	struct module *const module = value;

	drop_caches(module);
	image_close(module->context.image);
	free(module);
}

void modules_free(struct modules *modules)
{
	if (!modules)
		return;
	key_map_clear(&modules->by_identity, free_module);
	string_pool_clear(&modules->unreadable_paths);
	file_pool_free(modules->files);
	free(modules);
}

/* The kernel gives every 64-bit process the same one, which ends with its section headers. */
static struct pinned_file *open_own_vdso(struct file_pool *files)
{
	const Elf64_Ehdr *const header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;
	return pinned_file_of_bytes(files, header,
				    header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
}

static bool is_vdso(const struct native_mapping *mapping)
{
	return strcmp(mapping->path, "[vdso]") == 0;
}

/* A file that was out of reach through one process is tried again through the next. */
static void open_module(struct module *module, pid_t pid, const struct native_mapping *mapping)
{
	struct file_pool *const files = module->owner->files;
	const struct file_source source = {
		.path = mapping->path,
		.identity = { mapping->inode, mapping->size, mapping->modified },
		.rights = FILE_AS_CALLER_OR_ROOT,
		.pid = pid,
		.start = mapping->start,
		.end = mapping->end,
	};

	if (module->context.image) {
		pinned_file_seen(image_file(module->context.image), &source);
		return;
	}
	if (module->generated)
		return;

	struct pinned_file *const file =
		is_vdso(mapping) ? open_own_vdso(files) : pinned_file_open(files, &source);

	if (file)
		module->generated =
			image_open(&module->context.image, files, file, &source) == -ENOEXEC;
}

static uint64_t key_of(const struct native_mapping *mapping)
{
	const uint64_t identity[] = { mapping->device, mapping->inode, mapping->size,
				      mapping->modified };

	/* Hard links differ only in their path, which the frames must tell. */
	return hash_bytes(mapping->path, strlen(mapping->path)) ^
	       (is_vdso(mapping) ? 0 : hash_bytes(identity, sizeof(identity)));
}

struct module *modules_get(struct modules *modules, pid_t pid, const struct native_mapping *mapping)
{
	/* A vDSO that low is a 32-bit one. */
	if (!mapping->path || (is_vdso(mapping) && mapping->start <= UINT32_MAX))
		return NULL;

	const uint64_t key = key_of(mapping);
	struct module *module = key_map_get(&modules->by_identity, key);

	if (!module) {
		const size_t path_size = strlen(mapping->path) + 1;

		module = key_map_put_new(&modules->by_identity, key, sizeof(*module) + path_size);
		if (!module)
			return NULL;
		module->owner = modules;
		module->context.path = memcpy(module->path, mapping->path, path_size);
		module->context.libc_part = libc_part_of_file(module->path);
	}
	open_module(module, pid, mapping);
	module_hold(module);
	return module;
}

void module_hold(struct module *module)
{
	if (module)
		module->references++;
}

void module_release(struct module *module)
{
	if (module && !--module->references)
		module->last_tick = module->owner->tick;
}

static bool note_if_staler(void *value, void *context)
{
	struct module *const module = value;
	struct module **const stalest = context;

	if (module->memory &&
	    (!*stalest || module->last_tick < (*stalest)->last_tick ||
	     (module->last_tick == (*stalest)->last_tick && module->memory > (*stalest)->memory)))
		*stalest = module;
	return true;
}

/* Spares the modules that were used at `spared_tick` or later. */
static void trim_to_target(struct modules *modules, uint64_t spared_tick)
{
	while (modules->memory > MEMORY_TARGET) {
		struct module *stalest = NULL;

		key_map_filter(&modules->by_identity, note_if_staler, &stalest);
		if (!stalest || stalest->last_tick >= spared_tick)
			return;
		drop_caches(stalest);
	}
}

void modules_trim(struct modules *modules)
{
	if (modules->memory > MEMORY_LIMIT)
		trim_to_target(modules, UINT64_MAX);
}

static bool keep_if_wanted(void *value, void *context)
{
	struct module *const module = value;
	const struct modules *const modules = context;

	if (module->references || modules->tick - module->last_tick < IDLE_TICKS_MAX)
		return true;
	free_module(module);
	return false;
}

void modules_tick(struct modules *modules)
{
	key_map_filter(&modules->by_identity, keep_if_wanted, modules);
	trim_to_target(modules, modules->tick);
	modules->tick++;
}

static void report_unreadable(struct module *module)
{
	struct modules *const modules = module->owner;
	const size_t known = modules->unreadable_paths.strings.count;

	if (module->reported || modules->unreadable_count == UNREADABLE_MAX)
		return;
	module->reported = true;

	const char *const path = string_pool_add(&modules->unreadable_paths, module->path);

	if (modules->unreadable_paths.strings.count > known)
		modules->unreadable[modules->unreadable_count++] = path;
}

const char *modules_next_unreadable(struct modules *modules)
{
	if (modules->unreadable_taken == modules->unreadable_count)
		return NULL;
	return modules->unreadable[modules->unreadable_taken++];
}

const char *module_path(const struct module *module)
{
	return module->path;
}

struct image *module_image(const struct module *module)
{
	return module->context.image;
}

bool module_is_generated(const struct module *module)
{
	return module->generated;
}

static struct site *add_site(struct module *module, uint64_t offset)
{
	struct image *const image = module->context.image;
	const size_t room = MEMORY_TARGET - MIN(module->owner->memory, MEMORY_TARGET);
	uint64_t shift;

	if (!image || !image_code_shift(image, offset, 1, &shift)) {
		if (!image)
			report_unreadable(module);
		return NULL;
	}

	struct site *site = site_new(&module->context, offset + shift, MIN(room, DWARF_MEMORY_MAX));

	if (site && key_map_put(&module->sites, offset, site)) {
		site_free(site);
		site = NULL;
	}
	if (site)
		module->sites_memory += site_memory(site);
	account(module);
	if (pinned_file_descriptor(image_file(image)) < 0 || !pinned_file_intact(image_file(image)))
		report_unreadable(module);
	return site;
}

struct site *module_site(struct module *module, uint64_t offset)
{
	struct site *const site = key_map_get(&module->sites, offset);

	module->last_tick = module->owner->tick;
	return site ? site : add_site(module, offset);
}

const struct callee *module_callee(struct module *module, struct site *site)
{
	if (!site->callee_known) {
		site_callee(&module->context, site);
		account(module);
	}
	return &site->callee;
}
