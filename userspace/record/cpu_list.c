#include "userspace/record/cpu_list.h"

#include <bpf/libbpf.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "correlate/macros.h"

#define WORD_BITS 64U
#define CPUS_MAX  (WORD_BITS * CPU_MASK_WORDS)

static __u32 add_range(__u64 *mask, unsigned long first, unsigned long last)
{
	last = MIN(last, CPUS_MAX - 1);
	for (unsigned long cpu = first; cpu <= last; cpu++)
		mask[cpu / WORD_BITS] |= 1ULL << cpu % WORD_BITS;
	return (__u32)(last / WORD_BITS + 1);
}

static __u32 parse(char *list, __u64 *mask)
{
	for (char *next = list;; next++) {
		const unsigned long first = strtoul(next, &next, 10);
		const unsigned long last = *next == '-' ? strtoul(next + 1, &next, 10) : first;
		const __u32 words = add_range(mask, first, last);

		if (*next != ',')
			return words;
	}
}

__u32 cpu_list_online(__u64 mask[CPU_MASK_WORDS])
{
	FILE *const file = fopen("/sys/devices/system/cpu/online", "re");
	char list[CPU_LIST_SIZE];
	const bool known = file && fgets(list, sizeof(list), file);

	if (file)
		(void)fclose(file);
	return known ? parse(list, mask)
		     : add_range(mask, 0, (unsigned long)libbpf_num_possible_cpus() - 1);
}

static bool has(const __u64 *mask, __u32 words, unsigned int cpu)
{
	return cpu / WORD_BITS < words && mask[cpu / WORD_BITS] >> cpu % WORD_BITS & 1;
}

unsigned int cpu_list_format(const __u64 *mask, __u32 words, char list[CPU_LIST_SIZE])
{
	unsigned int count = 0;
	char *end = list;

	*end = '\0';
	for (unsigned int cpu = 0; cpu < words * WORD_BITS; cpu++) {
		if (!has(mask, words, cpu))
			continue;

		const bool continues = cpu && has(mask, words, cpu - 1);

		if (!continues)
			end += sprintf(end, "%s%u", count ? "," : "", cpu);
		else if (!has(mask, words, cpu + 1))
			end += sprintf(end, "-%u", cpu);
		count++;
	}
	return count;
}
