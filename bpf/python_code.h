/* Python code objects: a key for each, and a notice that tells the recorder what the key means. */
#ifndef BPF_PYTHON_CODE_H
#define BPF_PYTHON_CODE_H

#include "bpf/python_process.h"

/* Reaches past the last field that is read, and not past the end, in every version. */
#define CODE_READ_SIZE 144

#define SMALL_LINE_TABLE  512
#define MEDIUM_LINE_TABLE 8192
#define LARGE_LINE_TABLE  131072

static __always_inline __u64 word_in(const union python_object *object, __u8 offset)
{
	return object->words[offset / sizeof(__u64)];
}

static __always_inline __u32 half_in(const union python_object *object, __u8 offset)
{
	return object->halves[offset / sizeof(__u32)];
}

static __always_inline void copy_string(const struct python_reader *reader, __u64 string,
					struct python_string *shape, __u8 *into, __u64 capacity)
{
	const struct python_layout *layout = &reader->python->layout;
	const __u64 state = python_word(reader, string + PYTHON_STATE_OFFSET);
	const __u64 width = state >> PYTHON_WIDTH_SHIFT & PYTHON_WIDTH_MASK;
	__u64 size = python_word(reader, string + PYTHON_LENGTH_OFFSET) * width;
	__u64 characters = string + layout->compact_size;

	if (!(state & PYTHON_COMPACT))
		characters = python_word(reader, characters);
	else if (state & PYTHON_ASCII)
		characters = string + layout->ascii_size;
	if (size > capacity)
		size = capacity;
	/* Zeros make an empty string. */
	(void)python_read(reader, into, size, characters);
	*shape = (struct python_string){ size, width };
}

/* `code` is a copy of the object. False if it is no code object, as in a frame half built. */
static __always_inline bool send_code(const struct python_reader *reader,
				      const union python_object *code, __u64 key)
{
	const struct python_layout *layout = &reader->python->layout;
	const __u64 type = word_in(code, PYTHON_TYPE_OFFSET);
	const __u64 lines = word_in(code, layout->code_lines);

	if (python_word(reader, type + PYTHON_SIZE_OFFSET) != layout->code_size)
		return false;
	/* It can be sent with the next stack. The other notices have only one chance. */
	if (bpf_ringbuf_query(&notice_ring, BPF_RB_AVAIL_DATA) > NOTICE_RING_SIZE / 2)
		return true;

	const __u64 header = sizeof(struct python_code_notice);
	__u64 size = python_word(reader, lines + PYTHON_LENGTH_OFFSET);
	__u64 capacity;
	struct outgoing out;

	if (size <= SMALL_LINE_TABLE) {
		capacity = SMALL_LINE_TABLE;
		out = reserve_notice(header + SMALL_LINE_TABLE);
	} else if (size <= MEDIUM_LINE_TABLE) {
		capacity = MEDIUM_LINE_TABLE;
		out = reserve_notice(header + MEDIUM_LINE_TABLE);
	} else {
		capacity = LARGE_LINE_TABLE;
		out = reserve_notice(header + LARGE_LINE_TABLE);
	}

	struct python_code_notice *notice = out.event;

	if (!notice)
		return true;
	barrier_var(size);
	if (size > capacity)
		size = capacity;
	notice->kind = NOTICE_PYTHON_CODE;
	notice->minor = layout->minor;
	notice->first_line = half_in(code, layout->code_first_line);
	notice->code = key;
	copy_string(reader, word_in(code, layout->code_name), &notice->name, notice->name_bytes,
		    PYTHON_NAME_SIZE);
	copy_string(reader, word_in(code, layout->code_file), &notice->file, notice->file_bytes,
		    PYTHON_FILE_SIZE);
	notice->lines_size = size;
	/* Zeros make a table with no lines. */
	(void)python_read(reader, notice->lines, size, lines + PYTHON_BYTES_OFFSET);
	submit(out);
	mark_seen(key);
	return true;
}

/* Neighbouring frames often share a file, and every read takes time. */
struct last_file {
	__u64 address;
	__u64 hash;
};

/* Python seldom hashes a file name itself. Paths differ most at their end. */
static __always_inline __u64 hash_file(const struct python_reader *reader, struct last_file *last,
				       __u64 file)
{
	if (file != last->address) {
		const __u64 length = python_word(reader, file + PYTHON_LENGTH_OFFSET);
		const __u64 end = file + reader->python->layout.ascii_size + length;

		last->address = file;
		last->hash = mix(mix(file) + length) ^ python_word(reader, end - sizeof(__u64));
	}
	return last->hash;
}

static __always_inline __u64 hash_lines(const struct python_reader *reader, __u64 lines)
{
	struct {
		__u64 length;
		__u64 hash;
		__u64 first_bytes;
	} start;

	/* Zeros have a hash too. */
	(void)python_read(reader, &start, sizeof(start), lines + PYTHON_LENGTH_OFFSET);
	return mix(mix(lines) + start.length) ^ start.first_bytes;
}

/*
 * Returns 0 if there is no code object at the address. The allocator hands the addresses of a freed
 * one, and of its parts, straight to the next, so the key covers some of their content as well.
 */
static __always_inline __u64 code_key(const struct python_reader *reader, union python_object *code,
				      struct last_file *last_file, __u64 address)
{
	const struct python_layout *layout = &reader->python->layout;

	if (python_read(reader, code, CODE_READ_SIZE, address))
		return 0;

	/* It is interned, so Python has hashed it. */
	const __u64 short_name = word_in(code, layout->code_short_name);
	__u64 key = mix(address) + half_in(code, layout->code_first_line);

	key = mix(key) ^ python_word(reader, short_name + PYTHON_HASH_OFFSET);
	key = mix(key) ^ word_in(code, layout->code_name);
	key = mix(key) ^ hash_file(reader, last_file, word_in(code, layout->code_file));
	key = mix(mix(key) ^ hash_lines(reader, word_in(code, layout->code_lines)));
	return was_seen(key) || send_code(reader, code, key) ? key : 0;
}

#endif
