#include "userspace/record/python_processes.h"

#include <bpf/bpf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "correlate/hash.h"
#include "correlate/key_map.h"
#include "userspace/record/clock.h"
#include "userspace/record/python_layout.h"

/* Python takes about this long to reach a script's first line. */
#define START_UP_NS  (20 * NS_PER_MS)
#define MAX_REFUSALS 64

struct known_python {
	uint64_t process;
	struct python_process python;
};

struct python_processes {
	struct native *native;
	int map_fd;
	int files_fd;
	const struct record_sink *sink;
	struct key_map known;   /* struct known_python by process key, as in the BPF map */
	struct key_map refused; /* a set of the messages sent, by hash */
};

/* One mapped file of one process. */
struct candidate {
	struct native *native;
	uint64_t process;
	const struct native_mapping *mapping;
};

static const char *const refusals[] = {
	[PYTHON_TOO_OLD] = "is older than Python 3.10; use 3.10 to 3.14",
	[PYTHON_TOO_NEW] = "is newer than Python 3.14; use 3.10 to 3.14, or a later gtrace",
	[PYTHON_FREE_THREADED] = "is a free-threaded Python; use a build with a GIL",
	[PYTHON_OTHER_LAYOUT] = "lays out its objects in an unknown way; use a default build",
};

struct python_processes *python_processes_new(struct native *native, int map_fd, int files_fd,
					      const struct record_sink *sink)
{
	struct python_processes *const processes = malloc(sizeof(*processes));

	if (processes)
		*processes = (struct python_processes){
			.native = native, .map_fd = map_fd, .files_fd = files_fd, .sink = sink
		};
	return processes;
}

void python_processes_free(struct python_processes *processes)
{
	if (!processes)
		return;
	key_map_clear(&processes->known, free);
	key_map_clear(&processes->refused, NULL);
	free(processes);
}

/* 0 if the file does not export it. */
static uint64_t address_of(const struct candidate *file, const char *name)
{
	struct native_symbol symbol;

	return native_find_export(file->native, file->process, file->mapping->start, name, &symbol)
		       ? symbol.address
		       : 0;
}

static bool read_export(const struct candidate *file, const char *name, size_t offset, void *bytes,
			size_t size)
{
	const uint64_t address = address_of(file, name);

	return address && native_read_constant(file->native, file->process, file->mapping->start,
					       address + offset, bytes, size);
}

/* What cannot be read stays zero, which no supported build has. */
static struct python_build describe_build(const struct candidate *file)
{
	struct python_build build = { 0 };
	uint64_t version;

	/* Py_Version came with 3.11, and Py_NewRef() with 3.10. */
	if (read_export(file, "Py_Version", 0, &version, sizeof(version)))
		build.minor = version >> 24 == 3 ? version >> 16 & 0xff : UINT_MAX;
	else if (address_of(file, "Py_NewRef"))
		build.minor = 10;
	(void)read_export(file, "PyCode_Type", PYTHON_SIZE_OFFSET, &build.code_size,
			  sizeof(build.code_size));
	(void)read_export(file, "_PyRuntime", 0, build.runtime, sizeof(build.runtime));
	return build;
}

static int note(const struct python_processes *processes, struct record_diagnostic diagnostic)
{
	return record_put(processes->sink,
			  &(struct record){ RECORD_DIAGNOSTIC, .diagnostic = diagnostic });
}

static int refuse(struct python_processes *processes, const char *path, enum python_support why)
{
	char message[PATH_MAX];

	if (snprintf(message, sizeof(message), "no Python frames: %s %s", path, refusals[why]) < 0)
		return 0;

	const uint64_t hash = hash_bytes(message, strlen(message));

	if (key_map_get(&processes->refused, hash) || processes->refused.count >= MAX_REFUSALS)
		return 0;
	/* Without memory, it is said again. */
	(void)key_map_put(&processes->refused, hash, processes);
	return note(processes, (struct record_diagnostic){ .severity = SEVERITY_WARNING,
							   .code = "python-unsupported",
							   .message = message });
}

