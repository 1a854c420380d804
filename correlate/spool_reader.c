/* Finds the sound frames of a spool that may be cut or damaged anywhere, and counts the rest. */
#include <endian.h>
#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "correlate/frame_decoder.h"
#include "correlate/macros.h"
#include "correlate/spool.h"

#define COMPRESSED_SIZE_MAX ZSTD_COMPRESSBOUND(FRAME_SIZE_MAX)
/* In the byte after a zstd frame's magic number. */
#define HAS_CHECKSUM 0x04

struct spool_reader {
	int fd;
	ZSTD_DCtx *zstd;
	uint64_t file_size;
	uint64_t offset;
	uint64_t window_offset;
	size_t window_size;
	bool is_adrift; /* `offset` is somewhere inside a frame that has been counted */

	/*
	 * A loss shows as bytes that are no frame, and as a gap in a stream's numbers. Neither
	 * shows all: damage can run frames together, and the last of a stream leaves no gap.
	 */
	uint64_t unreadable;
	uint64_t missing;
	bool is_cut_off; /* the last of the unreadable ones lacks only its end */
	uint64_t next_numbers[SPOOL_STREAMS];

	struct frame_decoder decoder;
	unsigned char content[FRAME_SIZE_MAX];
	unsigned char window[2 * COMPRESSED_SIZE_MAX];
};

static void close_reader(struct spool_reader *reader)
{
	ZSTD_freeDCtx(reader->zstd);
	free(reader);
}

static int open_reader(int fd, struct spool_reader **reader)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;

	struct spool_reader *const opened = malloc(sizeof(*opened));

	if (!opened)
		return -ENOMEM;
	/* A quiet flight recorder opens two a second, and touches little of their buffers. */
	memset(opened, 0, offsetof(struct spool_reader, content));
	opened->fd = fd;
	opened->file_size = (uint64_t)status.st_size;
	opened->offset = SPOOL_HEADER_SIZE;
	opened->zstd = ZSTD_createDCtx();
	if (!opened->zstd) {
		close_reader(opened);
		return -ENOMEM;
	}
	*reader = opened;
	return 0;
}

/* Makes the window hold a whole frame from `offset` on, or the rest of the file. */
static int slide_window(struct spool_reader *reader)
{
	const uint64_t offset = reader->offset;
	const uint64_t wanted_end = MIN(offset + COMPRESSED_SIZE_MAX, reader->file_size);

	if (wanted_end <= reader->window_offset + reader->window_size)
		return 0;

	const size_t wanted = MIN(sizeof(reader->window), reader->file_size - offset);

	reader->window_offset = offset;
	for (reader->window_size = 0; reader->window_size < wanted;) {
		const size_t have = reader->window_size;
		const ssize_t got = pread(reader->fd, reader->window + have, wanted - have,
					  (off_t)(offset + have));

		if (got < 0 && errno != EINTR)
			return -errno;
		if (got == 0) {
			reader->file_size = offset + have;
			break;
		}
		reader->window_size += (size_t)MAX(got, 0);
	}
	return 0;
}

static bool starts_as_frame(const unsigned char *bytes, size_t size)
{
	return memcmp(bytes, FRAME_MAGIC, MIN(size, FRAME_MAGIC_SIZE)) == 0 &&
	       (size <= FRAME_MAGIC_SIZE || bytes[FRAME_MAGIC_SIZE] & HAS_CHECKSUM);
}

static bool unpack(struct spool_reader *reader, const unsigned char *frame, size_t frame_size)
{
	const size_t size = ZSTD_decompressDCtx(reader->zstd, reader->content,
						sizeof(reader->content), frame, frame_size);

	return !ZSTD_isError(size) && frame_decoder_begin(&reader->decoder, reader->content, size);
}

static void skip_to_magic(struct spool_reader *reader, const unsigned char *bytes, size_t size)
{
	const unsigned char *const next =
		memmem(bytes + 1, size - 1, FRAME_MAGIC, FRAME_MAGIC_SIZE);

	reader->is_adrift = !next;
	if (next)
		reader->offset += (size_t)(next - bytes);
	else if (reader->offset + size == reader->file_size)
		reader->offset += size;
	else /* The window's last bytes may be the start of one. */
		reader->offset += size - FRAME_MAGIC_SIZE;
}

