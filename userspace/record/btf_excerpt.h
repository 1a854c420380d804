/*
 * The few kernel types that the programs' CO-RE relocations need. libbpf goes through all the types
 * that it is given once for each of ours, and through every module's for one that it misses.
 *
 * An excerpt keeps names, sizes and offsets. Its pointers are all to void and its ids are its own,
 * so it cannot serve bpf_core_type_id_kernel() or bpf_core_type_matches().
 */
#ifndef USERSPACE_RECORD_BTF_EXCERPT_H
#define USERSPACE_RECORD_BTF_EXCERPT_H

struct btf;

/*
 * The structs, unions and enums in `kernel` that have a namesake in `ours`, and all that those
 * contain. As in CO-RE, a name ends before "___". NULL if memory ran out.
 */
struct btf *btf_excerpt_new(const struct btf *kernel, const struct btf *ours);

#endif
