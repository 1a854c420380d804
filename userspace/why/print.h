/* Printing the answers, a file per format. Failures are the inquiry's. */
#ifndef USERSPACE_WHY_PRINT_H
#define USERSPACE_WHY_PRINT_H

#include "userspace/report/output.h"
#include "userspace/why/inquiry.h"

void print_why_text(struct inquiry *inquiry, struct output *output);
void print_why_json(struct inquiry *inquiry, struct output *output);

#endif
