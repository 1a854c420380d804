/* The importer of PyTorch's traces. JSON is text already; the seeds have an event on each line. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_import(IMPORT_PYTORCH, data, size, fuzz_starts_with(data, size, " "));
	return 0;
}
