/* Pieces of JSON, escaped so that they are also harmless in a terminal and in a web page. */
#ifndef USERSPACE_REPORT_JSON_H
#define USERSPACE_REPORT_JSON_H

#include "correlate/callstacks.h"
#include "userspace/report/output.h"

void json_string(struct output *output, const char *text);

/* A member that follows another. NULL is null. */
void json_text_member(struct output *output, const char *key, const char *text);
void json_number_member(struct output *output, const char *key, int64_t number);

void json_frame(struct output *output, const struct place *frame);

/* A list of frames, which is empty for NULL. */
void json_stack(struct output *output, const struct callstack *stack);

#endif
