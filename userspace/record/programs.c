#include "userspace/record/programs.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/record/loader.h"

enum need {
	NEEDS_NOTHING,
	NEEDS_DETAILS,
	NEEDS_MEMORY_CGROUPS,
	NEEDS_COMPACTION,
	NEEDS_CHOSEN_CGROUP,
	NEEDS_NO_SYSCALL_HOOKS,
};

static const struct {
	const char *name;
	enum program_group group;
	enum need need;
	unsigned int sources; /* it is loaded if any of these is on */
} program_table[] = {
	[ITERATOR_SWEEP] = { "sweep", PROGRAMS_ITERATORS, NEEDS_NOTHING, SOURCES_ALL },
	[ITERATOR_SNAPSHOT] = { "snapshot", PROGRAMS_ITERATORS, NEEDS_DETAILS, SOURCES_ALL },
	{ "on_fork", PROGRAMS_LIFECYCLE, NEEDS_NOTHING, SOURCES_ALL },
	{ "on_cgroup_move", PROGRAMS_LIFECYCLE, NEEDS_CHOSEN_CGROUP, SOURCES_ALL },
	{ "on_exec", PROGRAMS_LIFECYCLE, NEEDS_NOTHING, SOURCES_ALL },
	{ "on_rename", PROGRAMS_LIFECYCLE, NEEDS_NOTHING, SOURCES_ALL },
	{ "on_last_syscall", PROGRAMS_LIFECYCLE, NEEDS_NOTHING, SOURCE_SYSCALLS },
	{ "on_exit", PROGRAMS_LIFECYCLE, NEEDS_NOTHING, SOURCES_ALL },
	{ "on_switch", PROGRAMS_EVENTS, NEEDS_NOTHING, SOURCE_SCHED },
	{ "on_wake", PROGRAMS_EVENTS, NEEDS_NOTHING, SOURCE_SCHED },
	{ "on_first_wake", PROGRAMS_EVENTS, NEEDS_NOTHING, SOURCE_SCHED },
	{ "on_migrate", PROGRAMS_EVENTS, NEEDS_NOTHING, SOURCE_SCHED },
	{ "on_reclaim", PROGRAMS_EVENTS, NEEDS_NOTHING, SOURCE_MEMORY },
	{ "on_reclaim_end", PROGRAMS_EVENTS, NEEDS_NOTHING, SOURCE_MEMORY },
	{ "on_node_reclaim", PROGRAMS_EVENTS, NEEDS_NOTHING, SOURCE_MEMORY },
	{ "on_node_reclaim_end", PROGRAMS_EVENTS, NEEDS_NOTHING, SOURCE_MEMORY },
	{ "on_limit_reclaim", PROGRAMS_EVENTS, NEEDS_MEMORY_CGROUPS, SOURCE_MEMORY },
	{ "on_limit_reclaim_end", PROGRAMS_EVENTS, NEEDS_MEMORY_CGROUPS, SOURCE_MEMORY },
	{ "on_compaction", PROGRAMS_EVENTS, NEEDS_COMPACTION, SOURCE_MEMORY },
	{ "on_compaction_end", PROGRAMS_EVENTS, NEEDS_COMPACTION, SOURCE_MEMORY },
	{ "on_syscall_enter", PROGRAMS_EVENTS, NEEDS_NOTHING, SOURCE_SYSCALLS },
	{ "on_syscall_exit", PROGRAMS_EVENTS, NEEDS_NOTHING, SOURCE_SYSCALLS },
	{ "on_mapping_call", PROGRAMS_EVENTS, NEEDS_NO_SYSCALL_HOOKS,
	  SOURCE_STACKS | SOURCE_SAMPLES },
	{ "on_signal", PROGRAMS_JOB_SIGNALS, NEEDS_NOTHING, SOURCES_ALL },
	{ "on_sample", PROGRAMS_PERF, NEEDS_DETAILS, SOURCE_SAMPLES },
	{ "on_major_fault", PROGRAMS_PERF, NEEDS_DETAILS, SOURCE_FAULTS },
	{ "name_address", PROGRAMS_CALLED, NEEDS_DETAILS, SOURCES_ALL },
};

