#include "userspace/stacks/libc_call.h"

/* For the loader's own work, and for a dlopen() that lies beyond the copied stack. */
#define LOADER_NAME "ld.so"

static void extend_run(struct libc_call *call, struct module *module, const struct site *site)
{
	/* The program's function made a tail call, so that its own caller comes next. */
	if (site->libc_starter && call->outermost) {
		call->decided = true;
		return;
	}
	if (site->libc_name)
		call->name = site->libc_name;
	else if (site->libc_guess)
		call->name = site->libc_guess;
	else if (site->libc_part == LIBC_LOADER)
		call->name = LOADER_NAME;
	call->outermost_module = module;
	call->outermost = site;
}

/* An import may also be another library's function, which then made a tail call. */
static bool find_in_libc(const struct libc_call *call, const struct callee *callee,
			 uint64_t *address)
{
	if (callee->address) {
		*address = callee->address;
		return true;
	}

	const struct range *const export =
		image_export(module_image(call->outermost_module), callee->symbol);

	if (export)
		*address = export->start;
	return export;
}

static bool end_run(struct libc_call *call, const struct callee *callee, struct frame *hidden)
{
	const struct site *const outermost = call->outermost;
	uint64_t address;

	if (!callee->symbol || !find_in_libc(call, callee, &address))
		return false;
	call->name = callee->name;
	if (address == outermost->function_start ||
	    (outermost->libc_name && strcmp(outermost->libc_name, callee->name) == 0))
		return false;
	*hidden = (struct frame){ .kind = FRAME_NATIVE,
				  .function = callee->name,
				  .module = module_path(call->outermost_module) };
	return true;
}

bool libc_call_add_frame(struct libc_call *call, struct module *module, struct site *site,
			 struct frame *hidden)
{
	if (call->decided)
		return false;
	/* After execve() the registers are the new program's, which has called nothing yet. */
	if (site && site->libc_part != LIBC_NONE && (call->outermost || !site->outermost)) {
		extend_run(call, module, site);
		return false;
	}
	call->decided = true;
	if (!site || !call->outermost)
		return false;

	const struct callee *const callee = module_callee(module, site);

	/* A wrapper may also leave through a pointer, so a frame with a name counts for more. */
	if (callee->after_tail_call && call->outermost->libc_name)
		return false;
	return end_run(call, callee, hidden);
}

void libc_call_interrupt(struct libc_call *call)
{
	call->decided = true;
}

const char *libc_call_name(const struct libc_call *call)
{
	/* With syscall() the program chose the call itself, and that name says more. */
	return call->name && strcmp(call->name, "syscall") != 0 ? call->name : NULL;
}
