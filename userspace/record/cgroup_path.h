/* Finding the directory of the cgroup that --cgroup names. */
#ifndef USERSPACE_RECORD_CGROUP_PATH_H
#define USERSPACE_RECORD_CGROUP_PATH_H

/*
 * Takes the directory itself, a path from the top of a hierarchy, or a whole line of
 * /proc/PID/cgroup. Returns a descriptor, or prints one line and returns a negative errno.
 */
int cgroup_path_open(const char *text);

#endif
