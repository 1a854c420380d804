#include "userspace/doctor/cuda_probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "userspace/doctor/trial.h"
#include "userspace/message.h"
#include "userspace/record/gpu_collector.h"
#include "userspace/record/gpu_environment.h"

#define OPEN_FLAGS (RTLD_NOW | RTLD_LOCAL)

struct job {
	enum cuda_probe_kind kind;
	const struct caller *caller;
	struct gpu_collector *collector; /* NULL for the driver alone */
	int collector_error;
};

/* Text that is cut short still serves. */
#define keep(buffer, text) (void)snprintf(buffer, sizeof(buffer), "%s", text)

static int blame_loader(void)
{
	const char *const reason = dlerror();

	message_error("%s", reason ? reason : "a function is missing");
	return -ENOENT;
}

static int load_injection(struct cuda_facts *facts)
{
	const char *const path = getenv(GPU_CUDA_VARIABLE);

	/* The collector has said why. */
	if (!path)
		return -ENOENT;
	keep(facts->injection, path);

	void *const library = dlopen(path, OPEN_FLAGS);

	return library && dlsym(library, "InitializeInjection") ? 0 : blame_loader();
}

static int start_driver(struct cuda_facts *facts)
{
	void *const driver = dlopen("libcuda.so.1", OPEN_FLAGS);

	if (!driver)
		return blame_loader();
	facts->driver_loaded = true;

	int (*const get_version)(int *) = (int (*)(int *))dlsym(driver, "cuDriverGetVersion");
	int (*const count_devices)(int *) = (int (*)(int *))dlsym(driver, "cuDeviceGetCount");
	int (*const init)(unsigned int) = (int (*)(unsigned int))dlsym(driver, "cuInit");

	if (!get_version || !count_devices || !init)
		return blame_loader();
	facts->init_result = init(0);
	if (!facts->init_result)
		facts->init_result = get_version(&facts->driver_version);
	if (!facts->init_result)
		facts->init_result = count_devices(&facts->devices);
	return 0;
}

static int note_if_cupti(struct dl_phdr_info *object, size_t size, void *context)
{
	struct cuda_facts *const facts = context;

	(void)size;
	if (!strstr(basename(object->dlpi_name), "cupti"))
		return 0;
	keep(facts->cupti, object->dlpi_name);
	return 1;
}

static void identify_cupti(struct cuda_facts *facts)
{
	void *const cupti = dl_iterate_phdr(note_if_cupti, facts)
				    ? dlopen(facts->cupti, OPEN_FLAGS | RTLD_NOLOAD)
				    : NULL;
	int (*const get_version)(uint32_t *) =
		cupti ? (int (*)(uint32_t *))dlsym(cupti, "cuptiGetVersion") : NULL;

	if (get_version && get_version(&facts->cupti_version))
		facts->cupti_version = 0;
}

/* Another tool's library is not ours to run, and would hide whether ours works. */
static int become_job(const struct job *job)
{
	int error = unsetenv(GPU_CUDA_VARIABLE) || unsetenv(GPU_NVTX_VARIABLE) ? -errno : 0;

	if (!error && job->collector)
		error = gpu_collector_export(job->collector);
	if (!error)
		error = caller_become(job->caller);
	if (error)
		message_error("cannot set up a job: %s", strerror(-error));
	return error;
}

static int attempt(void *context, void *result)
{
	const struct job *const job = context;
	int error = become_job(job);

	if (!error)
		error = job->kind == CUDA_PROBE_INJECTION ? load_injection(result)
							  : start_driver(result);
	if (!error && job->kind == CUDA_PROBE_CUPTI)
		identify_cupti(result);
	return error;
}

static void poll_collector(void *context)
{
	struct job *const job = context;

	if (job->collector && !job->collector_error)
		job->collector_error = gpu_collector_poll(job->collector);
}

/* Variables that name another tool have a check of their own. */
static bool is_obstacle(const struct record_diagnostic *diagnostic)
{
	return diagnostic->severity != SEVERITY_INFO && strcmp(diagnostic->code, "injection-taken");
}

static int on_record(void *context, const struct record *record)
{
	struct cuda_probe *const probe = context;

	if (record->kind == RECORD_GPU_CLIENT)
		probe->joined = true;
	if (record->kind == RECORD_DIAGNOSTIC && !*probe->diagnostic &&
	    is_obstacle(&record->diagnostic))
		keep(probe->diagnostic, record->diagnostic.message);
	return 0;
}

static int run_job(struct job *job, struct cuda_probe *probe)
{
	struct trial trial = {
		.attempt = attempt,
		.meanwhile = poll_collector,
		.context = job,
		.result = &probe->facts,
		.result_size = sizeof(probe->facts),
	};
	const int error = trial_run(&trial);

	keep(probe->complaint, trial.complaint);
	return error;
}

int cuda_probe_run(enum cuda_probe_kind kind, const struct caller *caller, struct cuda_probe *probe)
{
	const struct record_sink sink = { on_record, probe };
	struct job job = { kind, caller, NULL, 0 };
	int error = 0;

	memset(probe, 0, sizeof(*probe));
	if (kind == CUDA_PROBE_DRIVER)
		return run_job(&job, probe);

	job.collector_error =
		gpu_collector_open(&sink, &(struct gpu_options){ 0 }, caller->uid, &job.collector);
	if (!job.collector_error)
		job.collector_error = gpu_collector_begin(job.collector);
	if (!job.collector_error)
		error = run_job(&job, probe);
	if (!job.collector_error)
		job.collector_error = gpu_collector_finish(job.collector);
	gpu_collector_close(job.collector);
	if (!job.collector_error)
		return error;
	keep(probe->complaint, strerror(-job.collector_error));
	return job.collector_error;
}
