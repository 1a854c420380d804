/* Reading a value of a COLUMN_STACKS, which SQL_STACK_LIST() makes: the stacks behind one row. */
#ifndef USERSPACE_REPORT_STACK_LIST_H
#define USERSPACE_REPORT_STACK_LIST_H

#include "userspace/report/table.h"

struct listed_stack {
	const struct callstack *stack;
	bool is_missing;
	int64_t count;
	int64_t ns;
	int64_t first_depth; /* where a call tree starts, which may be beyond either end */
	bool runs_inward;    /* the tree is of callees */
};

/* Returns 0, or a negative errno once it has printed one line. */
typedef int stack_visitor(const struct listed_stack *listed, void *context);

/* Visits the stacks of the table's current row, heaviest first. Returns as the visitor does. */
int stack_list_visit(const struct table *table, const struct column *column, stack_visitor *visit,
		     void *context);

#endif
