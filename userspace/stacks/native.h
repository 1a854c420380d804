/*
 * Native stacks: follows what each process has mapped over time, unwinds copied stacks from
 * .eh_frame, and names the frames. Files are opened as soon as they are seen and read lazily, once
 * for all processes. Their contents are untrusted. One thread makes all the calls.
 *
 * Changes arrive in time order, and before any stack that needs them. Stacks arrive in any order
 * and late, even after their process's exec or exit, until native_forget() has passed their time.
 * Nothing here fails: what cannot be read, or finds no memory, is left unnamed.
 */
#ifndef USERSPACE_STACKS_NATIVE_H
#define USERSPACE_STACKS_NATIVE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "userspace/stacks/frame.h"

/* Enough words for struct pt_regs' user part, on x86-64 (21) and on arm64 (34). */
#define NATIVE_REGISTER_WORDS 34

struct native_process {
	uint64_t key;
	pid_t pid; /* in our namespace; it may have exited, and the pid may be another's by now */
};

/* An executable mapping. A file is used only if it still has this size, time and inode number. */
struct native_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	const char *path; /* from the process's root; "[vdso]"; NULL if anonymous */
	uint64_t device;  /* tells files apart, but need not be what stat() gives */
	uint64_t inode;   /* on an overlay, stat() may give another number */
	uint64_t size;
	uint64_t modified; /* ns since 1970 */
};

struct native_capture {
	struct native_process process;
	uint64_t time;
	const uint64_t *registers; /* as struct pt_regs lays them out */
	const void *stack;         /* from the stack pointer up; it may stop short of the top */
	size_t stack_size;
	bool in_syscall;
};

struct native_result {
	size_t count;
	bool complete; /* it reached the outermost frame */
	/* In a syscall: the C library function that the program called, or NULL if it used none. */
	const char *called;
};

struct native;

struct native *native_new(void);
void native_free(struct native *native);

/* For a process older than the recording: reads its mappings from /proc. */
void native_found(struct native *native, struct native_process process);
void native_forked(struct native *native, uint64_t parent, struct native_process child,
		   uint64_t time);
void native_executed(struct native *native, struct native_process process, uint64_t time);
void native_mapped(struct native *native, struct native_process process, uint64_t time,
		   const struct native_mapping *mapping);
void native_exited(struct native *native, uint64_t process, uint64_t time);

/* False once it has been forgotten. */
bool native_knows(const struct native *native, uint64_t process);

/* No stack from before `time` will come. It does its work once a second. */
void native_forget(struct native *native, uint64_t time);

struct native_result native_unwind(struct native *native, const struct native_capture *capture,
				   struct frame *frames, size_t capacity);

/* Hands over, once each, the files that stacks ran through but that could not be read. */
const char *native_next_unreadable(struct native *native);

struct native_symbol {
	uint64_t address; /* in the process */
	uint64_t size;
};

/*
 * Looks for an exported symbol in the file that the process now has mapped at `start`. It reads
 * only the dynamic symbols, so it is cheap enough to try on every executable.
 */
bool native_find_export(struct native *native, uint64_t process, uint64_t start, const char *name,
			struct native_symbol *symbol);

/* Reads what that same file holds for an address, as it was before relocation. */
bool native_read_constant(struct native *native, uint64_t process, uint64_t start, uint64_t address,
			  void *bytes, size_t size);

/* Visits the process's present mappings, until `visit` returns false. */
void native_each_mapping(struct native *native, uint64_t process,
			 bool (*visit)(void *context, const struct native_mapping *mapping),
			 void *context);

#endif
