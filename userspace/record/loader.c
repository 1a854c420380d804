#include "userspace/record/loader.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/record/btf_excerpt.h"
#include "userspace/record/casts.h"
#include "userspace/record/chore.h"

static const _Alignas(8) unsigned char object_bytes[] = {
#include "gtrace.bpf.o.inc"
};

struct share_load {
	struct bpf_object *object;
	struct chore chore;
	int error;
};

struct descriptor_path {
	char text[32];
};

/* libbpf takes BTF other than the kernel's own only by a path. */
static struct descriptor_path path_of(int fd)
{
	struct descriptor_path path;

	(void)snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

static int open_object(const struct loader *loader, struct bpf_object **object)
{
	const struct descriptor_path path = path_of(loader->excerpt_fd);
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "gtrace",
		    .btf_custom_path = loader->excerpt_fd ? path.text : NULL);

	*object = bpf_object__open_mem(object_bytes, sizeof(object_bytes), &options);
	if (!*object)
		return -errno;
	return loader->cast_id ? casts_link(*object, loader->cast_id) : 0;
}

static bool write_excerpt(const struct loader *loader, const struct btf *kernel_btf)
{
	struct btf *const excerpt = btf_excerpt_new(kernel_btf, bpf_object__btf(loader->object));
	__u32 size = 0;
	const void *const bytes = excerpt ? btf__raw_data(excerpt, &size) : NULL;
	struct rlimit limit;
	/* Passing the limit would raise SIGXFSZ. */
	const bool fits = getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
	const bool written = bytes && fits && write(loader->excerpt_fd, bytes, size) == size;

	btf__free(excerpt);
	return written && !faccessat(AT_FDCWD, path_of(loader->excerpt_fd).text, R_OK, AT_EACCESS);
}

static void close_excerpt(struct loader *loader)
{
	if (loader->excerpt_fd)
		(void)close(loader->excerpt_fd);
	loader->excerpt_fd = 0;
}

int loader_open(struct loader *loader, const struct btf *kernel_btf)
{
	const int fd = memfd_create("gtrace-btf", MFD_CLOEXEC);

	loader->excerpt_fd = MAX(fd, 0);
	loader->cast_id = casts_find(kernel_btf);

	const int error = open_object(loader, &loader->object);

	if (error || !loader->excerpt_fd || write_excerpt(loader, kernel_btf))
		return error;
	/* As without /proc, or under 'ulimit -f'. libbpf then uses all of the kernel's types. */
	close_excerpt(loader);
	bpf_object__close(loader->object);
	return open_object(loader, &loader->object);
}

static size_t shares_wanted(void)
{
	cpu_set_t cpus;

	/* It fails if there are more CPUs than the set holds. */
	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return LOADER_SHARES_MAX;
	return MIN((size_t)CPU_COUNT(&cpus), LOADER_SHARES_MAX);
}

static int open_share(const struct loader *loader, struct bpf_object **share)
{
	struct bpf_program *program = NULL;
	int error = open_object(loader, share);

	while (!error && (program = bpf_object__next_program(*share, program)))
		error = bpf_program__set_autoload(program, false);
	return error;
}

static struct bpf_program *largest_left(const struct bpf_object *object)
{
	struct bpf_program *largest = NULL;
	struct bpf_program *program = NULL;

	while ((program = bpf_object__next_program(object, program))) {
		if (bpf_program__autoload(program) &&
		    (!largest || bpf_program__insn_cnt(program) > bpf_program__insn_cnt(largest)))
			largest = program;
	}
	return largest;
}

/* The largest first, each to the share that has least so far. */
static int deal_programs(const struct loader *loader)
{
	size_t sizes[LOADER_SHARES_MAX] = { 0 };
	struct bpf_program *program;
	int error = 0;

	while (!error && (program = largest_left(loader->object))) {
		size_t least = 0;

		for (size_t i = 1; i < loader->share_count; i++)
			least = sizes[i] < sizes[least] ? i : least;
		sizes[least] += bpf_program__insn_cnt(program);

		struct bpf_program *const copy = bpf_object__find_program_by_name(
			loader->shares[least], bpf_program__name(program));

		error = bpf_program__set_autoload(copy, true);
		if (!error)
			error = bpf_program__set_autoload(program, false);
	}
	return error;
}

static int reuse_maps(const struct bpf_object *object, const struct bpf_object *share)
{
	const struct bpf_map *map = NULL;
	struct bpf_map *copy = NULL;
	int error = 0;

	while (!error && (map = bpf_object__next_map(object, map))) {
		copy = bpf_object__next_map(share, copy);
		error = bpf_map__reuse_fd(copy, bpf_map__fd(map));
	}
	return error;
}

static void load_share(void *context)
{
	struct share_load *const load = context;

	load->error = bpf_object__load(load->object);
}

/* This thread takes the first share, and any for which there is no thread to be had. */
static int load_shares(const struct loader *loader)
{
	struct share_load loads[LOADER_SHARES_MAX] = { 0 };
	int error = 0;

	for (size_t i = loader->share_count; i--;) {
		loads[i].object = loader->shares[i];
		if (!i || chore_start(&loads[i].chore, "gtrace-load", load_share, &loads[i]))
			load_share(&loads[i]);
	}
	for (size_t i = 0; i < loader->share_count; i++) {
		(void)chore_await(&loads[i].chore);
		error = error ? error : loads[i].error;
	}
	return error;
}

static int load_in_shares(struct loader *loader, size_t count)
{
	int error = 0;

	while (!error && loader->share_count < count)
		error = open_share(loader, &loader->shares[loader->share_count++]);
	if (!error)
		error = deal_programs(loader);
	if (!error)
		error = bpf_object__load(loader->object);
	for (size_t i = 0; !error && i < count; i++)
		error = reuse_maps(loader->object, loader->shares[i]);
	return error ? error : load_shares(loader);
}

/* libbpf takes a probe that got no descriptor for a missing feature, and then fails obscurely. */
static bool lacks_descriptors(const struct loader *loader)
{
	const int first_free = dup(STDERR_FILENO);
	size_t needed = (size_t)first_free;

	if (first_free < 0)
		return errno == EMFILE;
	(void)close(first_free);
	for (const struct bpf_map *map = NULL; (map = bpf_object__next_map(loader->object, map));)
		needed += 1 + loader->share_count;
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(loader->object, program));)
		needed++;
	return needed > (size_t)sysconf(_SC_OPEN_MAX);
}

int loader_load(struct loader *loader)
{
	const size_t count = shares_wanted();
	int error = count > 1 ? load_in_shares(loader, count) : bpf_object__load(loader->object);

	if (error && lacks_descriptors(loader))
		error = -EMFILE;
	close_excerpt(loader);
	return error;
}

struct bpf_program *loader_find_program(const struct loader *loader, const char *name)
{
	for (size_t i = 0; i < loader->share_count; i++) {
		struct bpf_program *const program =
			bpf_object__find_program_by_name(loader->shares[i], name);

		if (program && bpf_program__autoload(program))
			return program;
	}
	return bpf_object__find_program_by_name(loader->object, name);
}

void loader_close(struct loader *loader)
{
	close_excerpt(loader);
	for (size_t i = 0; i < loader->share_count; i++)
		bpf_object__close(loader->shares[i]);
	bpf_object__close(loader->object);
	*loader = (struct loader){ 0 };
}
