/* Gives stacks and frames their keys, and defines each to a sink that may lack it. */
#ifndef USERSPACE_RECORD_STACK_TABLE_H
#define USERSPACE_RECORD_STACK_TABLE_H

#include <stddef.h>

#include <stdbool.h>

#include "userspace/stacks/frame.h"

#define STACK_TABLE_SIZE (1 << 16)

/* Start from all zeros. A key that another displaces is simply defined again. */
struct stack_table {
	bool has_sent;
	uint64_t frames_sent[STACK_TABLE_SIZE];
	uint64_t stacks_sent[STACK_TABLE_SIZE];
	struct key_list keys;
};

/* `count` is at most RECORD_KEYS_MAX. With no frames the key is 0. Returns what the sink does. */
int stack_table_define(struct stack_table *table, const struct record_sink *sink,
		       const struct frame *frames, size_t count, uint64_t *key);

/* Everything will be defined again when it next occurs. */
void stack_table_forget(struct stack_table *table);

#endif
