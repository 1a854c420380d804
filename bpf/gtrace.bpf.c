/*
 * The event sources, compiled as one object so that they share their maps. Linking them instead
 * would need bpftool, which several distributions tie to the running kernel's version.
 */
// NOLINTBEGIN(bugprone-suspicious-include)
#include "bpf/kernel_names.bpf.c"
#include "bpf/lifecycle.bpf.c"
#include "bpf/memory.bpf.c"
#include "bpf/samples.bpf.c"
#include "bpf/scheduler.bpf.c"
#include "bpf/snapshot.bpf.c"
#include "bpf/sweep.bpf.c"
#include "bpf/syscalls.bpf.c"
// NOLINTEND(bugprone-suspicious-include)

char bpf_license[] SEC("license") = "Dual MIT/GPL";
