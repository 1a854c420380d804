#include "correlate/carry_rules.h"

#include <stddef.h>

// clang-format off
#define AT(member) offsetof(struct record, member)

static const struct carry_rule rules[RECORD_KIND_LIMIT] = {
	[RECORD_START] = { CARRY_STATE, .time = AT(start.time) },
	[RECORD_STOP] = { CARRY_EVENT, .time = AT(stop.time) },
	[RECORD_WATERMARK] = { CARRY_EVENT, .time = AT(watermark.time) },
	[RECORD_SEAL] = { CARRY_EVENT, .time = AT(seal.time) },
	[RECORD_META] = { CARRY_STATE, .texts = { AT(meta.key) } },
	[RECORD_DIAGNOSTIC] = { CARRY_STATE, OWNER_CLIENT, .about = { AT(diagnostic.client) },
		.texts = { AT(diagnostic.code), AT(diagnostic.message) } },

	[RECORD_THREAD] = { CARRY_STATE, OWNER_THREAD, .about = { AT(thread.thread) },
		.time = AT(thread.time) },
	[RECORD_RENAME] = { CARRY_STATE, OWNER_THREAD, .about = { AT(rename.thread) },
		.time = AT(rename.time) },
	[RECORD_EXEC] = { CARRY_STATE, OWNER_THREAD, .about = { AT(exec.thread) },
		.time = AT(exec.time) },
	[RECORD_EXIT] = { CARRY_STATE, OWNER_THREAD, .about = { AT(exit.thread) },
		.time = AT(exit.time) },
	[RECORD_LABEL] = { CARRY_STATE, OWNER_THREAD, .about = { AT(label.thread) } },
	[RECORD_AFFINITY] = { CARRY_STATE, OWNER_THREAD, .about = { AT(affinity.thread) },
		.time = AT(affinity.time) },
	[RECORD_RANK] = { CARRY_STATE, OWNER_PROCESS, .about = { AT(rank.process) },
		.time = AT(rank.time) },
	/* carry.c makes a state of it for each of its threads. */
	[RECORD_SWITCH] = { CARRY_EVENT, .time = AT(context_switch.time) },
	[RECORD_WAKE] = { CARRY_STATE, OWNER_THREAD, .about = { AT(wake.thread) },
		.time = AT(wake.time) },
	[RECORD_STATE] = { CARRY_STATE, OWNER_THREAD, .about = { AT(state.thread) },
		.time = AT(state.time) },
	[RECORD_CPU_WAIT] = { CARRY_EVENT, .time = AT(cpu_wait.time) },
	[RECORD_MEMORY_STALL] = { CARRY_EVENT, .time = AT(memory_stall.start),
		.duration = AT(memory_stall.duration) },
	[RECORD_SYSCALL] = { CARRY_STATE, OWNER_THREAD, .about = { AT(syscall.thread) },
		.time = AT(syscall.start) },
	[RECORD_SYSCALL_TOTALS] = { CARRY_END, OWNER_THREAD, RECORD_SYSCALL,
		.about = { AT(syscall_totals.thread) }, .time = AT(syscall_totals.end) },
	[RECORD_MAJOR_FAULT] = { CARRY_EVENT, .time = AT(major_fault.time) },
	[RECORD_FILE] = { CARRY_DEFINITION, .about = { AT(file.file) } },

	[RECORD_FRAME] = { CARRY_DEFINITION, .about = { AT(frame.frame) } },
	[RECORD_STACK] = { CARRY_DEFINITION, .about = { AT(stack.stack) } },
	[RECORD_SAMPLE] = { CARRY_EVENT, .time = AT(sample.time) },
	[RECORD_WAIT_STACK] = { CARRY_STATE, OWNER_THREAD, .about = { AT(wait_stack.thread) },
		.time = AT(wait_stack.start) },
	[RECORD_CUDA_STACK] = { CARRY_EVENT, .time = AT(cuda_stack.time) },

	[RECORD_CUDA_DRIVER] = { CARRY_STATE, OWNER_PROCESS, .about = { AT(cuda_driver.process) } },
	[RECORD_GPU_CLIENT] = { CARRY_STATE, OWNER_CLIENT, .about = { AT(gpu_client.client) },
		.time = AT(gpu_client.time), .comes_late = true },
	[RECORD_GPU_CLIENT_END] = { CARRY_END, OWNER_CLIENT, RECORD_GPU_CLIENT,
		.about = { AT(gpu_client_end.client) }, .time = AT(gpu_client_end.time),
		.comes_late = true },
	[RECORD_GPU_CLOCK] = { CARRY_STATE, OWNER_CLIENT, .about = { AT(gpu_clock.client) },
		.time = AT(gpu_clock.after), .comes_late = true },
	[RECORD_GPU_FLUSHED] = { CARRY_EVENT, .time = AT(gpu_flushed.time), .comes_late = true },
	[RECORD_GPU_DEVICE] = { CARRY_STATE, OWNER_CLIENT,
		.about = { AT(gpu_device.client), AT(gpu_device.device) } },
	[RECORD_GPU_CONTEXT] = { CARRY_STATE, OWNER_CLIENT,
		.about = { AT(gpu_context.client), AT(gpu_context.context) } },
	[RECORD_GPU_STREAM] = { CARRY_STATE, OWNER_CLIENT,
		.about = { AT(gpu_stream.client), AT(gpu_stream.context), AT(gpu_stream.stream) } },
	/* These are on the GPU's clock, and the timeline's last pass cuts them to the window. */
	[RECORD_CUDA_CALL] = { .role = CARRY_EVENT },
	[RECORD_GPU_OP] = { .role = CARRY_EVENT },
	[RECORD_GPU_SYNC] = { .role = CARRY_EVENT },
	[RECORD_GPU_OVERHEAD] = { .role = CARRY_EVENT },
	[RECORD_GPU_ALLOCATION] = { .role = CARRY_EVENT },

	[RECORD_NVTX_PUSH] = { CARRY_STATE, OWNER_CLIENT_THREAD,
		.about = { AT(nvtx_push.client), AT(nvtx_push.own_tid), AT(nvtx_push.depth) },
		.texts = { AT(nvtx_push.domain) }, .time = AT(nvtx_push.time) },
	[RECORD_NVTX_POP] = { CARRY_END, OWNER_CLIENT_THREAD, RECORD_NVTX_PUSH,
		.about = { AT(nvtx_pop.client), AT(nvtx_pop.own_tid), AT(nvtx_pop.depth) },
		.texts = { AT(nvtx_pop.domain) }, .time = AT(nvtx_pop.time) },
	[RECORD_NVTX_START] = { CARRY_STATE, OWNER_CLIENT,
		.about = { AT(nvtx_start.client), AT(nvtx_start.range) },
		.time = AT(nvtx_start.time) },
	[RECORD_NVTX_END] = { CARRY_END, OWNER_CLIENT, RECORD_NVTX_START,
		.about = { AT(nvtx_end.client), AT(nvtx_end.range) }, .time = AT(nvtx_end.time) },
	[RECORD_NVTX_MARK] = { CARRY_EVENT, .time = AT(nvtx_mark.time) },
	[RECORD_NVTX_THREAD_NAME] = { CARRY_STATE, OWNER_CLIENT_THREAD,
		.about = { AT(nvtx_thread_name.client), AT(nvtx_thread_name.own_tid) } },
};

