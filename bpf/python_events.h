/* The part of events.h that concerns CPython. */
#ifndef BPF_PYTHON_EVENTS_H
#define BPF_PYTHON_EVENTS_H

#include <linux/types.h>

#define PYTHON_FRAMES    224
#define PYTHON_NAME_SIZE 512
#define PYTHON_FILE_SIZE 1024

/* The same in every version. */
#define PYTHON_TYPE_OFFSET   8  /* of any object */
#define PYTHON_LENGTH_OFFSET 16 /* of bytes and strings */
#define PYTHON_HASH_OFFSET   24
#define PYTHON_BYTES_OFFSET  32
#define PYTHON_STATE_OFFSET  32 /* of a string: its flags */
#define PYTHON_SIZE_OFFSET   32 /* of a type: the size of its objects */
#define PYTHON_GIL_SIZE      208
#define PYTHON_OWNED_BY_C    3 /* an entry frame's owner is this or higher */

#define PYTHON_GENERATIONS        3
#define PYTHON_GENERATIONS_OFFSET 24 /* of the collector's state: each starts with a list head */
#define PYTHON_GENERATION_SIZE    24
#define PYTHON_GC_PREVIOUS_OFFSET 8 /* of a list's head or member: a link, and flags */
#define PYTHON_GC_FLAGGED         0x2

#define PYTHON_WIDTH_SHIFT 2
#define PYTHON_WIDTH_MASK  0x7
#define PYTHON_COMPACT     0x20
#define PYTHON_ASCII       0x40

/*
 * Byte offsets in CPython's structures, named for the structure and then the field. Up to 3.12 each
 * call of the evaluation loop has a `cframe`. From 3.12 it has an entry frame, which runs no code.
 * Both lie on the C stack, and so tie Python frames to a native one.
 */
struct python_layout {
	__u16 minor;
	__u16 runtime_interpreters;
	__u16 runtime_gil; /* up to 3.11 */
	__u16 interpreter_next;
	__u16 interpreter_threads;
	__u16 interpreter_gil; /* from 3.12, a pointer */
	__u16 interpreter_gc;
	__u16 gc_collecting;
	__u16 thread_next;
	__u16 thread_interpreter;
	__u16 thread_id;
	__u16 thread_frame;    /* except in 3.11 and 3.12 */
	__u16 thread_cframe;   /* up to 3.12 */
	__u16 cframe_frame;    /* in 3.11 and 3.12 */
	__u16 cframe_previous; /* up to 3.11 */
	__u16 frame_code;
	__u16 frame_previous;
	__u16 frame_instruction; /* an index in 3.10, and later a pointer */
	__u16 frame_entry;       /* a byte: `is_entry` in 3.11, and later `owner` */
	__u16 frame_size;        /* enough for those four */
	__u16 code_first_line;
	__u16 code_file;
	__u16 code_short_name;
	__u16 code_name; /* qualified, from 3.11 */
	__u16 code_lines;
	__u16 code_size; /* from 3.11 the instructions start there */
	__u16 ascii_size;
	__u16 compact_size;
};

/* The recorder puts one of these in the `pythons` map for each process that runs Python. */
struct python_process {
	__u64 runtime; /* the address of _PyRuntime */
	/* The BPF programs keep these two, as of the last stack. */
	__u64 gil_turn;  /* changes when the GIL changes hands */
	__u64 collector; /* a thread state, and in its top bits which collection it runs; or 0 */
	struct python_layout layout;
};

struct python_frame {
	__u64 code;        /* a key, which a python_code_notice explains */
	__s32 instruction; /* its offset in bytes */
	__u32 c_stack;     /* in the outermost frame of an evaluation: the low half of an address */
};

/* The start of a GIL. */
struct python_gil {
	__u64 interval;
	__u64 last_holder; /* a thread state */
	__u32 locked;
	__u64 switches;
};

/* The part of the collector's state that ends with its flag. */
struct python_gc_progress {
	struct {
		__u64 collections;
		__u64 collected;
		__u64 uncollectable;
	} generations[PYTHON_GENERATIONS];
	__u32 collecting;
};

/* A copy of the start of an object. Any offset of one byte lies inside it. */
union python_object {
	__u8 bytes[256];
	__u32 halves[64];
	__u64 words[32];
	struct python_gil gil;
	struct python_gc_progress gc;
};

struct python_stack {
	__u32 count;
	__u8 truncated;
	__u8 is_main_thread;
	__u8 is_collecting;
	struct python_frame frames[PYTHON_FRAMES]; /* innermost first */
	union python_object scratch;               /* too large for a BPF program's stack */
};

struct python_string {
	__u32 size; /* in bytes */
	__u32 width;
};

struct python_code_notice {
	__u8 kind;
	__u8 minor;
	__s32 first_line;
	__u64 code;
	struct python_string name;
	struct python_string file;
	__u32 lines_size;
	__u8 name_bytes[PYTHON_NAME_SIZE];
	__u8 file_bytes[PYTHON_FILE_SIZE];
	__u8 lines[];
};

#endif
