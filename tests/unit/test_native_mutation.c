/*
 * usage: test_native_mutation [ROUNDS [FIRST_SEED]]
 *
 * Damages one part of a real binary at a time, then unwinds made-up stacks through it.
 */
#include <elf.h>
#include <limits.h>
#include <stdio.h>

#include "correlate/macros.h"
#include "tests/unit/specimen.h"

#define BASE        0x7f0000000000
#define STACKS      24
#define STACK_WORDS 64
#define PARTS_MAX   64

struct part {
	size_t offset;
	size_t size;
};

struct subject {
	struct specimen specimen;
	struct part parts[PARTS_MAX];
	size_t part_count;
	struct part code;
};

struct tally {
	size_t named;
	size_t with_lines;
	size_t callers;
};

static uint64_t rounds = 300;
static uint64_t first_seed;

static struct subject load_subject(const char *name)
{
	char directory[PATH_MAX] = "";
	char *path;

	assert_true(readlink("/proc/self/exe", directory, sizeof(directory) - 1) > 0);
	*basename(directory) = '\0';
	assert_true(asprintf(&path, "%s../stack_programs/%s", directory, name) > 0);

	struct subject subject = { .specimen = read_specimen(path), .part_count = 3 };
	const Elf64_Ehdr *const header = (const void *)subject.specimen.bytes;
	const Elf64_Shdr *const sections = (const void *)(subject.specimen.bytes + header->e_shoff);

	free(path);
	subject.parts[0] = (struct part){ 0, sizeof(*header) };
	subject.parts[1] = (struct part){ header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr) };
	subject.parts[2] = (struct part){ header->e_shoff, header->e_shnum * sizeof(*sections) };
	for (size_t i = 0; i < header->e_shnum && subject.part_count < PARTS_MAX; i++) {
		const struct part part = { sections[i].sh_offset, sections[i].sh_size };

		if (sections[i].sh_flags & SHF_EXECINSTR && part.size > subject.code.size)
			subject.code = part;
		if (sections[i].sh_type != SHT_NOBITS && !(sections[i].sh_flags & SHF_WRITE) &&
		    part.size > 32)
			subject.parts[subject.part_count++] = part;
	}
	return subject;
}

static uint64_t random_below(uint64_t limit, uint64_t *seed)
{
	return limit ? next_random(seed) % limit : 0;
}

static void damage(struct specimen *copy, const struct subject *subject, uint64_t *seed)
{
	static const unsigned char extremes[] = { 0, 1, 0x7f, 0x80, 0xff };
	const struct part part = subject->parts[next_random(seed) % subject->part_count];

	for (uint64_t left = 1 << next_random(seed) % 7; left; left--) {
		const size_t at = random_below(part.size, seed);
		const size_t run = next_random(seed) % 4 ? 1 : MIN(8, part.size - at);
		const uint64_t choice = next_random(seed);

		memset(copy->bytes + part.offset + at,
		       choice & 256 ? extremes[choice % sizeof(extremes)] : (uint8_t)choice, run);
	}
	if (next_random(seed) % 32 == 0)
		copy->size = next_random(seed) % copy->size;
}

/* Either a place in the code or one in the stack, so that most rules lead somewhere. */
static uint64_t plausible_word(const struct subject *subject, uint64_t sp, uint64_t *seed)
{
	if (next_random(seed) % 4)
		return BASE + subject->code.offset + random_below(subject->code.size, seed);
	return sp + next_random(seed) % STACK_WORDS * sizeof(uint64_t);
}

static void unwind_made_up_stack(struct native *native, const struct subject *subject,
				 uint64_t *seed, struct tally *tally)
{
	const uint64_t sp = 0x7ffc00000000;
	uint64_t registers[NATIVE_REGISTER_WORDS];
	uint64_t stack[STACK_WORDS];
	struct frame frames[32];

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		registers[i] = plausible_word(subject, sp, seed);
	for (size_t i = 0; i < ARRAY_SIZE(stack); i++)
		stack[i] = plausible_word(subject, sp, seed);
	registers[19] = registers[31] = sp; /* on x86-64, and on arm64 */

	const struct native_capture capture = { .process = { 1, INT32_MAX },
						.time = 2,
						.registers = registers,
						.stack = stack,
						.stack_size = sizeof(stack),
						.in_syscall = true };
	const struct native_result result =
		native_unwind(native, &capture, frames, ARRAY_SIZE(frames));

	assert_in_range(result.count, 1, ARRAY_SIZE(frames));
	assert_true(!result.called || strlen(result.called) > 0);
	tally->callers += result.count > 1;
	for (size_t i = 0; i < result.count; i++) {
		tally->named += frames[i].function && strlen(frames[i].function) > 0;
		tally->with_lines += frames[i].file && strlen(frames[i].file) > 0;
	}
}

static void examine(const struct subject *subject, const char *path, uint64_t *seed,
		    struct tally *tally)
{
	const struct native_mapping mapping =
		mapping_of(path, (struct native_mapping){ .start = BASE,
							  .end = BASE + subject->specimen.size });
	struct native *const native = native_new();
	struct native_symbol symbol;
	uint64_t word;

	native_mapped(native, (struct native_process){ 1, INT32_MAX }, 1, &mapping);
	for (int i = 0; i < STACKS; i++)
		unwind_made_up_stack(native, subject, seed, tally);
	assert_false(native_find_export(native, 1, BASE, "no_such_symbol", &symbol));
	(void)native_read_constant(native, 1, BASE, BASE + subject->code.offset, &word, 8);
	native_free(native);
}

static void damaged_binaries_are_survived(void **state)
{
	const struct subject subject = load_subject(*state);
	struct specimen copy = { .bytes = malloc(subject.specimen.size) };
	struct tally tally = { 0 };

	for (uint64_t round = first_seed; round < first_seed + rounds; round++) {
		/* Under the C library's name, it is also searched for the function called. */
		const char *const path = round % 4 ? "./specimen" : "./libc.so.6";
		uint64_t seed = round << 32;

		copy.size = subject.specimen.size;
		memcpy(copy.bytes, subject.specimen.bytes, copy.size);
		damage(&copy, &subject, &seed);
		write_specimen(path, copy);
		examine(&subject, path, &seed, &tally);
		assert_int_equal(unlink(path), 0);
	}
	/* Most damage leaves most of a file readable, which shows that the readers ran. */
	assert_true(tally.named > rounds && tally.callers > rounds && tally.with_lines > 0);
	free(copy.bytes);
	free(subject.specimen.bytes);
}

int main(int argc, char **argv)
{
	static char specimens[][16] = { "waits-plt", "waits-fortified", "waits-got",
					"waits-static" };
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(damaged_binaries_are_survived, specimens[0]),
		cmocka_unit_test_prestate(damaged_binaries_are_survived, specimens[1]),
		cmocka_unit_test_prestate(damaged_binaries_are_survived, specimens[2]),
		cmocka_unit_test_prestate(damaged_binaries_are_survived, specimens[3]),
	};

	if (argc > 1)
		rounds = strtoull(argv[1], NULL, 10);
	if (argc > 2)
		first_seed = strtoull(argv[2], NULL, 10);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
