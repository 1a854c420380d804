#include "userspace/stacks/proc_files.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "userspace/stacks/file_access.h"

#define KERNEL_MINOR_BITS 20

static FILE *open_file(pid_t pid, const char *name)
{
	char path[64];

	if (snprintf(path, sizeof(path), "/proc/%d/%s", pid, name) >= (int)sizeof(path))
		return NULL;
	return fopen(path, "re");
}

static bool read_status(FILE *status, struct proc_identity *identity)
{
	char *line = NULL;
	size_t size = 0;
	bool has_user = false;

	*identity = (struct proc_identity){ 0 };
	if (!status)
		return false;
	while (!identity->namespaces && getline(&line, &size, status) > 0) {
		const char *const last = strrchr(line, '\t');

		/* The last of the user ids is the one that files are created with. */
		if (last && strncmp(line, "Uid:", strlen("Uid:")) == 0) {
			identity->user = (uid_t)strtoul(last, NULL, 10);
			has_user = true;
		} else if (last && strncmp(line, "NSpid:", strlen("NSpid:")) == 0) {
			identity->own_pid = (pid_t)strtol(last, NULL, 10);
			for (const char *at = line; *at; at++)
				identity->namespaces += *at == '\t';
		}
	}
	free(line);
	(void)fclose(status); /* it was only read */
	return has_user && identity->namespaces;
}

bool proc_is_ours(void)
{
	struct proc_identity identity;

	return read_status(fopen("/proc/self/status", "re"), &identity) && identity.namespaces == 1;
}

bool proc_read_identity(pid_t pid, struct proc_identity *identity)
{
	return read_status(open_file(pid, "status"), identity);
}

/* Reads a number and steps over the character after it. */
static uint64_t take_number(char **text, int base)
{
	const uint64_t number = strtoull(*text, text, base);

	*text += **text != '\0';
	return number;
}

/* A line is "START-END r-xp OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_mapping(char *line, struct native_mapping *mapping)
{
	static const char deleted[] = " (deleted)";

	*mapping = (struct native_mapping){ .start = take_number(&line, 16) };
	mapping->end = take_number(&line, 16);
	if (strlen(line) < strlen("r-xp ") || line[2] != 'x')
		return false;
	line += strlen("r-xp ");
	mapping->offset = take_number(&line, 16);
	mapping->device = take_number(&line, 16) << KERNEL_MINOR_BITS;
	mapping->device |= take_number(&line, 16);
	mapping->inode = take_number(&line, 10);
	line += strspn(line, " ");

	size_t length = strcspn(line, "\n");

	if (length > strlen(deleted) &&
	    strncmp(line + length - strlen(deleted), deleted, strlen(deleted)) == 0)
		length -= strlen(deleted);
	line[length] = '\0';
	if (line[0] == '/' || strcmp(line, "[vdso]") == 0)
		mapping->path = line;
	return true;
}

void proc_each_mapping(pid_t pid, void (*visit)(void *context, struct native_mapping *mapping),
		       void *context)
{
	FILE *const maps = open_file(pid, "maps");
	struct native_mapping mapping;
	char *line = NULL;
	size_t size = 0;

	if (!maps)
		return;
	while (getline(&line, &size, maps) > 0)
		if (parse_mapping(line, &mapping))
			visit(context, &mapping);
	free(line);
	(void)fclose(maps); /* it was only read */
}

/* A path may lead to a newer file, so there the inode number must agree. */
static bool identify_by_path(const char *path, uint64_t inode, struct file_identity *identity)
{
	return !file_access_identify(path, FILE_AS_CALLER_OR_ROOT, identity) &&
	       identity->inode == inode;
}

static bool identify(pid_t pid, const struct native_mapping *mapping,
		     struct file_identity *identity)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
		     mapping->start, mapping->end) < (int)sizeof(path) &&
	    !file_access_identify(path, FILE_AS_CALLER_OR_ROOT, identity))
		return true;
	if (snprintf(path, sizeof(path), "/proc/%d/root%s", pid, mapping->path) <
		    (int)sizeof(path) &&
	    identify_by_path(path, mapping->inode, identity))
		return true;
	return identify_by_path(mapping->path, mapping->inode, identity);
}

void proc_identify_mapping(pid_t pid, struct native_mapping *mapping)
{
	struct file_identity identity;

	if (!mapping->path || mapping->path[0] != '/' || !identify(pid, mapping, &identity))
		return;
	mapping->size = identity.size;
	mapping->modified = identity.modified;
}
