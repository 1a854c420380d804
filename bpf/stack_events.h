/* The part of events.h that goes to the unwinder: stacks, and notices about address spaces. */
#ifndef BPF_STACK_EVENTS_H
#define BPF_STACK_EVENTS_H

#include <linux/types.h>

#define KERNEL_FRAMES 32
#define NAME_SIZE     256
#define PATH_SIZE     1024

/* Names, each with its NUL, from the file up to the root. */
struct reversed_path {
	__u32 size;
	__u32 complete;
	char names[PATH_SIZE];
};

/* Stacks have rings of their own, so that they can never crowd out events. */

#if defined(__TARGET_aarch64) || defined(__aarch64__)
#define USER_REGISTERS 34
#else
#define USER_REGISTERS 21
#endif

enum stack_purpose {
	STACK_OF_CALL,
	STACK_OF_OPEN_CALL, /* or of any wait that is older than the recording */
	STACK_OF_WAIT,      /* outside a syscall */
	STACK_OF_SAMPLE,
	STACK_OF_CUDA_CALL,
};

struct stack_event {
	__u8 purpose;
	__u8 in_syscall;
	__u8 has_user;
	__u8 kernel_frame_count;
	__u32 cpu;
	__u32 pid;
	__u32 stack_size;
	__u32 python_offset; /* in `stack`, of a struct python_stack; 0 if there is none */
	__u8 on_gil;         /* the futex is part of one */
	__u64 time;          /* of the copy */
	__u64 start;         /* of the call or the wait */
	__u64 duration;
	__u64 thread;
	__u64 process;
	__u32 correlation;               /* of a CUDA call */
	__u64 registers[USER_REGISTERS]; /* the start of struct pt_regs */
	__u64 kernel_frames[KERNEL_FRAMES];
	__u8 stack[];
};

#define KERNEL_NAME_WORDS 48

/* The recorder fills in the address, and bpf/kernel_names.bpf.c the rest. */
struct name_request {
	__u64 address;
	__u64 name[KERNEL_NAME_WORDS]; /* text that ends in a NUL */
};

/* Notices tell the unwinder about address spaces. They share one ring, to stay in order. */

enum notice_kind {
	NOTICE_FOUND,
	NOTICE_FORK,
	NOTICE_EXEC,
	NOTICE_MAPPING,
	NOTICE_EXIT,
	NOTICE_PYTHON_CODE,
};

struct process_notice {
	__u8 kind;
	__u32 pid;
	__u64 time;
	__u64 process;
	__u64 parent; /* of a fork */
};

struct mapping_notice {
	struct process_notice process;
	__u64 start;
	__u64 end;
	__u64 offset;
	__u64 device;
	__u64 inode;
	__u64 size;
	__u64 modified;
	__u64 part_key; /* the same wherever this part of this file is mapped; 0 if no file */
	__u8 is_vdso;
	struct reversed_path path; /* empty if there is no file */
};

#endif
