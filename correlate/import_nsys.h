/* The SQLite export of Nsight Systems. */
#ifndef CORRELATE_IMPORT_NSYS_H
#define CORRELATE_IMPORT_NSYS_H

#include "correlate/import_context.h"

/* `head` is a file's first bytes, and a NUL. */
bool import_nsys_recognises(const char *head);

/* Opens `import->db`, with the views of import_views.sql. */
void import_nsys_present(struct import *import);

#endif
