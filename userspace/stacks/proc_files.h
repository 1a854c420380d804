/* What /proc tells of a live process. */
#ifndef USERSPACE_STACKS_PROC_FILES_H
#define USERSPACE_STACKS_PROC_FILES_H

#include "userspace/stacks/native.h"

/* Whether /proc numbers processes as our PID namespace does. If not, ask it nothing. */
bool proc_is_ours(void);

struct proc_identity {
	uid_t user;
	pid_t own_pid; /* in its innermost namespace */
	unsigned int namespaces;
};

bool proc_read_identity(pid_t pid, struct proc_identity *identity);

/* Visits the executable mappings. They lack their file's size and time. */
void proc_each_mapping(pid_t pid, void (*visit)(void *context, struct native_mapping *mapping),
		       void *context);

/* Fills those in, if the mapped file can be reached. */
void proc_identify_mapping(pid_t pid, struct native_mapping *mapping);

#endif
