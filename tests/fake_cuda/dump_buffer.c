/* usage: dump_buffer >FILE. Writes a buffer that the stand-in filled with every kind of record. */
#include <stdio.h>

#include "tests/fake_cuda/fake_cupti.h"
#include "tests/fake_cuda/job.h"

static void lend(uint8_t **buffer, size_t *size, size_t *max_records)
{
	static _Alignas(8) uint8_t bytes[1 << 16];

	*buffer = bytes;
	*size = sizeof(bytes);
	*max_records = 0;
}

static void dump(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
	(void)context, (void)stream, (void)size;
	expect(fwrite(buffer, 1, used, stdout) == used && fflush(stdout) == 0, "write");
}

int main(void)
{
	expect(cuptiActivityRegisterCallbacks(lend, dump) == CUPTI_SUCCESS, "register");
	/* It refuses the kinds that it does not know. */
	for (CUpti_ActivityKind kind = 1; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
		(void)cuptiActivityEnable(kind);
	job_every_operation(0);
	job_every_resource(0);
	expect(cuptiActivityFlushAll(0) == CUPTI_SUCCESS, "flush");
	return 0;
}
