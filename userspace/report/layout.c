#include "userspace/report/layout.h"

#include <string.h>

#include "correlate/macros.h"

/* A column is dropped rather than narrow a name below these. */
#define COMFORTABLE_TEXT      20
#define COMFORTABLE_PATH      36
#define COMFORTABLE_SIGNATURE 54

#define NARROWEST_TEXT 7

static size_t comfortable_width(const struct slot *slot)
{
	if (slot->column->comfortable)
		return MIN(slot->width, slot->column->comfortable);
	if (slot->column->type == COLUMN_SIGNATURE)
		return MIN(slot->width, COMFORTABLE_SIGNATURE);
	if (slot->column->type == COLUMN_PATH)
		return MIN(slot->width, COMFORTABLE_PATH);
	return slot->column->type == COLUMN_TEXT ? MIN(slot->width, COMFORTABLE_TEXT) : slot->width;
}

static size_t total_width(const struct layout *layout, bool comfortable)
{
	size_t width = 0;

	for (size_t i = 0; i < layout->count; i++) {
		const struct slot *const slot = &layout->slots[i];

		width += (i ? LAYOUT_GAP : 0) +
			 (comfortable ? comfortable_width(slot) : slot->width);
	}
	return width;
}

static void drop(struct layout *layout, size_t index)
{
	layout->count--;
	memmove(&layout->slots[index], &layout->slots[index + 1],
		(layout->count - index) * sizeof(layout->slots[0]));
}

static bool drop_most_expendable(struct layout *layout)
{
	size_t worst = 0;

	for (size_t i = 0; i < layout->count; i++) {
		if (layout->slots[i].column->expendable >= layout->slots[worst].column->expendable)
			worst = i;
	}
	if (!layout->count || !layout->slots[worst].column->expendable)
		return false;
	drop(layout, worst);
	return true;
}

static bool narrow_widest_text(struct layout *layout)
{
	struct slot *widest = NULL;

	for (struct slot *slot = layout->slots; slot < layout->slots + layout->count; slot++) {
		if (column_is_text(slot->column) && (!widest || slot->width > widest->width))
			widest = slot;
	}
	if (!widest || widest->width <= NARROWEST_TEXT)
		return false;
	widest->width--;
	return true;
}

void layout_fit(struct layout *layout, size_t line_width)
{
	for (size_t i = layout->count; i-- > 0;) {
		if (layout->slots[i].column->sparse && !layout->slots[i].has_values)
			drop(layout, i);
	}
	while (total_width(layout, true) > line_width && drop_most_expendable(layout))
		continue;
	while (total_width(layout, false) > line_width && narrow_widest_text(layout))
		continue;
}
