/* From what the BPF programs read of a file to the name that a user knows it by. */
#ifndef USERSPACE_RECORD_FILE_NAMES_H
#define USERSPACE_RECORD_FILE_NAMES_H

#include "bpf/events.h"

#define FILE_NAME_SIZE (PATH_SIZE + 32)

/* A path too deep to be read whole starts with "...". */
void file_name_of_path(const struct reversed_path *path, char name[FILE_NAME_SIZE]);

void file_name_of_event(const struct file_event *event, char name[FILE_NAME_SIZE]);

#endif
