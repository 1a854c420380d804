#include "correlate/why/evidence.h"

#include <stdlib.h>

#include "correlate/why/ranges.h"

static const unsigned char why_sql[] = {
#include "why.sql.inc"
	0
};

static const unsigned char gather_sql[] = {
#include "why_gather.sql.inc"
	0
};

void evidence_open(struct evidence *evidence, struct store *store)
{
	*evidence = (struct evidence){ .store = store };
	store_script(store, (const char *)why_sql);
	history_open(&evidence->history, store);
	traits_open(&evidence->traits, store);
}

void evidence_gather(struct evidence *evidence)
{
	if (evidence->is_gathered)
		return;
	evidence->is_gathered = true;
	store_script(evidence->store, (const char *)gather_sql);
	ranges_flatten(evidence->store);
	history_find_series(&evidence->history);
}

void evidence_close(struct evidence *evidence)
{
	free(evidence->rank_threads);
	traits_close(&evidence->traits);
	history_close(&evidence->history);
}

char *evidence_name(struct evidence *evidence, int64_t name)
{
	return store_string(evidence->store, name);
}

char *evidence_path(struct evidence *evidence, int64_t file)
{
	return store_query_text(evidence->store, "SELECT path FROM file WHERE id = ?",
				CELLS(INTEGER(file)));
}