static int enter(struct python_processes *processes, uint64_t process,
		 const struct python_process *python)
{
	struct known_python *const entry =
		key_map_get(&processes->known, process)
			?: key_map_put_new(&processes->known, process, sizeof(*entry));

	if (entry) {
		*entry = (struct known_python){ process, *python };
		if (!bpf_map_update_elem(processes->map_fd, &process, &entry->python, BPF_ANY))
			return 0;
	}
	return note(
		processes,
		(struct record_diagnostic){
			.severity = SEVERITY_WARNING,
			.code = "python-too-many",
			.message =
				"processes have no Python frames, for lack of room to follow them; record fewer at once",
			.count = 1,
		});
}

static int note_if_late(const struct python_processes *processes, uint64_t mapped_at)
{
	const uint64_t now = clock_now();

	if (!mapped_at || now - mapped_at < START_UP_NS)
		return 0;
	return note(
		processes,
		(struct record_diagnostic){
			.severity = SEVERITY_INFO,
			.code = "python-late",
			.message =
				"an interpreter was recognised late, so its first stacks have no Python frames; leave the recorder some CPU",
			.start = mapped_at,
			.end = now,
			.count = 1,
		});
}

static void teach_file(const struct python_processes *processes, uint64_t part_key, uint64_t start,
		       struct python_process python)
{
	python.runtime -= start;
	/* Without room, the file's processes wait for us as its first did. */
	(void)bpf_map_update_elem(processes->files_fd, &part_key, &python, BPF_ANY);
}

static bool is_followed(const struct python_processes *processes, uint64_t process)
{
	struct python_process python;

	return bpf_map_lookup_elem(processes->map_fd, &process, &python) == 0;
}

int python_processes_mapped(struct python_processes *processes, uint64_t process, uint64_t time,
			    uint64_t part_key, const struct native_mapping *mapping)
{
	const struct candidate file = { processes->native, process, mapping };

	/* A second copy of Python in a process binds to the first one's _PyRuntime. */
	if (!mapping->path || key_map_get(&processes->known, process) ||
	    !address_of(&file, "Py_InitializeEx"))
		return 0;

	const struct python_build build = describe_build(&file);
	struct python_process python = { .runtime = address_of(&file, "_PyRuntime") };
	enum python_support support = python_layout_find(&build, &python.layout);

	if (support == PYTHON_SUPPORTED && !python.runtime)
		support = PYTHON_OTHER_LAYOUT;
	if (support != PYTHON_SUPPORTED)
		return refuse(processes, mapping->path, support);

	const bool was_followed = is_followed(processes, process);
	const int error = enter(processes, process, &python);

	if (part_key)
		teach_file(processes, part_key, mapping->start, python);
	return error || was_followed ? error : note_if_late(processes, time);
}

struct inspection {
	struct python_processes *processes;
	uint64_t process;
	int error;
};

static bool inspect(void *context, const struct native_mapping *mapping)
{
	struct inspection *const inspection = context;

	inspection->error =
		python_processes_mapped(inspection->processes, inspection->process, 0, 0, mapping);
	return !inspection->error;
}

int python_processes_found(struct python_processes *processes, uint64_t process)
{
	struct inspection inspection = { processes, process, 0 };

	native_each_mapping(processes->native, process, inspect, &inspection);
	return inspection.error;
}

int python_processes_forked(struct python_processes *processes, uint64_t parent, uint64_t child)
{
	const struct known_python *const known = key_map_get(&processes->known, parent);

	if (known)
		return enter(processes, child, &known->python);
	python_processes_left(processes, child);
	return 0;
}

void python_processes_left(struct python_processes *processes, uint64_t process)
{
	struct known_python *const known = key_map_get(&processes->known, process);

	/* An entry that is not ours is newer than this news. */
	if (!known)
		return;
	free(known);
	key_map_remove(&processes->known, process);
	/* Usually there is nothing left to delete. */
	(void)bpf_map_delete_elem(processes->map_fd, &process);
}

static bool keep_if_known(void *value, void *context)
{
	struct known_python *const known = value;
	const struct python_processes *const processes = context;

	if (native_knows(processes->native, known->process))
		return true;
	/* As at an exit. */
	(void)bpf_map_delete_elem(processes->map_fd, &known->process);
	free(known);
	return false;
}

void python_processes_forget(struct python_processes *processes)
{
	key_map_filter(&processes->known, keep_if_known, processes);
}
