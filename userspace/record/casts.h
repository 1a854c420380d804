/*
 * Links the programs' calls of bpf_rdonly_cast(). libbpf could, but on a kernel without that
 * function it searches the modules, which takes CAP_SYS_ADMIN, and leaves a call that Linux 5.15
 * refuses.
 */
#ifndef USERSPACE_RECORD_CASTS_H
#define USERSPACE_RECORD_CASTS_H

struct bpf_object;
struct btf;

/* The function's id, or 0 if the kernel lacks it. */
int casts_find(const struct btf *kernel_btf);

/* Call it before loading, with an id other than 0. Returns 0 or a negative errno. */
int casts_link(struct bpf_object *object, int function_id);

#endif
