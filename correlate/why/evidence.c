#include "correlate/why/evidence.h"

#include <stdlib.h>

#include "correlate/why/ranges.h"

static const unsigned char why_sql[] = {
#include "why.sql.inc"
	0
};

void evidence_open(struct evidence *evidence, struct store *store)
{
	*evidence = (struct evidence){ .store = store };
	store_script(store, (const char *)why_sql);
	ranges_flatten(store);
	history_open(&evidence->history, store);
	traits_open(&evidence->traits, store);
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
