/*
 * The importer of Nsight Systems' exports. As text, each line is a statement that builds the
 * database, and one that fails is passed over. A space at the start has the result gzipped.
 */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"

#define STEPS_MAX      10000
#define VALUE_SIZE_MAX 100000

static int interrupt(void *context)
{
	(void)context;
	return true;
}

static void import_from_text(char *text, bool gzipped)
{
	sqlite3_int64 size = 0;
	sqlite3 *db;

	fuzz_expect(sqlite3_open(":memory:", &db) == SQLITE_OK, "no database");
	/* The statements are mutated too, so they may not run for ever or reach a file. */
	sqlite3_progress_handler(db, STEPS_MAX, interrupt, NULL);
	(void)sqlite3_limit(db, SQLITE_LIMIT_LENGTH, VALUE_SIZE_MAX);
	(void)sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
	for (const char *line; (line = strsep(&text, "\n"));)
		(void)sqlite3_exec(db, line, NULL, NULL, NULL);
	sqlite3_progress_handler(db, 0, NULL, NULL);

	unsigned char *const file = sqlite3_serialize(db, "main", &size, 0);

	if (file)
		fuzz_import(IMPORT_NSYS_SQLITE, file, (size_t)size, gzipped);
	sqlite3_free(file);
	fuzz_expect(sqlite3_close(db) == SQLITE_OK, "close");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *const text = fuzz_text(data, size);

	if (strlen(text) == size)
		import_from_text(text, *text == ' ');
	else
		fuzz_import(IMPORT_NSYS_SQLITE, data, size, false);
	free(text);
	return 0;
}
