#include "userspace/view/page.h"

#include "correlate/macros.h"
#include "userspace/commands/commands.h"
#include "userspace/view/block.h"
#include "userspace/view/draft.h"

static const unsigned char viewer[] = {
#include "viewer.html.inc"
};

static int (*const parts[])(struct draft *draft) = {
	facts_write, answer_write, tables_write, flames_write, tracks_write, dictionary_write,
};

/* All of these streams end in memory. Passes on an earlier error. */
static int close_stream(FILE *stream, int err)
{
	const bool is_lost = ferror(stream);

	return (fclose(stream) || is_lost) && !err ? draft_out_of_memory() : err;
}

static int write_data(struct draft *draft, FILE *html)
{
	int err = 0;

	draft->json = (struct output){ block_open(html, "packed-data"), .width = SIZE_MAX };
	if (!draft->json.stream)
		return draft_out_of_memory();
	output_printf(&draft->json, "{\"version\": \"" GTRACE_VERSION "\"");
	for (size_t i = 0; !err && i < ARRAY_SIZE(parts); i++)
		err = parts[i](draft);
	output_printf(&draft->json, "}");
	return close_stream(draft->json.stream, err);
}

static int write_events(const struct draft *draft, FILE *html)
{
	FILE *const stream = block_open(html, "packed-events");

	if (!stream)
		return draft_out_of_memory();
	tracks_write_items(&draft->lanes, stream);
	return close_stream(stream, 0);
}

int page_make(struct page *page, struct reader *reader, size_t items_max)
{
	struct draft draft = { .reader = reader };
	FILE *const html = open_memstream(&page->html, &page->size);

	if (!html)
		return draft_out_of_memory();
	lanes_init(&draft.lanes, items_max);
	(void)fwrite(viewer, 1, sizeof(viewer), html);

	const int err = write_data(&draft, html) ?: write_events(&draft, html);

	page->event_count = draft.lanes.event_count;
	page->item_count = draft.lanes.item_count;
	lanes_release(&draft.lanes);
	mentions_release(&draft.names);
	mentions_release(&draft.stacks);
	return close_stream(html, err);
}
