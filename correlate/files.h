/* The names of files, and the major page faults in them. Records may come in any order. */
#ifndef CORRELATE_FILES_H
#define CORRELATE_FILES_H

#include "correlate/ids.h"

void files_put_name(struct store *store, struct ids *ids, const struct record_file *file);
void files_put_fault(struct store *store, struct ids *ids, const struct record_major_fault *fault);

#endif
