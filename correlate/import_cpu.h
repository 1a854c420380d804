/* The OS runtime calls, scheduler records, samples and stacks of an import. */
#ifndef CORRELATE_IMPORT_CPU_H
#define CORRELATE_IMPORT_CPU_H

#include "correlate/import_tasks.h"

struct import_cpu_totals {
	uint64_t stacks;
	uint64_t running_ns;
};

struct import_cpu_totals import_cpu_send(struct import *import, const struct import_tasks *tasks);

#endif
