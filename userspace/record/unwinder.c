#include "userspace/record/unwinder.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bpf/events.h"
#include "correlate/macros.h"
#include "userspace/record/cuda_modules.h"
#include "userspace/record/diagnose.h"
#include "userspace/record/file_names.h"
#include "userspace/record/kernel_names.h"
#include "userspace/record/python_frames.h"
#include "userspace/record/python_processes.h"
#include "userspace/record/stack_table.h"
#include "userspace/stacks/native.h"

#define NATIVE_FRAMES_MAX 640

static_assert(KERNEL_FRAMES + 1 + NATIVE_FRAMES_MAX + 1 + PYTHON_FRAMES_ROOM <= RECORD_KEYS_MAX,
	      "every part of a stack fits, with its mark of truncation");

struct unwinder {
	const struct record_sink *sink;
	struct native *native;
	struct python_processes *pythons;
	struct python_frames *python_frames;
	struct kernel_names *kernel_names;
	struct stack_table table;
	size_t frame_count;
	struct frame frames[RECORD_KEYS_MAX];
};

static const struct frame truncation = { .kind = FRAME_TRUNCATED };

struct unwinder *unwinder_new(const struct programs *programs, const struct record_sink *sink)
{
	struct unwinder *const unwinder = calloc(1, sizeof(*unwinder));

	if (!unwinder)
		return NULL;
	unwinder->sink = sink;
	unwinder->native = native_new();
	unwinder->pythons =
		python_processes_new(unwinder->native, programs_map_fd(programs, "pythons"),
				     programs_map_fd(programs, "python_files"), sink);
	unwinder->python_frames = python_frames_new(programs_map_fd(programs, "seen"), sink);
	unwinder->kernel_names = kernel_names_new(programs_fd(programs, "name_address"));
	if (unwinder->native && unwinder->pythons && unwinder->python_frames &&
	    unwinder->kernel_names)
		return unwinder;
	unwinder_free(unwinder);
	return NULL;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	python_frames_free(unwinder->python_frames);
	python_processes_free(unwinder->pythons);
	native_free(unwinder->native);
	kernel_names_free(unwinder->kernel_names);
	free(unwinder);
}

static int put_mapping(struct unwinder *unwinder, struct native_process process,
		       const struct mapping_notice *notice)
{
	char path[FILE_NAME_SIZE];
	struct native_mapping mapping = {
		.start = notice->start,
		.end = notice->end,
		.offset = notice->offset,
		.path = notice->is_vdso ? "[vdso]" : NULL,
		.device = notice->device,
		.inode = notice->inode,
		.size = notice->size,
		.modified = notice->modified,
	};

	if (notice->path.size) {
		file_name_of_path(&notice->path, path);
		mapping.path = path;
	}
	native_mapped(unwinder->native, process, notice->process.time, &mapping);

	const int error = cuda_modules_mapped(unwinder->sink, process.key, &mapping);

	return error ? error
		     : python_processes_mapped(unwinder->pythons, process.key, notice->process.time,
					       notice->part_key, &mapping);
}

static int put_found(struct unwinder *unwinder, struct native_process process)
{
	native_found(unwinder->native, process);

	const int error = cuda_modules_found(unwinder->sink, process.key, unwinder->native);

	return error ? error : python_processes_found(unwinder->pythons, process.key);
}

int unwinder_put_notice(struct unwinder *unwinder, const void *notice)
{
	const struct process_notice *const header = notice;
	const struct native_process process = { header->process, (pid_t)header->pid };

	switch ((enum notice_kind)header->kind) {
	case NOTICE_FOUND:
		return put_found(unwinder, process);
	case NOTICE_FORK:
		native_forked(unwinder->native, header->parent, process, header->time);
		return python_processes_forked(unwinder->pythons, header->parent, process.key);
	case NOTICE_EXEC:
		native_executed(unwinder->native, process, header->time);
		python_processes_left(unwinder->pythons, process.key);
		break;
	case NOTICE_MAPPING:
		return put_mapping(unwinder, process, notice);
	case NOTICE_EXIT:
		native_exited(unwinder->native, process.key, header->time);
		python_processes_left(unwinder->pythons, process.key);
		break;
	case NOTICE_PYTHON_CODE:
		python_frames_take_code(unwinder->python_frames, notice);
		break;
	}
	return 0;
}

