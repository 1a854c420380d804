/* The trace-event JSON that PyTorch's profiler writes. */
#ifndef CORRELATE_IMPORT_PYTORCH_H
#define CORRELATE_IMPORT_PYTORCH_H

#include "correlate/import_context.h"

/* Opens `import->db`, with the views of import_views.sql. */
void import_pytorch_present(struct import *import);

#endif
