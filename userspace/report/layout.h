/* Choosing which of a text table's columns are shown, and how wide. */
#ifndef USERSPACE_REPORT_LAYOUT_H
#define USERSPACE_REPORT_LAYOUT_H

#include "userspace/report/table.h"

#define LAYOUT_GAP 2

struct layout {
	struct slot {
		const struct column *column;
		size_t width;
		bool has_values; /* other than 0 and NULL */
	} slots[TABLE_COLUMNS_MAX];
	size_t count;
};

/*
 * Takes the widths that the cells would like. Drops the most expendable columns until names have
 * room to be recognised, and then narrows the names. Figures are never cut.
 */
void layout_fit(struct layout *layout, size_t line_width);

#endif
