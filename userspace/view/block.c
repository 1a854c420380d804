#include "userspace/view/block.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#include "correlate/macros.h"

/* Higher levels take several times as long over columns of numbers, and gain little. */
#define LEVEL 4

/* A line is encoded by itself, so its bytes are a multiple of three. */
#define LINE_BYTES (3 * 1024)

struct block {
	FILE *page;
	z_stream deflater;
	unsigned char line[LINE_BYTES];
};

static void write_line(struct block *block)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	const size_t length = LINE_BYTES - block->deflater.avail_out;

	for (size_t at = 0; at < length; at += 3) {
		const size_t count = MIN(length - at, 3);
		uint32_t bits = 0;

		for (size_t i = 0; i < count; i++)
			bits |= (uint32_t)block->line[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			(void)putc_unlocked(i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=',
					    block->page);
	}
	(void)putc_unlocked('\n', block->page);
	block->deflater.next_out = block->line;
	block->deflater.avail_out = LINE_BYTES;
}

static ssize_t write_block(void *cookie, const char *bytes, size_t size)
{
	struct block *const block = cookie;
	const uInt taken = (uInt)MIN(size, UINT_MAX);

	block->deflater.next_in = (const Bytef *)bytes;
	block->deflater.avail_in = taken;
	while (block->deflater.avail_in) {
		if (deflate(&block->deflater, Z_NO_FLUSH) != Z_OK)
			return 0;
		if (!block->deflater.avail_out)
			write_line(block);
	}
	return taken;
}

static void free_block(struct block *block)
{
	(void)deflateEnd(&block->deflater);
	free(block);
}

static int close_block(void *cookie)
{
	struct block *const block = cookie;
	int result;

	do {
		result = deflate(&block->deflater, Z_FINISH);
		write_line(block);
	} while (result == Z_OK);
	(void)fputs("</script>\n", block->page);
	free_block(block);
	return result == Z_STREAM_END ? 0 : EOF;
}

FILE *block_open(FILE *page, const char *id)
{
	const cookie_io_functions_t functions = { .write = write_block, .close = close_block };
	struct block *const block = calloc(1, sizeof(*block));

	if (!block || deflateInit(&block->deflater, LEVEL) != Z_OK) {
		free(block);
		return NULL;
	}
	block->page = page;
	block->deflater.next_out = block->line;
	block->deflater.avail_out = LINE_BYTES;

	FILE *const stream = fopencookie(block, "w", functions);

	if (stream)
		(void)fprintf(page, "<script type=\"application/octet-stream\" id=\"%s\">\n", id);
	else
		free_block(block);
	return stream;
}
