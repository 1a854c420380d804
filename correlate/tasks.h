/* Who each thread and process is: ids, names, exit status. Records may come in any order. */
#ifndef CORRELATE_TASKS_H
#define CORRELATE_TASKS_H

#include "correlate/ids.h"

/* Takes RECORD_THREAD, RECORD_RENAME, RECORD_EXEC, RECORD_EXIT, RECORD_LABEL, RECORD_RANK and
 * RECORD_CUDA_DRIVER. */
void tasks_put(struct store *store, struct ids *ids, const struct record *record);

#endif