#define BATCH_MAX  64
#define SEEN_BYTES (SEEN_SIZE * sizeof(__u64))

struct programs {
	struct loader loader;
	struct bpf_link *links[ARRAY_SIZE(program_table)];
	void *control;
	void *seen; /* kept mapped, as a flight recorder clears it for every segment */
};

__attribute__((format(printf, 2, 0))) static int print_libbpf(enum libbpf_print_level level,
							      const char *format, va_list arguments)
{
	return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, arguments);
}

static struct bpf_map *find_map(const struct programs *programs, const char *name)
{
	struct bpf_map *const map = bpf_object__find_map_by_name(programs->loader.object, name);

	assert(map);
	return map;
}

static struct bpf_program *find_program(const struct programs *programs, size_t index)
{
	struct bpf_program *const program =
		loader_find_program(&programs->loader, program_table[index].name);

	assert(program);
	return program;
}

static bool is_met(enum need need, const struct capture_settings *settings)
{
	switch (need) {
	case NEEDS_DETAILS:
		return settings->details;
	case NEEDS_MEMORY_CGROUPS:
		return settings->has_memory_cgroups;
	case NEEDS_COMPACTION:
		return settings->has_compaction;
	case NEEDS_CHOSEN_CGROUP:
		return settings->cgroup_fd;
	case NEEDS_NO_SYSCALL_HOOKS:
		return settings->details && !(settings->sources & SOURCE_SYSCALLS);
	default:
		return true;
	}
}

static int load(struct programs *programs, const struct capture_settings *settings,
		size_t target_count)
{
	static const char *const by_cpu[] = { "cpu_rings", "stack_rings", "cpu_histories" };
	const int cpus = libbpf_num_possible_cpus();
	int error;

	if (cpus < 0)
		return cpus;
	error = bpf_map__set_initial_value(find_map(programs, ".rodata"), settings,
					   sizeof(*settings));
	for (size_t i = 0; !error && i < ARRAY_SIZE(by_cpu); i++)
		error = bpf_map__set_max_entries(find_map(programs, by_cpu[i]), (__u32)cpus);
	if (!error)
		error = bpf_map__set_map_flags(find_map(programs, "seen"), BPF_F_MMAPABLE);
	if (!error)
		error = bpf_map__set_max_entries(find_map(programs, "targets"),
						 (__u32)MAX(target_count, 1));
	for (size_t i = 0; !error && i < ARRAY_SIZE(program_table); i++)
		error = bpf_program__set_autoload(find_program(programs, i),
						  (program_table[i].sources & settings->sources) &&
							  is_met(program_table[i].need, settings));
	if (!error)
		error = loader_load(&programs->loader);
	if (error)
		return error;
	programs->control = mmap(NULL, sizeof(struct capture_control), PROT_READ | PROT_WRITE,
				 MAP_SHARED, programs_map_fd(programs, ".bss"), 0);
	if (programs->control == MAP_FAILED)
		return -errno;
	programs->seen = mmap(NULL, SEEN_BYTES, PROT_WRITE, MAP_SHARED,
			      programs_map_fd(programs, "seen"), 0);
	return programs->seen == MAP_FAILED ? -errno : 0;
}

static const char *remedy_for(int error)
{
	switch (error) {
	case -EPERM:
		return "in a container, ask for the host's CAP_BPF and CAP_PERFMON, and check seccomp and lockdown";
	case -EMFILE:
		return "raise 'ulimit -n'";
	case -ENOMEM:
		return "free some memory";
	default:
		return "this kernel may be too old, and -v shows what it said";
	}
}

int programs_load(const struct capture_settings *settings, struct btf *kernel_btf,
		  size_t target_count, bool verbose, struct programs **programs)
{
	struct programs *const loaded = calloc(1, sizeof(*loaded));
	int error = -ENOMEM;

	(void)libbpf_set_print(verbose ? print_libbpf : NULL);
	if (loaded) {
		loaded->control = MAP_FAILED;
		loaded->seen = MAP_FAILED;
		error = loader_open(&loaded->loader, kernel_btf);
	}
	btf__free(kernel_btf);
	if (!error)
		error = load(loaded, settings, target_count);
	if (!error) {
		*programs = loaded;
		return 0;
	}
	message_error("cannot load the BPF programs: %s; %s", strerror(-error), remedy_for(error));
	programs_close(loaded);
	return error;
}