/* A stack taken in a hook starts with the hook itself, which lies below the scheduler's frames. */
static size_t count_hook_frames(const struct frame *frames, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (frames[i].function && strcmp(frames[i].function, "__schedule") == 0)
			return i;
	}
	return 0;
}

static void add_kernel_frames(struct unwinder *unwinder, const struct stack_event *event)
{
	struct frame *const frames = unwinder->frames;
	size_t count = MIN(event->kernel_frame_count, KERNEL_FRAMES);

	for (size_t i = 0; i < count; i++) {
		/* A return address may be the first byte of the next function. */
		const bool is_return = i > 0 || event->purpose != STACK_OF_SAMPLE;

		frames[i] = kernel_names_find(unwinder->kernel_names,
					      event->kernel_frames[i] - is_return);
	}
	if (count == KERNEL_FRAMES)
		frames[count++] = truncation;

	const size_t hook = event->purpose == STACK_OF_WAIT ? count_hook_frames(frames, count) : 0;

	unwinder->frame_count = count - hook;
	memmove(frames, frames + hook, unwinder->frame_count * sizeof(*frames));
}

/* Returns the function that the program called, if any. */
static const char *add_user_frames(struct unwinder *unwinder, const struct stack_event *event)
{
	const struct native_capture capture = {
		.process = { event->process, (pid_t)event->pid },
		.time = event->time,
		.registers = (const uint64_t *)event->registers,
		.stack = event->stack,
		.stack_size = event->stack_size,
		.in_syscall = event->in_syscall,
	};
	const struct native_result result =
		native_unwind(unwinder->native, &capture, unwinder->frames + unwinder->frame_count,
			      NATIVE_FRAMES_MAX);

	unwinder->frame_count += result.count;
	if (!result.complete)
		unwinder->frames[unwinder->frame_count++] = truncation;
	return result.called;
}

static int put_use(const struct record_sink *sink, const struct stack_event *event, uint64_t stack,
		   const char *function)
{
	const struct record_sample sample = { event->time, event->thread, event->cpu, stack };
	const struct record_cuda_stack call = { event->time, event->thread, event->correlation,
						stack };
	const struct record_wait_stack wait = {
		.start = event->start,
		.duration = event->duration,
		.thread = event->thread,
		.stack = stack,
		.function = event->on_gil ? "GIL" : function,
		.in_progress = event->purpose == STACK_OF_OPEN_CALL,
	};

	if (event->purpose == STACK_OF_CUDA_CALL)
		return record_put(sink, &(struct record){ RECORD_CUDA_STACK, .cuda_stack = call });
	if (event->purpose == STACK_OF_SAMPLE)
		return record_put(sink, &(struct record){ RECORD_SAMPLE, .sample = sample });
	return record_put(sink, &(struct record){ RECORD_WAIT_STACK, .wait_stack = wait });
}

int unwinder_put_stack(struct unwinder *unwinder, const void *raw)
{
	const struct stack_event *const event = raw;
	uint64_t stack;
	int error = 0;

	add_kernel_frames(unwinder, event);

	const char *const function = event->has_user ? add_user_frames(unwinder, event) : NULL;

	if (event->python_offset)
		error = python_frames_add(unwinder->python_frames, event->thread,
					  (const void *)(event->stack + event->python_offset),
					  unwinder->frames, &unwinder->frame_count);

	const size_t own =
		event->purpose == STACK_OF_CUDA_CALL
			? cuda_modules_tracer_frames(unwinder->frames, unwinder->frame_count)
			: 0;

	if (!error)
		error = stack_table_define(&unwinder->table, unwinder->sink, unwinder->frames + own,
					   unwinder->frame_count - own, &stack);
	return error ? error : put_use(unwinder->sink, event, stack, function);
}

void unwinder_forget_stacks(struct unwinder *unwinder)
{
	stack_table_forget(&unwinder->table);
}

int unwinder_settle(struct unwinder *unwinder, uint64_t time)
{
	char message[FILE_NAME_SIZE + 128];
	int error = python_frames_report(unwinder->python_frames);

	for (const char *path; !error && (path = native_next_unreadable(unwinder->native));) {
		(void)snprintf(
			message, sizeof(message),
			"stacks lack the names in %s, which was gone, changed or unreadable; keep it in place while recording",
			path);
		error = diagnose(unwinder->sink, SEVERITY_WARNING, "module-unreadable", message);
	}
	native_forget(unwinder->native, time);
	python_processes_forget(unwinder->pythons);
	return error;
}
