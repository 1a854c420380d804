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
#include "correlate/side_thread.h"
#include "correlate/spool.h"

#define COMPRESSED_SIZE_MAX ZSTD_COMPRESSBOUND(FRAME_SIZE_MAX)
/* In the byte after a zstd frame's magic number. */
#define HAS_CHECKSUM 0x04

/* A thread pays for itself beyond this size. Without one, a batch should stay in the cache. */
#define READ_AHEAD_FROM (1 << 20)
#define BATCH_AHEAD     4096
#define BATCH_ALONE     32
#define BATCH_SPARE     (64 * FRAME_SPARE_MAX)

/* All that is to be visited of a frame or a part of one, in this order. */
struct batch {
	int error;
	uint64_t missing_before;
	size_t count;
	bool is_malformed;
	bool ends_frame;
	bool is_last;
	uint64_t offset;
	uint64_t file_size;
	struct record records[BATCH_AHEAD];
	uint64_t spare[BATCH_SPARE];
};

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
	bool is_in_frame;
	struct side_thread side;
	size_t batch_max;
	struct batch *filling;
	unsigned int frames_read;

	/* One of each is visited while the other is filled. */
	unsigned char contents[2][FRAME_SIZE_MAX];
	struct batch batches[2];
	unsigned char window[2 * COMPRESSED_SIZE_MAX];
};

static void close_reader(struct spool_reader *reader)
{
	side_thread_end(&reader->side);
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
	memset(opened, 0, offsetof(struct spool_reader, contents));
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
	unsigned char *const content = reader->contents[reader->frames_read++ % 2];
	const size_t size =
		ZSTD_decompressDCtx(reader->zstd, content, FRAME_SIZE_MAX, frame, frame_size);

	return !ZSTD_isError(size) && frame_decoder_begin(&reader->decoder, content, size);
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

/* False for a frame that cannot be read, or has been. */
static bool admit_frame(struct spool_reader *reader, struct batch *batch)
{
	const struct frame_decoder *const decoder = &reader->decoder;
	uint64_t *const expected = &reader->next_numbers[decoder->stream];

	if (decoder->version > SPOOL_VERSION || decoder->number > FRAME_NUMBER_MAX) {
		reader->unreadable++;
		return false;
	}
	if (decoder->number < *expected)
		return false;
	batch->missing_before = decoder->number - *expected;
	reader->missing += batch->missing_before;
	*expected = decoder->number + 1;
	return true;
}

static void decode(struct spool_reader *reader, struct batch *batch)
{
	struct frame_decoder *const decoder = &reader->decoder;
	const uint64_t *const last_spare = batch->spare + BATCH_SPARE - FRAME_SPARE_MAX;

	decoder->spare = batch->spare;
	for (; batch->count < reader->batch_max && decoder->spare <= last_spare; batch->count++) {
		if (!frame_decoder_next(decoder, &batch->records[batch->count])) {
			reader->is_in_frame = false;
			batch->is_malformed = decoder->malformed;
			return;
		}
	}
}

static void fill_batch(void *context)
{
	struct spool_reader *const reader = context;
	struct batch *const batch = reader->filling;

	memset(batch, 0, offsetof(struct batch, records));
	if (!reader->is_in_frame) {
		const int result = step(reader);

		batch->error = MIN(result, 0);
		reader->is_in_frame = result > 0 && admit_frame(reader, batch);
	}
	if (reader->is_in_frame)
		decode(reader, batch);
	batch->offset = reader->offset;
	batch->file_size = reader->file_size;
	batch->ends_frame = !reader->is_in_frame;
	batch->is_last = batch->error || (batch->ends_frame && reader->offset >= reader->file_size);
}

static int visit_batch(const struct batch *batch, const struct spool_visitor *visitor)
{
	int error = batch->missing_before ? report_damage(visitor, batch->missing_before)
					  : batch->error;

	for (size_t i = 0; i < batch->count && !error; i++)
		error = record_put(&visitor->records, &batch->records[i]);
	if (!error && batch->is_malformed)
		error = report_damage(visitor, 1);
	if (!error && batch->ends_frame && visitor->progress)
		error = visitor->progress(visitor->context, batch->offset, batch->file_size);
	return error;
}

static int visit_batches(struct spool_reader *reader, const struct spool_visitor *visitor)
{
	if (visitor->reads_ahead && reader->file_size > READ_AHEAD_FROM)
		side_thread_launch(&reader->side);
	reader->batch_max = reader->side.has_thread ? BATCH_AHEAD : BATCH_ALONE;
	reader->filling = reader->batches;
	fill_batch(reader);
	for (;;) {
		const struct batch *const batch = reader->filling;

		reader->filling = &reader->batches[batch == reader->batches];
		if (!batch->is_last)
			side_thread_start(&reader->side, fill_batch, reader);

		const int error = visit_batch(batch, visitor);

		side_thread_wait(&reader->side);
		if (error || batch->is_last)
			return error;
	}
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

	if (!result && reader->offset < reader->file_size)
		result = visit_batches(reader, visitor);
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
	uint64_t spare[FRAME_SPARE_MAX];
	bool has_records = false;

	if (decoder->version > SPOOL_VERSION)
		return decoder->version <= SPOOL_VERSION_MAX;
	for (decoder->spare = spare; frame_decoder_next(decoder, &record); decoder->spare = spare)
		has_records = true;
	decoder->spare = NULL;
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