int programs_attach(struct programs *programs, enum program_group group)
{
	for (size_t i = 0; i < ARRAY_SIZE(program_table); i++) {
		const struct bpf_program *const program = find_program(programs, i);

		if (program_table[i].group != group || !bpf_program__autoload(program))
			continue;
		programs->links[i] = bpf_program__attach(program);
		if (!programs->links[i]) {
			const int error = -errno;

			message_error("cannot attach to %s: %s; %s",
				      bpf_program__section_name(program), strerror(-error),
				      remedy_for(error));
			return error;
		}
	}
	return 0;
}

void programs_detach(struct programs *programs, enum program_group group)
{
	for (size_t i = 0; i < ARRAY_SIZE(program_table); i++) {
		if (program_table[i].group != group)
			continue;
		/* It only closes a descriptor. */
		(void)bpf_link__destroy(programs->links[i]);
		programs->links[i] = NULL;
	}
}

void programs_unload(struct programs *programs)
{
	if (programs->seen != MAP_FAILED)
		(void)munmap(programs->seen, SEEN_BYTES);
	programs->seen = MAP_FAILED;
	loader_close(&programs->loader);
}

void programs_close(struct programs *programs)
{
	if (!programs)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(program_table); i++)
		(void)bpf_link__destroy(programs->links[i]);
	programs_unload(programs);
	if (programs->control != MAP_FAILED)
		(void)munmap(programs->control, sizeof(struct capture_control));
	free(programs);
}

volatile struct capture_control *programs_control(const struct programs *programs)
{
	return programs->control;
}

int programs_fd(const struct programs *programs, const char *name)
{
	return bpf_program__fd(loader_find_program(&programs->loader, name));
}

int programs_map_fd(const struct programs *programs, const char *name)
{
	return bpf_map__fd(find_map(programs, name));
}

size_t programs_map_entries(const struct programs *programs, const char *name)
{
	return bpf_map__max_entries(find_map(programs, name));
}

int programs_forget_bystanders(const struct programs *programs)
{
	const struct bpf_map *const map = find_map(programs, "bystanders");
	const int cpus = libbpf_num_possible_cpus();
	__u32 count = bpf_map__max_entries(map);

	if (cpus < 0)
		return cpus;

	__u32 *const keys = calloc(count, sizeof(*keys));
	__u64 *const zeros = calloc((size_t)count * (size_t)cpus, sizeof(*zeros));
	int error = -ENOMEM;

	if (keys && zeros) {
		for (__u32 key = 0; key < count; key++)
			keys[key] = key;
		error = bpf_map_update_batch(bpf_map__fd(map), keys, zeros, &count, NULL);
	}
	free(zeros);
	free(keys);
	return error;
}

void programs_forget_seen(const struct programs *programs)
{
	memset(programs->seen, 0, SEEN_BYTES);
}

int programs_iterate(const struct programs *programs, enum iterator iterator, size_t batch,
		     int (*drain)(void *context), void *context)
{
	const int fd = bpf_iter_create(bpf_link__fd(programs->links[iterator]));
	int error = fd < 0 ? fd : 0;

	while (!error) {
		char ticks[BATCH_MAX];
		const ssize_t got = read(fd, ticks, MIN(batch, sizeof(ticks)));

		if (got == 0)
			break;
		if (got > 0)
			error = drain(context);
		else if (errno != EAGAIN && errno != EINTR)
			error = -errno;
	}
	if (fd >= 0)
		(void)close(fd);
	return error;
}

__u64 programs_skipped_runs(const struct programs *programs)
{
	__u64 skipped = 0;

	for (size_t i = 0; i < ARRAY_SIZE(program_table); i++) {
		struct bpf_prog_info info = { 0 };
		__u32 size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(bpf_program__fd(find_program(programs, i)), &info,
					    &size))
			skipped += info.recursion_misses;
	}
	return skipped;
}
