/*
 * Not a hook: the recorder runs this to have the kernel name an address. Reading all of
 * /proc/kallsyms instead would hold up the first stacks for 0.1 s, and needs CAP_SYSLOG.
 */
#include "bpf/events.h"
#include "bpf/kernel.h"

/* A section of its own keeps the settings alone in theirs. */
static const char symbol_format[] SEC(".rodata.names") = "%ps";

SEC("syscall")
int name_address(struct name_request *request)
{
	/* Helpers may not be given the context. */
	__u64 address = request->address;
	__u64 name[KERNEL_NAME_WORDS] = { 0 };

	if (bpf_snprintf((char *)name, sizeof(name), symbol_format, &address, sizeof(address)) < 0)
		return 1;
#pragma unroll
	for (int i = 0; i < KERNEL_NAME_WORDS; i++)
		request->name[i] = name[i];
	return 0;
}
