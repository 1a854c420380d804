/* floor CMD..: runs a command while empty programs are on the hooks that every tracer needs. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

/* The link stays open across exec, and ends with the command. */
static void attach_empty_program(const char *tracepoint)
{
	static const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	const int id = libbpf_find_vmlinux_btf_id(tracepoint, BPF_TRACE_RAW_TP);
	struct bpf_prog_load_opts options = { .sz = sizeof(options),
					      .expected_attach_type = BPF_TRACE_RAW_TP,
					      .attach_btf_id = (uint32_t)id };

	MUST(id > 0);

	const int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "floor", "Dual MIT/GPL",
					  return_zero, 2, &options);

	MUST(program >= 0);

	const int link = bpf_raw_tracepoint_open(NULL, program);

	MUST(link >= 0 && dup(link) >= 0);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(EXIT_FAILURE, "usage: floor CMD..");
	attach_empty_program("sys_enter");
	attach_empty_program("sys_exit");
	attach_empty_program("sched_switch");
	attach_empty_program("sched_waking");
	execvp(argv[1], argv + 1);
	err(EXIT_FAILURE, "%s", argv[1]);
}
