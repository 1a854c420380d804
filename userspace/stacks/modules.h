/*
 * The files that processes have mapped, each shared by all of them, and the memory that their
 * tables and caches may take together.
 */
#ifndef USERSPACE_STACKS_MODULES_H
#define USERSPACE_STACKS_MODULES_H

#include "userspace/stacks/native.h"
#include "userspace/stacks/site.h"

struct modules;
struct module;

struct modules *modules_new(void);
void modules_free(struct modules *modules);

/*
 * Returns a reference to a mapping's module, and opens the file if that has not been done. `pid` is
 * the process's in /proc, or 0. NULL for anonymous memory, or if memory ran out.
 */
struct module *modules_get(struct modules *modules, pid_t pid,
			   const struct native_mapping *mapping);

/* These accept NULL. */
void module_hold(struct module *module);
void module_release(struct module *module);

/* For every second: closes what nobody has mapped for a while. It also trims. */
void modules_tick(struct modules *modules);

/* Drops the longest unused tables and sites if there are too many. No site may be in use. */
void modules_trim(struct modules *modules);

/* Valid until the next call. */
const char *modules_next_unreadable(struct modules *modules);

const char *module_path(const struct module *module);

/* NULL if the file could not be read. */
struct image *module_image(const struct module *module);

/* Whether the file is no binary, but the backing of generated code. */
bool module_is_generated(const struct module *module);

/* The site at an offset in the file, or NULL if nothing is known of it. */
struct site *module_site(struct module *module, uint64_t offset);
const struct callee *module_callee(struct module *module, struct site *site);

#endif
