#include "userspace/stacks/perf_map.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "userspace/stacks/file_access.h"
#include "userspace/stacks/proc_files.h"
#include "userspace/stacks/range_table.h"
#include "userspace/stacks/string_pool.h"

#define DESCRIPTORS_MAX   128
#define MEMORY_MAX        (32 << 20)
#define UNSORTED_MAX      128
#define CHUNK_SIZE        (32 * 1024)
#define UPDATE_SIZE_MAX   (16 << 20)
#define RETRY_INTERVAL_NS 10000000

struct perf_map {
	struct perf_map_usage *usage;
	int fd;       /* of the directory until the file is there */
	bool is_open; /* it is the file's */
	pid_t own_pid;
	uid_t user;
	time_t started_after;
	uint64_t next_try;
	off_t read_up_to;
	struct range_table table; /* a value is an index into `names`, so later ones are larger */
	const char **names;
	size_t names_capacity;
	struct string_pool strings;
	size_t memory;
};

static int open_directory(struct perf_map *map, const struct perf_map_owner *owner)
{
	const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
	char path[sizeof("/proc//root/tmp") + 11];
	struct proc_identity identity;

	map->own_pid = owner->pid;
	map->user = file_access_user();
	if (owner->in_proc && proc_read_identity(owner->pid, &identity)) {
		map->own_pid = identity.own_pid;
		map->user = identity.user;
		(void)snprintf(path, sizeof(path), "/proc/%d/root/tmp", owner->pid); /* it fits */

		const int fd = open(path, flags);

		if (fd >= 0 || identity.namespaces > 1)
			return fd;
	}
	/* It is gone already. Most likely it was the caller's, and shared our namespaces. */
	return open("/tmp", flags);
}

struct perf_map *perf_map_new(struct perf_map_usage *usage, const struct perf_map_owner *owner)
{
	struct perf_map *const map =
		usage->descriptors < DESCRIPTORS_MAX ? calloc(1, sizeof(*map)) : NULL;

	if (!map)
		return NULL;
	map->usage = usage;
	map->started_after = owner->started_after;
	map->fd = open_directory(map, owner);
	usage->descriptors += map->fd >= 0;
	return map;
}

void perf_map_free(struct perf_map *map)
{
	if (!map)
		return;
	range_table_clear(&map->table);
	string_pool_clear(&map->strings);
	free(map->names);
	map->usage->memory -= map->memory;
	if (map->fd >= 0) {
		close(map->fd);
		map->usage->descriptors--;
	}
	free(map);
}

static bool open_file(struct perf_map *map)
{
	char name[sizeof("perf-.map") + 11];
	struct stat status;

	(void)snprintf(name, sizeof(name), "perf-%d.map", map->own_pid); /* it fits */

	const int fd = map->fd < 0 ? -EBADF : file_access_open_owned(map->fd, name, map->user);

	if (fd < 0)
		return false;
	if (fstat(fd, &status) || status.st_mtime < map->started_after) {
		close(fd);
		return false;
	}
	close(map->fd);
	map->fd = fd;
	map->is_open = true;
	return true;
}

/* A line is "START SIZE NAME", in hexadecimal. */
static int add_line(struct perf_map *map, char *line)
{
	const size_t index = map->table.count;
	const uint64_t start = strtoull(line, &line, 16);
	const uint64_t size = strtoull(line, &line, 16);

	if (!size || line[0] != ' ' || !line[1])
		return 0;
	if (index == map->names_capacity) {
		const char **const names = reallocarray(map->names, 2 * index + 64, sizeof(*names));

		if (!names)
			return -ENOMEM;
		map->names = names;
		map->names_capacity = 2 * index + 64;
	}
	map->names[index] = string_pool_add(&map->strings, line + 1);
	return range_table_add(&map->table, start, size, (uint32_t)index);
}

/* Returns whether it got anywhere. A last line without its end is still being written. */
static bool read_chunk(struct perf_map *map)
{
	char chunk[CHUNK_SIZE];
	const ssize_t length = pread(map->fd, chunk, sizeof(chunk), map->read_up_to);
	char *line = chunk;

	if (length <= 0)
		return false;
	for (char *end; (end = memchr(line, '\n', (size_t)(chunk + length - line)));
	     line = end + 1) {
		*end = '\0';
		if (add_line(map, line))
			break;
	}

	const ssize_t used = line == chunk && length == CHUNK_SIZE ? length : line - chunk;

	map->read_up_to += used;
	map->usage->memory -= map->memory;
	map->memory = range_table_memory(&map->table) + map->strings.memory +
		      map->names_capacity * sizeof(*map->names);
	map->usage->memory += map->memory;
	return used > 0;
}

void perf_map_update(struct perf_map *map)
{
	struct stat status;

	if ((!map->is_open && !open_file(map)) || fstat(map->fd, &status))
		return;
	/* Some runtimes write the whole map anew. Its names then supersede the old ones. */
	if (status.st_size < map->read_up_to)
		map->read_up_to = 0;

	const off_t stop = map->read_up_to + UPDATE_SIZE_MAX;

	while (map->read_up_to < status.st_size && map->read_up_to < stop &&
	       map->usage->memory < MEMORY_MAX)
		if (!read_chunk(map))
			break;
	if (map->table.count - map->table.sorted > UNSORTED_MAX)
		range_table_sort(&map->table);
}

static const char *latest_name(const struct perf_map *map, uint64_t address)
{
	const struct range *latest = NULL;

	for (const struct range *range = NULL;
	     (range = range_table_find(&map->table, address, range));)
		if (!latest || range->value > latest->value)
			latest = range;
	return latest ? map->names[latest->value] : NULL;
}

const char *perf_map_name(struct perf_map *map, uint64_t address, uint64_t time)
{
	const char *const name = latest_name(map, address);

	if (name || (!map->is_open && time < map->next_try))
		return name;
	map->next_try = time + RETRY_INTERVAL_NS;
	perf_map_update(map);
	return latest_name(map, address);
}
