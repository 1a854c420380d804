#include "userspace/record/losses.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>

struct loss_kind {
	const char *code;
	const char *message;
	bool made_good;
};

static const struct loss_kind counted_kinds[LOSS_COUNTERS] = {
	[LOSS_SCHEDULER] = { "sched-lost",
			     .message =
				     "scheduler events were lost, and the time around them is 'unknown'; raise --buffer-size" },
	[LOSS_SYSCALL_ROWS] = { "syscall-rows-lost",
				.message =
					"syscalls lost their rows but are still in the totals; raise --buffer-size or --min-duration" },
	[LOSS_SYSCALL_COUNTS] = { "syscall-counts-lost",
				  .message =
					  "syscalls are missing even from the totals; raise --buffer-size" },
	[LOSS_LIFECYCLE] = { "lifecycle-lost",
			     .message =
				     "exec, rename or exit events were lost; raise --buffer-size" },
	[LOSS_ADOPTION] = { "threads-lost",
			    .message =
				    "the kernel refused the storage to follow threads, which are traced late or not at all; free some memory, or stop other tracers" },
	[LOSS_INFERRED] = { "state-inferred",
			    .message =
				    "the kernel ran no hook for some state changes; their times come from its accounting, and they have no waker",
			    .made_good = true },
	[LOSS_FAULTS] = { "faults-lost",
			  .message = "major page faults were lost; raise --buffer-size" },
	[LOSS_MEMORY_STALLS] = { "memory-stalls-lost",
				 .message = "memory stalls were lost; raise --buffer-size" },
	[LOSS_STACKS] = { "stacks-thinned",
			  .message =
				  "stacks came faster than they could be named, and some samples and calls have none; raise --buffer-size, or take fewer with --min-duration, -F or no --cuda-stacks" },
	[LOSS_NOTICES] = { "mappings-lost",
			   .message =
				   "changes to address spaces were lost, so some frames may lack names; leave the recorder some CPU" },
};

static const struct loss_kind skipped_kind = {
	"hook-runs-lost",
	.message =
		"the kernel skipped a hook that was already running; such a syscall is counted with no duration",
};

static int read_counter(int map_fd, __u32 counter, uint64_t *total)
{
	const int cpus = libbpf_num_possible_cpus();
	uint64_t *const by_cpu = cpus > 0 ? calloc((size_t)cpus, sizeof(*by_cpu)) : NULL;
	const int error = by_cpu ? bpf_map_lookup_elem(map_fd, &counter, by_cpu) : -ENOMEM;

	*total = 0;
	for (int cpu = 0; !error && cpu < cpus; cpu++)
		*total += by_cpu[cpu];
	free(by_cpu);
	return error;
}

static int report_growth(const struct record_sink *sink, struct record_diagnostic diagnostic,
			 const struct loss_kind *kind, uint64_t *known, uint64_t total)
{
	if (total <= *known)
		return 0;
	diagnostic.severity = kind->made_good ? SEVERITY_INFO : SEVERITY_WARNING;
	diagnostic.code = kind->code;
	diagnostic.message = kind->message;
	diagnostic.count = total - *known;
	*known = total;
	return record_put(sink, &(struct record){ RECORD_DIAGNOSTIC, .diagnostic = diagnostic });
}

int losses_report(struct losses *losses, const struct programs *programs,
		  const struct record_sink *sink, uint64_t now)
{
	const struct record_diagnostic since_last = { .start = losses->checked_at, .end = now };
	const int map_fd = programs_map_fd(programs, "losses");
	int error = report_growth(sink, since_last, &skipped_kind, &losses->skipped_runs,
				  programs_skipped_runs(programs));

	for (__u32 counter = 0; !error && counter < LOSS_COUNTERS; counter++) {
		uint64_t total;

		error = read_counter(map_fd, counter, &total);
		if (!error)
			error = report_growth(sink, since_last, &counted_kinds[counter],
					      &losses->counted[counter], total);
	}
	losses->checked_at = now;
	return error;
}
