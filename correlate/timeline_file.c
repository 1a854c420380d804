#include "correlate/timeline_file.h"

#include "correlate/btree_page.h"
#include "correlate/format.h"
#include "correlate/gpu_summaries.h"
#include "correlate/wait_summaries.h"
#include "correlate/why/ranks.h"
#include "correlate/why/stall_rows.h"

#define SQLITE_STEPS_PER_POLL 200000

static const unsigned char schema_sql[] = {
#include "schema.sql.inc"
	0
};

static const unsigned char staging_sql[] = {
#include "staging.sql.inc"
	0
};

static const unsigned char summaries_sql[] = {
#include "summaries.sql.inc"
	0
};

/* clang-format off */
/* A failed conversion is thrown away and redone from its source, so it needs no journal. */
static const char setup_sql[] =
	"PRAGMA page_size = " AS_TEXT(BTREE_PAGE_SIZE) "; PRAGMA journal_mode = OFF;"
	"PRAGMA synchronous = OFF; PRAGMA cache_size = -32768;"
	"PRAGMA temp_store = FILE; PRAGMA temp.journal_mode = OFF;"
	"PRAGMA temp.cache_size = -16384; BEGIN";

static const char closing_sql[] =
	"INSERT OR REPLACE INTO property VALUES ('summarised', 1);"
	"INSERT OR REPLACE INTO property SELECT 'lost_events', CAST(total(count) AS INTEGER)"
	" FROM diagnostic WHERE code GLOB '*-lost';"
	"PRAGMA application_id = " AS_TEXT(TIMELINE_APPLICATION_ID) ";"
	"PRAGMA user_version = " AS_TEXT(TIMELINE_VERSION) "; COMMIT";
/* clang-format on */

void timeline_file_begin(struct store *store)
{
	store_script(store, setup_sql);
	store_script(store, (const char *)schema_sql);
	store_script(store, (const char *)staging_sql);
}

void timeline_file_finish(struct store *store, struct ids *ids)
{
	struct gpu_summaries *const summaries =
		gpu_summaries_begin(store, (const char *)summaries_sql);

	stall_rows_write(store, ids);
	ranks_write(store);
	store_script(store, (const char *)summaries_sql);
	wait_summaries_write(store);
	gpu_summaries_finish(summaries);
	store_script(store, closing_sql);
}

void timeline_file_watch(struct store *store, int (*is_cancelled)(void *context), void *context)
{
	store->is_cancelled = is_cancelled;
	store->context = context;
	sqlite3_progress_handler(store->db, SQLITE_STEPS_PER_POLL, is_cancelled, context);
}
