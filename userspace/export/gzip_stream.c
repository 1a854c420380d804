#include "userspace/export/gzip_stream.h"

#include <stdbool.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#include "correlate/macros.h"

#define CHUNK_SIZE   65536
#define GZIP_WRAPPER 16
#define MEMORY_LEVEL 8

/* Traces repeat themselves so much that a fast level does well. */
#define LEVEL 3

struct compressor {
	z_stream zlib;
	FILE *sink;
	Bytef chunk[CHUNK_SIZE];
};

static bool drain(struct compressor *compressor, int flush)
{
	z_stream *const zlib = &compressor->zlib;

	do {
		zlib->next_out = compressor->chunk;
		zlib->avail_out = CHUNK_SIZE;
		if (deflate(zlib, flush) == Z_STREAM_ERROR)
			return false;

		const size_t length = CHUNK_SIZE - zlib->avail_out;

		if (fwrite(compressor->chunk, 1, length, compressor->sink) != length)
			return false;
	} while (!zlib->avail_out);
	return true;
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size)
{
	struct compressor *const compressor = cookie;

	for (size_t done = 0; done < size; done += CHUNK_SIZE) {
		compressor->zlib.next_in = (const Bytef *)bytes + done;
		compressor->zlib.avail_in = (uInt)MIN(size - done, CHUNK_SIZE);
		if (!drain(compressor, Z_NO_FLUSH))
			return 0;
	}
	return (ssize_t)size;
}

static void release(struct compressor *compressor)
{
	/* It only says whether the data was left incomplete. */
	(void)deflateEnd(&compressor->zlib);
	free(compressor);
}

static int finish(void *cookie)
{
	struct compressor *const compressor = cookie;

	compressor->zlib.avail_in = 0;

	const bool is_whole = drain(compressor, Z_FINISH);

	release(compressor);
	return is_whole ? 0 : EOF;
}

FILE *gzip_stream_open(FILE *sink)
{
	const cookie_io_functions_t functions = { .write = write_bytes, .close = finish };
	struct compressor *const compressor = calloc(1, sizeof(*compressor));
	FILE *stream = NULL;

	if (!compressor)
		return NULL;
	compressor->sink = sink;
	if (deflateInit2(&compressor->zlib, LEVEL, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
			 MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK)
		stream = fopencookie(compressor, "w", functions);
	if (!stream)
		release(compressor);
	return stream;
}
