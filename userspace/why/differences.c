#include "userspace/why/differences.h"

size_t differences_find(const struct instances *instances, struct difference differences[CAUSES])
{
	size_t count = 0;

	for (size_t i = 0; instances->slow_count && i < instances->slow.count; i++) {
		const struct finding *const finding = &instances->slow.causes[i];
		const int64_t extra_ns =
			finding->ns / instances->slow_count -
			instances->usual_ns[finding->cause] / instances->usual_count;
		size_t place = count;

		if (extra_ns <= 0)
			continue;
		for (count++; place && differences[place - 1].extra_ns < extra_ns; place--)
			differences[place] = differences[place - 1];
		differences[place] = (struct difference){ finding, extra_ns };
	}
	return count;
}
