/* The last step of a conversion: the rows of `gpu_stalls`, and the answers that are kept. */
#ifndef CORRELATE_WHY_STALL_ROWS_H
#define CORRELATE_WHY_STALL_ROWS_H

#include "correlate/ids.h"

void stall_rows_write(struct store *store, struct ids *ids);

#endif
