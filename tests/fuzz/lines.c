/*
 * A mutator for inputs that have an event on each line. A conversion takes milliseconds, too long
 * to spend on inputs that libFuzzer's own mutations leave unreadable, so this one also moves whole
 * lines and changes whole numbers.
 */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/hash.h"
#include "correlate/macros.h"

#define MUTATIONS_MAX 8
#define PIECE_SIZE    1024

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned int seed);

struct input {
	uint8_t *data;
	size_t size;
	size_t capacity;
	uint64_t seed;
};

struct span {
	size_t start;
	size_t end;
};

struct piece {
	size_t size;
	char bytes[PIECE_SIZE];
};

static uint64_t below(struct input *input, uint64_t limit)
{
	return hash_number(hash_number(++input->seed)) % limit;
}

static struct span any_line(struct input *input)
{
	const size_t middle = below(input, input->size + 1);
	const uint8_t *const before = memrchr(input->data, '\n', middle);
	const uint8_t *const after = memchr(input->data + middle, '\n', input->size - middle);

	return (struct span){ before ? (size_t)(before + 1 - input->data) : 0,
			      after ? (size_t)(after + 1 - input->data) : input->size };
}

/* Short numbers are as likely as long ones. Empty if the line that it tries has none. */
static struct span any_number(struct input *input)
{
	const struct span line = any_line(input);
	struct span chosen = { line.end, line.end };
	uint64_t seen = 0;

	for (size_t at = line.start; at < line.end; at++) {
		const size_t start = at;

		while (at < line.end && (isdigit(input->data[at]) || input->data[at] == '-'))
			at++;
		if (at > start && below(input, ++seen) == 0)
			chosen = (struct span){ start, at };
	}
	return chosen;
}

static struct piece copy_of(const struct input *input, struct span span)
{
	struct piece piece = { .size = MIN(span.end - span.start, PIECE_SIZE - 1) };

	memcpy(piece.bytes, input->data + span.start, piece.size);
	return piece;
}

static void replace(struct input *input, struct span span, const struct piece *piece)
{
	const size_t size = input->size - (span.end - span.start) + piece->size;

	if (size > input->capacity)
		return;
	memmove(input->data + span.start + piece->size, input->data + span.end,
		input->size - span.end);
	memcpy(input->data + span.start, piece->bytes, piece->size);
	input->size = size;
}

/* Near a limit, near what it was, or near another number of the input, as ids and times must be. */
static void change_number(struct input *input)
{
	static const unsigned int limit_bits[] = { 0, 1, 2, 3, 8, 16, 24, 31, 32, 53, 61, 62, 63 };
	const struct span span = any_number(input);
	struct piece piece = copy_of(input, below(input, 2) ? span : any_number(input));
	uint64_t value = strtoull(piece.bytes, NULL, 10);

	if (below(input, 2))
		value = UINT64_C(1) << limit_bits[below(input, ARRAY_SIZE(limit_bits))];
	if (below(input, 2))
		value += below(input, 3) - 1;
	if (below(input, 8) == 0)
		value = -value;
	piece.size = (size_t)snprintf(piece.bytes, PIECE_SIZE, "%" PRId64, (int64_t)value);
	replace(input, span, &piece);
}

/* Each is a value in both SQL and JSON. */
static void change_type(struct input *input)
{
	static const char *const values[] = { "null",     "0.5",  "1e300",
					      "-12.5E-3", "\"\"", "\"_Z1fv\"" };
	const char *const value = values[below(input, ARRAY_SIZE(values))];
	struct piece piece = { .size = strlen(value) };

	memcpy(piece.bytes, value, piece.size);
	replace(input, any_number(input), &piece);
}

static void copy_line(struct input *input)
{
	const struct piece piece = copy_of(input, any_line(input));
	const size_t place = any_line(input).start;

	replace(input, (struct span){ place, place }, &piece);
}

static void remove_line(struct input *input)
{
	replace(input, any_line(input), &(struct piece){ 0 });
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned int seed)
{
	static void (*const mutations[])(struct input * input) = {
		change_number, change_number, change_number, change_number,
		change_type,   copy_line,     remove_line,
	};
	struct input input = { data, size, capacity, (uint64_t)seed << 32 };

	if (memchr(data, '\0', size) || below(&input, 4) == 0)
		return LLVMFuzzerMutate(data, size, capacity);
	for (uint64_t left = 1 + below(&input, MUTATIONS_MAX); left; left--)
		mutations[below(&input, ARRAY_SIZE(mutations))](&input);
	return input.size;
}
