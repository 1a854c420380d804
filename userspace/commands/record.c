#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "userspace/arguments.h"
#include "userspace/commands/commands.h"
#include "userspace/message.h"
#include "userspace/record/clock.h"
#include "userspace/record/destination.h"
#include "userspace/record/drainers.h"
#include "userspace/record/recorder.h"
#include "userspace/record/sources.h"
#include "userspace/record/sudo_front.h"
#include "userspace/record/sudo_recorder.h"
#include "userspace/record/sudo_start.h"

#define DEFAULT_MIN_DURATION_NS 10000
/* A prime, so that it keeps step with no periodic work. */
#define DEFAULT_SAMPLE_HZ 199
#define SAMPLE_HZ_MAX     20000
#define MAX_SIZE_MIN      (64 << 10)
#define HELP_SHOWN        1

/* clang-format off */
static const char usage[] =
	"usage: gtrace record [FLAGS] [--] CMD..\n"
	"       gtrace record [FLAGS] -p PID,.. | --cgroup PATH | -a\n"
	"\n"
	"Records a command and all its descendants: what the kernel did to each thread,\n"
	"and what the GPU did for it. With -p, --cgroup or -a it records what is already\n"
	"running, until Ctrl-C, the end of -d, or the end of CMD if one is given.\n"
	"\n"
	"  -p, --pid PID,..        these processes and their descendants\n"
	"      --cgroup PATH       a container or Slurm job: a cgroup and those below it\n"
	"  -a, --all-cpus          every task in this PID namespace\n"
	"\n"
	"  -o, --output FILE       default " DEFAULT_TRACE ", or for one of several ranks\n"
	"                          " DEFAULT_RANK_TRACE "; expands %h (host),\n"
	"                          %r (rank), %p (pid), %q{VAR} and %%\n"
	"      --sudo              have sudo raise the recorder alone; CMD runs as it\n"
	"                          would without\n"
	"  -d, --duration TIME     stop after this long (a bare number is seconds);\n"
	"                          CMD runs on\n"
	"  -D, --delay TIME        start after this long\n"
	"      --capture-range R   record only the first NVTX range NAME (nvtx:NAME), or\n"
	"                          from cudaProfilerStart to cudaProfilerStop (cuda)\n"
	"\n"
	"      --trace SOURCES     only: sched,syscalls,stacks,samples,faults,memory,cuda\n"
	"  -F, --freq HZ           samples a second on each CPU (default 199; 0 for none)\n"
	"      --min-duration TIME calls that sleep or take this long get a row (default\n"
	"                          10us; 0 keeps all); every call is counted regardless\n"
	"      --no-cuda           leave CUDA and NVTX alone\n"
	"      --cuda-allocations  also record CUDA's allocations and releases of memory\n"
	"      --cuda-stacks       also record the stack of each launch, copy and wait\n"
	"  -g                      accepted, as in perf; stacks are on by default\n"
	"\n"
	"      --last TIME         flight recorder: keep only the last TIME, and write it\n"
	"                          at exit and, as NAME.dumpN.sqlite, on each SIGUSR2\n"
	"      --trigger STALL     also dump during a stall: blocked[:THREAD]:TIME,\n"
	"                          nvtx[:NAME]:TIME or gpu-idle:TIME; names may have *;\n"
	"                          may be repeated\n"
	"      --max-dumps N       turn the triggers off after N dumps (default 10)\n"
	"\n"
	"      --max-size SIZE     stop before the spool is this large; with --last,\n"
	"                          keep less\n"
	"      --min-free SIZE     stop before the disk has less free (default 5%, from\n"
	"                          2M to 256M)\n"
	"      --buffer-size SIZE  kernel buffers over all CPUs, for events and again for\n"
	"                          stacks (default 8M and 16M a CPU, up to 128M each)\n"
	"      --drain-threads N   threads that empty the buffers of events (default 1\n"
	"                          for every 16 CPUs)\n"
	"  -v, --verbose           show libbpf's messages\n"
	"\n"
	"A TIME has a unit, as in 250ms, 2s or 1h. A SIZE may end in K, M or G.\n"
	"\n"
	"Exits with CMD's status, or 125 if gtrace itself fails.\n"
	"\n"
	"Examples:\n"
	"  gtrace record --sudo -- python train.py\n"
	"  sudo gtrace record -p 4312 -d 10\n"
	"  sudo gtrace record -a --last 30s --trigger gpu-idle:10s\n"
	"  sudo gtrace record -D 1m -d 20s -o 'run.%h.%q{RANK}.sqlite' -- ./solver\n";
