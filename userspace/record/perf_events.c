#include "userspace/record/perf_events.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "userspace/record/clock.h"

static void close_from(struct perf_events *events, size_t first)
{
	while (events->count > first)
		(void)close(events->fds[--events->count]);
}

static int add_on_cpu(struct perf_events *events, struct perf_event_attr *attributes, int cpu,
		      int program_fd)
{
	const int fd =
		(int)syscall(SYS_perf_event_open, attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	/* That CPU is offline. */
	if (fd < 0)
		return errno == ENODEV ? 0 : -errno;
	events->fds[events->count++] = fd;
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
		return -errno;
	return 0;
}

static int add(struct perf_events *events, __u64 counter, __u64 period, int program_fd)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = counter,
		.sample_period = period,
		.sample_type = PERF_SAMPLE_ADDR,
		.disabled = 1,
	};
	const int cpus = libbpf_num_possible_cpus();
	const size_t first = events->count;
	int error = 0;

	if (cpus < 0)
		return cpus;

	int *const fds = reallocarray(events->fds, first + (size_t)cpus, sizeof(*fds));

	if (!fds)
		return -ENOMEM;
	events->fds = fds;
	for (int cpu = 0; !error && cpu < cpus; cpu++)
		error = add_on_cpu(events, &attributes, cpu, program_fd);
	if (error)
		close_from(events, first);
	return error;
}

/* A software timer, so it also works in guests that have no hardware counters. */
int perf_events_add_timers(struct perf_events *events, int program_fd, unsigned int hz)
{
	return add(events, PERF_COUNT_SW_CPU_CLOCK, NS_PER_S / hz, program_fd);
}

int perf_events_add_major_faults(struct perf_events *events, int program_fd)
{
	return add(events, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1, program_fd);
}

void perf_events_close(struct perf_events *events)
{
	close_from(events, 0);
	free(events->fds);
	events->fds = NULL;
}