/* Some records of a kind play another role than the rest. */

static const struct carry_rule counted_diagnostic = { CARRY_EVENT, .time = AT(diagnostic.end) };

static const struct carry_rule bystander = { CARRY_DEFINITION, .about = { AT(thread.thread) },
	.time = AT(thread.time) };

static const struct carry_rule death = { CARRY_END, OWNER_THREAD, RECORD_THREAD,
	.about = { AT(state.thread) }, .time = AT(state.time) };

static const struct carry_rule exit_without_switch = { CARRY_END, OWNER_THREAD, RECORD_THREAD,
	.about = { AT(exit.thread) }, .time = AT(exit.time) };

static const struct carry_rule finished_call = { CARRY_END, OWNER_THREAD, RECORD_SYSCALL,
	.about = { AT(syscall.thread) }, .time = AT(syscall.start),
	.duration = AT(syscall.duration) };

static const struct carry_rule finished_wait = { CARRY_END, OWNER_THREAD, RECORD_WAIT_STACK,
	.about = { AT(wait_stack.thread) }, .time = AT(wait_stack.start),
	.duration = AT(wait_stack.duration) };
// clang-format on

const struct carry_rule *carry_rule_of(const struct record *record)
{
	const enum record_kind kind = record->kind;

	if (kind == RECORD_SYSCALL && !(record->syscall.flags & SYSCALL_OPEN_AT_END))
		return &finished_call;
	if (kind == RECORD_WAIT_STACK && record->wait_stack.duration &&
	    !record->wait_stack.in_progress)
		return &finished_wait;
	if (kind == RECORD_STATE && record->state.state == STATE_DEAD)
		return &death;
	if (kind == RECORD_EXIT && record->exit.coverage == COVERAGE_NONE)
		return &exit_without_switch;
	if (kind == RECORD_THREAD && record->thread.origin == ORIGIN_BYSTANDER)
		return &bystander;
	if (kind == RECORD_DIAGNOSTIC && record->diagnostic.count)
		return &counted_diagnostic;
	return &rules[kind];
}
