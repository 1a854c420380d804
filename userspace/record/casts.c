#include "userspace/record/casts.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>

#include "bpf/events.h"
#include "correlate/macros.h"

int casts_find(const struct btf *kernel_btf)
{
	const int id = btf__find_by_name_kind(kernel_btf, "bpf_rdonly_cast", BTF_KIND_FUNC);

	return MAX(id, 0);
}

int casts_link(struct bpf_object *object, int function_id)
{
	struct bpf_program *const program =
		bpf_object__find_program_by_name(object, "on_syscall_enter");
	const struct bpf_insn *const compiled = bpf_program__insns(program);
	const size_t count = bpf_program__insn_cnt(program);
	struct bpf_insn *const linked = calloc(count, sizeof(*linked));

	if (!linked)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		linked[i] = compiled[i];
		if (linked[i].code == (BPF_JMP | BPF_CALL) && linked[i].imm == CAST_PLACEHOLDER) {
			linked[i].src_reg = BPF_PSEUDO_KFUNC_CALL;
			linked[i].imm = function_id;
		}
	}

	const int error = bpf_program__set_insns(program, linked, count);

	free(linked);
	return error;
}
