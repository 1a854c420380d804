/*
 * The spool's reader, and the conversion behind it.
 *
 * As text, a line is a record: its kind and then its fields, with tabs between them. An empty
 * string is none, and a list is numbers with commas. An empty line ends a frame, and "lose" loses
 * it. As bytes, the input is a spool with FRAME_MARK before each frame. The target compresses each
 * that is not compressed yet, so its checksum is good whatever was done to the content.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "correlate/macros.h"
#include "correlate/spool.h"
#include "correlate/spool_format.h"
#include "correlate/window.h"
#include "tests/fuzz/fuzz.h"

#define FRAME_MARK "<frame>"

static uint64_t take_number(char **text, const char *separators)
{
	const char *const word = strsep(text, separators);

	return word ? strtoull(word, NULL, 10) : 0;
}

static void parse_field(char *word, enum field_type type, void *field)
{
	static struct histogram histogram;
	static struct key_list list;

	if (type == FIELD_STRING) {
		*(const char **)field = *word ? word : NULL;
	} else if (type == FIELD_HISTOGRAM) {
		histogram = (struct histogram){ 0 };
		while (word) {
			const uint64_t bucket = take_number(&word, ",") % HISTOGRAM_BUCKETS;

			histogram.counts[bucket] = take_number(&word, ",");
		}
		*(const struct histogram **)field = &histogram;
	} else if (type == FIELD_KEYS) {
		for (list.count = 0; word && list.count < RECORD_KEYS_MAX;)
			list.keys[list.count++] = take_number(&word, ",");
		*(const struct key_list **)field = &list;
	} else {
		const uint64_t value = strtoull(word, NULL, 10);

		memcpy(field, &value, sizeof(value));
	}
}

static void put_line(const struct record_sink *sink, char *line)
{
	const uint64_t kind = take_number(&line, "\t");
	struct record record;

	if (!kind || kind >= RECORD_KIND_LIMIT)
		return;
	memset(&record, 0, sizeof(record));
	record.kind = (enum record_kind)kind;
	for (const struct field *field = record_layouts[kind]; field->type && line; field++)
		parse_field(strsep(&line, "\t"), field->type, (char *)&record + field->offset);
	fuzz_expect(!record_put(sink, &record), "cannot write a record");
}

static void end_frame(struct spool_writer *writer, int fd, bool lose)
{
	const off_t start = lseek(fd, 0, SEEK_CUR);

	fuzz_expect(!spool_writer_flush(writer), "cannot write a frame");
	if (lose)
		fuzz_expect(!ftruncate(fd, start) && lseek(fd, start, SEEK_SET) == start, "lseek");
}

static void write_from_text(int fd, char *text)
{
	struct spool_writer *writer;

	fuzz_expect(!spool_writer_open(fd, 0, &writer), "no writer");

	const struct record_sink sink = spool_writer_sink(writer);

	for (char *line; (line = strsep(&text, "\n"));) {
		if (*line && strcmp(line, "lose") != 0)
			put_line(&sink, line);
		else
			end_frame(writer, fd, *line);
	}
	end_frame(writer, fd, false);
	spool_writer_close(writer);
}

static void append(int fd, const void *bytes, size_t size)
{
	fuzz_expect(write(fd, bytes, size) == (ssize_t)size, "cannot write the spool");
}

static void append_compressed(int fd, const uint8_t *content, size_t size)
{
	static unsigned char frame[ZSTD_COMPRESSBOUND(FRAME_SIZE_MAX)];
	static ZSTD_CCtx *zstd;

	if (!zstd) {
		zstd = ZSTD_createCCtx();
		fuzz_expect(
			zstd && !ZSTD_isError(ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1)),
			"no compressor");
	}
	append(fd, frame,
	       ZSTD_compress2(zstd, frame, sizeof(frame), content, MIN(size, FRAME_SIZE_MAX)));
}

static void write_from_bytes(int fd, const uint8_t *data, size_t size)
{
	const uint8_t *const end = data + size;

	for (const uint8_t *piece = data; piece;) {
		const uint8_t *const mark =
			memmem(piece, (size_t)(end - piece), FRAME_MARK, strlen(FRAME_MARK));
		const size_t length = (size_t)((mark ? mark : end) - piece);

		if (piece == data || fuzz_starts_with(piece, length, FRAME_MAGIC))
			append(fd, piece, length);
		else
			append_compressed(fd, piece, length);
		piece = mark ? mark + strlen(FRAME_MARK) : NULL;
	}
}

/* A flight recorder's spool is its own segment, and at an odd length an expired one too. */
static void convert(int fd)
{
	const int64_t length = window_length_of(fd);
	struct window_files window = { .head = -1, .segments = &fd, .count = 1 };

	if (length % 2 > 0) {
		window.head = memfd_create("head", MFD_CLOEXEC);
		fuzz_expect(!window_fold(-1, fd, window.head), "cannot fold the segment");
	}
	fuzz_convert_spool(fd, length > 0 ? &window : NULL);
	fuzz_expect(window.head < 0 || !close(window.head), "close");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const int fd = memfd_create("spool", MFD_CLOEXEC);
	char *const text = fuzz_text(data, size);

	if (strlen(text) == size)
		write_from_text(fd, text);
	else
		write_from_bytes(fd, data, size);
	free(text);
	if (spool_version(fd) == SPOOL_VERSION || spool_version_of_frames(fd) == SPOOL_VERSION)
		convert(fd);
	fuzz_expect(!close(fd), "close");
	return 0;
}
