/*
 * Gets the embedded BPF object into the kernel, which is most of the time that a recording takes to
 * start. Open it, set up `object` through libbpf, then load it. Errors are negative errno.
 *
 * libbpf has programs verified one after another. So `object` makes only the maps, and copies that
 * reuse those load a share of the programs each, side by side.
 */
#ifndef USERSPACE_RECORD_LOADER_H
#define USERSPACE_RECORD_LOADER_H

#include <stddef.h>

/* The largest program is about a quarter of the work. */
#define LOADER_SHARES_MAX 4

struct btf;

/* All zeros is a closed one. */
struct loader {
	struct bpf_object *object;
	struct bpf_object *shares[LOADER_SHARES_MAX];
	size_t share_count;
	int cast_id;    /* see casts.h */
	int excerpt_fd; /* of the kernel's BTF; 0 if there is none */
};

int loader_open(struct loader *loader, const struct btf *kernel_btf);

/* Loads the programs of `object` that are set to autoload. */
int loader_load(struct loader *loader);

/* The copy that was loaded, if any was. NULL if there is no such program. */
struct bpf_program *loader_find_program(const struct loader *loader, const char *name);

void loader_close(struct loader *loader);

#endif
