#include "userspace/stacks/walk.h"

#include "userspace/stacks/libc_call.h"

struct walk {
	struct process *process;
	const struct native_capture *capture;
	struct stack_copy stack;
	struct registers registers;
	struct libc_call call;
	bool innermost;
	bool followed_frame_pointer; /* to get to this frame */
	struct frame *frames;
	size_t capacity;
	size_t count;
};

static bool add_frame(struct walk *walk, const struct frame *frame)
{
	if (walk->count == walk->capacity)
		return false;
	walk->frames[walk->count] = *frame;
	walk->frames[walk->count++].stack_pointer = walk->registers.value[REGISTER_SP];
	return true;
}

static bool add_site(struct walk *walk, struct module *module, struct site *site)
{
	struct frame hidden;

	if (libc_call_add_frame(&walk->call, module, site, &hidden) && !add_frame(walk, &hidden))
		return false;
	for (size_t i = 0; i < site->frame_count; i++)
		if (!add_frame(walk, &site->frames[i]))
			return false;
	return true;
}

/* Adds a frame that no binary describes. False if the address may not be code at all. */
static bool add_stranger(struct walk *walk, const struct region *region, uint64_t address)
{
	struct frame frame = { .kind = FRAME_NATIVE };

	libc_call_interrupt(&walk->call);
	if (region && region->module && !module_is_generated(region->module)) {
		frame.module = region->mapping.path;
		frame.address = address - region->mapping.start + region->mapping.offset;
		return add_frame(walk, &frame);
	}
	if (region || walk->innermost)
		frame.function =
			process_generated_name(walk->process, address, walk->capture->time);
	if (region || frame.function)
		frame.module = "[jit]";
	if (!frame.function)
		frame.address = address;
	return (region || walk->innermost) && add_frame(walk, &frame);
}

/* Syscall stubs keep no frame, and glibc leaves the one in clone() without CFI on purpose. */
static bool step_out_of_stub(struct walk *walk)
{
	struct registers caller = walk->registers;

	if (!walk->innermost || !walk->capture->in_syscall ||
	    unwind_as_leaf(&walk->stack, &caller) != UNWIND_TO_CALLER ||
	    !address_space_find(process_space(walk->process), caller.pc, walk->capture->time))
		return false;
	walk->registers = caller;
	return true;
}

static enum unwind_step step_out(struct walk *walk, const struct site *site)
{
	const bool in_chain = walk->followed_frame_pointer;

	walk->followed_frame_pointer = false;
	if (site && site->outermost)
		return UNWIND_OUTERMOST;
	if (site && site->rule)
		return unwind_rule_apply(site->rule, &walk->stack, &walk->registers);
	if (step_out_of_stub(walk))
		return UNWIND_TO_CALLER;
	/* Only in a chain of frame pointers does a zero mark the end. */
	if (in_chain && site && !walk->registers.value[REGISTER_FP])
		return UNWIND_OUTERMOST;
	walk->followed_frame_pointer = true;
	return unwind_by_frame_pointer(&walk->stack, &walk->registers);
}

static enum unwind_step visit_frame(struct walk *walk, uint64_t address)
{
	const struct region *const region =
		process_region(walk->process, address, walk->capture->time);
	struct module *const module = region ? region->module : NULL;
	struct site *const site = module && !module_is_generated(module)
					  ? module_site(module, address - region->mapping.start +
									region->mapping.offset)
					  : NULL;

	if (!(site ? add_site(walk, module, site) : add_stranger(walk, region, address)))
		return UNWIND_FAILED;
	return step_out(walk, site);
}

struct native_result walk_stack(struct process *process, const struct native_capture *capture,
				struct frame *frames, size_t capacity)
{
	struct walk walk = { .process = process,
			     .capture = capture,
			     .call.decided = !capture->in_syscall,
			     .innermost = true,
			     .frames = frames,
			     .capacity = capacity };

	machine_load_registers(&walk.registers, capture->registers);
	walk.stack = (struct stack_copy){ walk.registers.value[REGISTER_SP], capture->stack,
					  capture->stack_size };

	enum unwind_step step = visit_frame(&walk, walk.registers.pc);

	walk.innermost = false;
	while (step == UNWIND_TO_CALLER || step == UNWIND_TO_INTERRUPTED) {
		if (step == UNWIND_TO_INTERRUPTED)
			libc_call_interrupt(&walk.call);
		/* A return address may be in the next line, or in the next function. */
		step = visit_frame(&walk, walk.registers.pc - (step == UNWIND_TO_CALLER));
	}
	return (struct native_result){ .count = walk.count,
				       .complete = step == UNWIND_OUTERMOST,
				       .called = libc_call_name(&walk.call) };
}