/* Moves on. Returns 1 if that was over a sound frame, which the decoder then holds. */
static int step(struct spool_reader *reader)
{
	const int error = slide_window(reader);

	/* The file may have shrunk. */
	if (error || reader->offset >= reader->file_size)
		return error;

	const unsigned char *const bytes =
		reader->window + (reader->offset - reader->window_offset);
	const size_t size = (size_t)(reader->window + reader->window_size - bytes);
	const bool is_frame = starts_as_frame(bytes, size);
	const size_t frame_size = is_frame ? ZSTD_findFrameCompressedSize(bytes, size) : 0;

	if (is_frame && !ZSTD_isError(frame_size) && unpack(reader, bytes, frame_size)) {
		reader->offset += frame_size;
		reader->is_adrift = reader->is_cut_off = false;
		return 1;
	}
	if (!reader->is_adrift) {
		reader->unreadable++;
		reader->is_cut_off = size < COMPRESSED_SIZE_MAX &&
				     ZSTD_getErrorCode(frame_size) == ZSTD_error_srcSize_wrong;
	}
	skip_to_magic(reader, bytes, size);
	return 0;
}

static int report_damage(const struct spool_visitor *visitor, uint64_t frames)
{
	return visitor->damage ? visitor->damage(visitor->context, frames) : 0;
}

static int visit_frame(struct spool_reader *reader, const struct spool_visitor *visitor)
{
	struct frame_decoder *const decoder = &reader->decoder;
	uint64_t *const expected = &reader->next_numbers[decoder->stream];
	struct record record;
	int error = 0;

	if (decoder->version > SPOOL_VERSION || decoder->number > FRAME_NUMBER_MAX) {
		reader->unreadable++;
		return 0;
	}
	if (decoder->number < *expected)
		return 0;
	if (decoder->number > *expected)
		error = report_damage(visitor, decoder->number - *expected);
	reader->missing += decoder->number - *expected;
	*expected = decoder->number + 1;
	while (!error && frame_decoder_next(decoder, &record))
		error = record_put(&visitor->records, &record);
	return !error && decoder->malformed ? report_damage(visitor, 1) : error;
}

static int report_the_rest(const struct spool_reader *reader, const struct spool_visitor *visitor)
{
	const uint64_t damaged = reader->unreadable - reader->is_cut_off;
	int error = 0;

	if (damaged > reader->missing)
		error = report_damage(visitor, damaged - reader->missing);
	if (!error && reader->is_cut_off && visitor->cut_off)
		error = visitor->cut_off(visitor->context);
	return error;
}

static int visit_frames(struct spool_reader *reader, const struct spool_visitor *visitor)
{
	const int version = reader->file_size > SPOOL_HEADER_SIZE ? spool_version(reader->fd) : 0;
	int result = version == -EILSEQ ? report_damage(visitor, 1) : MIN(version, 0);

	while (!result && reader->offset < reader->file_size) {
		result = step(reader);
		if (result > 0)
			result = visit_frame(reader, visitor);
		if (!result && visitor->progress)
			result = visitor->progress(visitor->context, reader->offset,
						   reader->file_size);
	}
	return result ? result : report_the_rest(reader, visitor);
}

int spool_read(int fd, const struct spool_visitor *visitor)
{
	struct spool_reader *reader = NULL;
	int error = open_reader(fd, &reader);

	if (!reader)
		return error;
	error = visit_frames(reader, visitor);
	close_reader(reader);
	return error;
}

int spool_version(int fd)
{
	unsigned char header[SPOOL_HEADER_SIZE];
	uint32_t version;
	const ssize_t got = pread(fd, header, sizeof(header), 0);

	if (got < 0)
		return -errno;
	if (got < SPOOL_HEADER_SIZE || memcmp(header, SPOOL_MAGIC, SPOOL_MAGIC_SIZE) != 0)
		return -EILSEQ;
	memcpy(&version, header + SPOOL_MAGIC_SIZE, sizeof(version));
	version = le32toh(version);
	return version && version <= SPOOL_VERSION_MAX ? (int)version : -EILSEQ;
}

/* Anything can be compressed with zstd, so a frame of a version that we know must also decode. */
static bool is_of_a_spool(struct frame_decoder *decoder)
{
	struct record record;
	bool has_records = false;

	if (decoder->version > SPOOL_VERSION)
		return decoder->version <= SPOOL_VERSION_MAX;
	while (frame_decoder_next(decoder, &record))
		has_records = true;
	return has_records && !decoder->malformed;
}

int spool_version_of_frames(int fd)
{
	struct spool_reader *reader = NULL;
	int result = open_reader(fd, &reader);

	if (!reader)
		return result;
	while (!result && reader->offset < reader->file_size) {
		result = step(reader);
		if (result > 0)
			result = is_of_a_spool(&reader->decoder) ? (int)reader->decoder.version : 0;
	}
	close_reader(reader);
	return result ? result : -EILSEQ;
}