/* clang-format on */

enum {
	OPTION_MIN_DURATION = 256,
	OPTION_CGROUP,
	OPTION_TRACE,
	OPTION_NO_CUDA,
	OPTION_CUDA_ALLOCATIONS,
	OPTION_CUDA_STACKS,
	OPTION_CAPTURE_RANGE,
	OPTION_BUFFER_SIZE,
	OPTION_DRAIN_THREADS,
	OPTION_LAST,
	OPTION_TRIGGER,
	OPTION_MAX_DUMPS,
	OPTION_MAX_SIZE,
	OPTION_MIN_FREE,
	OPTION_SUDO,
	OPTION_SUDO_LINK,
};

static const struct option flags[] = {
	{ "all-cpus", no_argument, NULL, 'a' },
	{ "pid", required_argument, NULL, 'p' },
	{ "cgroup", required_argument, NULL, OPTION_CGROUP },
	{ "trace", required_argument, NULL, OPTION_TRACE },
	{ "output", required_argument, NULL, 'o' },
	{ "duration", required_argument, NULL, 'd' },
	{ "delay", required_argument, NULL, 'D' },
	{ "freq", required_argument, NULL, 'F' },
	{ "min-duration", required_argument, NULL, OPTION_MIN_DURATION },
	{ "no-cuda", no_argument, NULL, OPTION_NO_CUDA },
	{ "cuda-allocations", no_argument, NULL, OPTION_CUDA_ALLOCATIONS },
	{ "cuda-stacks", no_argument, NULL, OPTION_CUDA_STACKS },
	{ "capture-range", required_argument, NULL, OPTION_CAPTURE_RANGE },
	{ "buffer-size", required_argument, NULL, OPTION_BUFFER_SIZE },
	{ "drain-threads", required_argument, NULL, OPTION_DRAIN_THREADS },
	{ "last", required_argument, NULL, OPTION_LAST },
	{ "trigger", required_argument, NULL, OPTION_TRIGGER },
	{ "max-dumps", required_argument, NULL, OPTION_MAX_DUMPS },
	{ "max-size", required_argument, NULL, OPTION_MAX_SIZE },
	{ "min-free", required_argument, NULL, OPTION_MIN_FREE },
	{ "sudo", no_argument, NULL, OPTION_SUDO },
	{ SUDO_LINK_FLAG, required_argument, NULL, OPTION_SUDO_LINK },
	{ "verbose", no_argument, NULL, 'v' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static int refuse(const char *problem)
{
	message_error("%s", problem);
	return -EINVAL;
}

static int parse_rate(const char *text, unsigned int *hz)
{
	char *end;
	const unsigned long rate = strtoul(text, &end, 10);

	if (end == text || *end || rate > SAMPLE_HZ_MAX) {
		message_error("-F: '%s' is not a sampling rate; give a number from 0 to %d", text,
			      SAMPLE_HZ_MAX);
		return -EINVAL;
	}
	*hz = (unsigned int)rate;
	return 0;
}

static int parse_range(const char *text, struct gpu_options *gpu)
{
	static const char nvtx[] = "nvtx:";
	const bool is_nvtx = strncmp(text, nvtx, strlen(nvtx)) == 0 && text[strlen(nvtx)];

	if (!is_nvtx && strcmp(text, "cuda") != 0) {
		message_error("--capture-range: '%s' is not a range; give nvtx:NAME or cuda", text);
		return -EINVAL;
	}
	gpu->has_range = true;
	gpu->range_name = is_nvtx ? text + strlen(nvtx) : NULL;
	return 0;
}

static int parse_max_size(const char *text, uint64_t *size)
{
	if (arguments_size("--max-size", text, size))
		return -EINVAL;
	return *size < MAX_SIZE_MIN
		       ? refuse("--max-size leaves no room to record; give 64K or more")
		       : 0;
}

static int parse_flag(int flag, struct record_options *options)
{
	struct capture_options *const capture = &options->capture;

	switch (flag) {
	case 'a':
		capture->all_tasks = true;
		return 0;
	case 'p':
		return arguments_pids("-p", optarg, &options->pids, &options->pid_count);
	case OPTION_CGROUP:
		options->cgroup = optarg;
		return 0;
	case OPTION_TRACE:
		return sources_parse(optarg, &options->sources);
	case 'o':
		options->output = optarg;
		return 0;
	case 'd':
		if (arguments_duration("-d", optarg, NS_PER_S, &options->duration))
			return -EINVAL;
		return options->duration ? 0
					 : refuse("-d 0 would record nothing; give a longer time");
	case 'D':
		return arguments_duration("-D", optarg, 0, &options->delay);
	case 'F':
		return parse_rate(optarg, &capture->sample_hz);
	case OPTION_MIN_DURATION:
		return arguments_duration("--min-duration", optarg, 0, &capture->min_duration);
	case OPTION_NO_CUDA:
		options->no_cuda = true;
		return 0;
	case OPTION_CUDA_ALLOCATIONS:
		options->gpu.allocations = true;
		return 0;
	case OPTION_CUDA_STACKS:
		options->gpu.stacks = true;
		return 0;
	case OPTION_CAPTURE_RANGE:
		return parse_range(optarg, &options->gpu);
	case OPTION_BUFFER_SIZE:
		return arguments_size("--buffer-size", optarg, &capture->buffer_size);
	case OPTION_DRAIN_THREADS:
		return arguments_count("--drain-threads", optarg, DRAINERS_MAX,
				       &capture->drain_threads);
	case OPTION_LAST:
		return flight_options_parse_length(optarg, &options->spooler.flight);
	case OPTION_TRIGGER:
		return flight_options_parse_trigger(optarg, &options->spooler.flight);
	case OPTION_MAX_DUMPS:
		return flight_options_parse_max_dumps(optarg, &options->spooler.flight);
	case OPTION_MAX_SIZE:
		return parse_max_size(optarg, &options->spooler.max_size);
	case OPTION_MIN_FREE:
		return arguments_size("--min-free", optarg, &options->spooler.min_free);
	case OPTION_SUDO:
		options->sudo = true;
		return 0;
	case OPTION_SUDO_LINK:
		options->sudo_link = optarg;
		return 0;
	case 'g':
		return 0;
	case 'v':
		capture->verbose = true;
		return 0;
	case 'h':
		printf("%s", usage);
		return HELP_SHOWN;
	default:
		return -EINVAL;
	}
}

static int settle_sources(struct record_options *options)
{
	const struct gpu_options *const gpu = &options->gpu;
	const struct flight_options *const flight = &options->spooler.flight;
	const unsigned int left_out = options->sources ? SOURCES_ALL & ~options->sources : 0;

	if (options->no_cuda && (options->sources & SOURCE_CUDA))
		return refuse("--no-cuda contradicts --trace cuda; leave out one or the other");
	if ((left_out & SOURCE_CUDA) && (gpu->allocations || gpu->stacks || gpu->has_range))
		return refuse("the CUDA flags need that source; add cuda to --trace");
	if (gpu->stacks && (left_out & (SOURCE_SYSCALLS | SOURCE_STACKS)))
		return refuse("--cuda-stacks needs syscalls and stacks; add both to --trace");
	for (size_t i = 0; i < flight->trigger_count; i++) {
		const bool on_threads = flight->triggers[i].kind == TRIGGER_BLOCKED;

		if (left_out & (on_threads ? SOURCE_SCHED : SOURCE_CUDA)) {
			message_error("--trigger: '%s' could never fire; add %s to --trace",
				      flight->triggers[i].text, on_threads ? "sched" : "cuda");
			return -EINVAL;
		}
	}
	options->capture.left_out = left_out;
	if (left_out & SOURCE_CUDA)
		options->no_cuda = true;
	if (left_out & SOURCE_SAMPLES)
		options->capture.sample_hz = 0;
	return 0;
}

/* A trigger on threads or ranges has to see every switch, and is checked by one thread. */
static int settle_drain_threads(struct record_options *options)
{
	const struct flight_options *const flight = &options->spooler.flight;

	for (size_t i = 0; i < flight->trigger_count; i++) {
		if (flight->triggers[i].kind == TRIGGER_GPU_IDLE)
			continue;
		if (options->capture.drain_threads > 1)
			return refuse(
				"a blocked or nvtx trigger needs all events in one thread; leave out --drain-threads");
		options->capture.drain_threads = 1;
	}
	return 0;
}

static int parse(int argc, char **argv, struct record_options *options)
{
	struct flight_options *const flight = &options->spooler.flight;

	for (int flag; (flag = arguments_next(argc, argv, "+:ap:o:d:D:F:gvh", flags)) != -1;) {
		const int result = parse_flag(flag, options);

		if (result)
			return result;
	}
	options->command = optind < argc ? argv + optind : NULL;
	if (options->capture.all_tasks && options->pid_count)
		return refuse("-a includes every process; leave out either it or -p");
	if (options->cgroup && (options->capture.all_tasks || options->pid_count))
		return refuse(
			"--cgroup chooses the tasks by itself; leave out either it, or -a and -p");
	if (settle_sources(options) || settle_drain_threads(options))
		return -EINVAL;
	if (options->gpu.has_range && options->delay)
		return refuse(
			"-D and --capture-range both choose the start; leave out one of them");
	if (options->no_cuda &&
	    (options->gpu.allocations || options->gpu.stacks || options->gpu.has_range))
		return refuse(
			"--no-cuda rules out the other CUDA flags; leave out one or the other");
	if (!options->command && !options->capture.all_tasks && !options->pid_count &&
	    !options->cgroup)
		return refuse("nothing to record; give a command, -p PID, --cgroup PATH or -a");
	if (options->gpu.has_range && (flight->length || flight->trigger_count))
		return refuse(
			"--capture-range and a flight recorder both choose what to keep; leave out one of them");
	return flight_options_settle(flight, !options->no_cuda);
}

static int run(struct record_options *options, char *const *arguments)
{
	options->capture.can_do_without =
		!options->no_cuda && !options->capture.all_tasks && !options->cgroup;
	options->capture.only_attaches = options->pid_count;
	if (options->sudo_link)
		return sudo_recorder_run(options, options->sudo_link);
	if (options->sudo && geteuid() != 0)
		return sudo_front_run(options, arguments);
	return recorder_run(options);
}

int command_record(int argc, char **argv)
{
	struct record_options options = {
		.output = destination_default(),
		.spooler.min_free = SPOOLER_DEFAULT_MIN_FREE,
		.capture.min_duration = DEFAULT_MIN_DURATION_NS,
		.capture.sample_hz = DEFAULT_SAMPLE_HZ,
	};
	const int result = parse(argc, argv, &options);
	int status = result == HELP_SHOWN ? EXIT_SUCCESS : EXIT_RECORDER_FAILED;

	if (result == 0)
		status = run(&options, argv + 1);
	free(options.pids);
	return status;
}
