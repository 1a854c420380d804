/* A spool may come from anywhere: nothing in it is trusted, even with a good checksum. */
#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "correlate/macros.h"
#include "correlate/spool.h"
#include "correlate/spool_format.h"

#define ZSTD_MAGIC          "\x28\xb5\x2f\xfd"
#define ZSTD_MAGIC_SIZE     4
#define COMPRESSED_SIZE_MAX ZSTD_COMPRESSBOUND(FRAME_SIZE_MAX)

struct frame_decoder {
	const unsigned char *next;
	const unsigned char *end;
	bool malformed; /* once set, the take functions return zeros */
	uint64_t last_time;
	uint64_t last_gpu_time;
	size_t key_count;
	size_t string_count;
	uint64_t keys[FRAME_DICTIONARY_MAX];
	const char *strings[FRAME_DICTIONARY_MAX];
	struct histogram histogram;
	struct key_list list;
};

struct spool_reader {
	int fd;
	const struct spool_visitor *visitor;
	ZSTD_DCtx *zstd;
	uint64_t file_size;
	uint64_t window_offset;
	size_t window_size;
	uint64_t next_frame_numbers[UINT8_MAX + 1]; /* by stream */
	bool skipped_bytes;                         /* since the last good frame */
	struct frame_decoder decoder;
	unsigned char frame[FRAME_SIZE_MAX];
	unsigned char window[2 * COMPRESSED_SIZE_MAX];
};

static uint64_t give_up(struct frame_decoder *decoder)
{
	decoder->malformed = true;
	decoder->next = decoder->end;
	return 0;
}

static uint64_t take_varint(struct frame_decoder *decoder)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64 && decoder->next < decoder->end; shift += 7) {
		const unsigned char byte = *decoder->next++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return give_up(decoder);
}

static uint64_t take_fixed(struct frame_decoder *decoder)
{
	uint64_t value;

	if ((size_t)(decoder->end - decoder->next) < sizeof(value))
		return give_up(decoder);
	memcpy(&value, decoder->next, sizeof(value));
	decoder->next += sizeof(value);
	return le64toh(value);
}

static uint64_t take_key(struct frame_decoder *decoder)
{
	const uint64_t reference = take_varint(decoder);

	if (reference == REFERENCE_NONE)
		return 0;
	if (reference == REFERENCE_NEW && decoder->key_count < FRAME_DICTIONARY_MAX)
		return decoder->keys[decoder->key_count++] = take_fixed(decoder);
	if (reference - REFERENCE_FIRST_KNOWN < decoder->key_count)
		return decoder->keys[reference - REFERENCE_FIRST_KNOWN];
	return give_up(decoder);
}

static const char *take_string(struct frame_decoder *decoder)
{
	const uint64_t reference = take_varint(decoder);

	if (reference == REFERENCE_NONE)
		return NULL;
	if (reference - REFERENCE_FIRST_KNOWN < decoder->string_count)
		return decoder->strings[reference - REFERENCE_FIRST_KNOWN];

	const char *const text = (const char *)decoder->next;
	const size_t room = MIN((size_t)(decoder->end - decoder->next), RECORD_STRING_MAX + 1);
	const size_t length = strnlen(text, room);

	if (reference != REFERENCE_NEW || length == room ||
	    decoder->string_count == FRAME_DICTIONARY_MAX) {
		(void)give_up(decoder);
		return NULL;
	}
	decoder->next += length + 1;
	return decoder->strings[decoder->string_count++] = text;
}

static const struct histogram *take_histogram(struct frame_decoder *decoder)
{
	decoder->histogram = (struct histogram){ 0 };
	for (uint64_t position = take_varint(decoder); position; position = take_varint(decoder)) {
		if (position <= HISTOGRAM_BUCKETS)
			decoder->histogram.counts[position - 1] = take_varint(decoder);
		else
			(void)give_up(decoder);
	}
	return &decoder->histogram;
}

static const struct key_list *take_keys(struct frame_decoder *decoder)
{
	const uint64_t count = take_varint(decoder);

	decoder->list.count = count <= RECORD_KEYS_MAX ? count : give_up(decoder);
	for (size_t i = 0; i < decoder->list.count; i++)
		decoder->list.keys[i] = take_key(decoder);
	return &decoder->list;
}

static void take_field(struct frame_decoder *decoder, enum field_type type, void *field)
{
	uint64_t value = 0;

	switch (type) {
	case FIELD_UNSIGNED:
		value = take_varint(decoder);
		break;
	case FIELD_SIGNED:
		value = unzigzag(take_varint(decoder));
		break;
	case FIELD_TIME:
		value = decoder->last_time += unzigzag(take_varint(decoder));
		break;
	case FIELD_GPU_TIME:
		value = decoder->last_gpu_time += unzigzag(take_varint(decoder));
		break;
	case FIELD_KEY:
		value = take_key(decoder);
		break;
	case FIELD_DOUBLE:
		value = take_fixed(decoder);
		break;
	case FIELD_STRING:
		*(const char **)field = take_string(decoder);
		return;
	case FIELD_HISTOGRAM:
		*(const struct histogram **)field = take_histogram(decoder);
		return;
	case FIELD_KEYS:
		*(const struct key_list **)field = take_keys(decoder);
		return;
	case FIELD_END:
		(void)give_up(decoder);
		return;
	}
	memcpy(field, &value, sizeof(value));
}

/* An older writer gives fewer fields, and the rest stay zero. */
static bool take_record(struct frame_decoder *decoder, struct record *record)
{
	const uint64_t kind = take_varint(decoder);
	const uint64_t count = take_varint(decoder);

	if (kind == 0 || kind >= RECORD_KIND_LIMIT)
		return false;
	memset(record, 0, sizeof(*record));
	record->kind = (enum record_kind)kind;
	for (uint64_t i = 0; i < count && !decoder->malformed; i++) {
		const struct field *const field = &record_layouts[kind][i];

		take_field(decoder, field->type, (char *)record + field->offset);
	}
	return !decoder->malformed;
}

static int report_damage(const struct spool_reader *reader, uint64_t frames)
{
	return reader->visitor->damage(reader->visitor->context, frames);
}

static int decode_frame(struct spool_reader *reader, size_t size)
{
	struct frame_decoder *const decoder = &reader->decoder;
	int error = 0;

	decoder->next = reader->frame;
	decoder->end = reader->frame + size;
	decoder->malformed = false;
	decoder->last_time = decoder->last_gpu_time = 0;
	decoder->key_count = decoder->string_count = 0;

	uint64_t *const expected = &reader->next_frame_numbers[(uint8_t)take_varint(decoder)];
	const uint64_t number = take_varint(decoder);

	if (decoder->malformed || number < *expected)
		return 0;
	if (number > *expected)
		error = report_damage(reader, number - *expected);
	*expected = number + 1;
	reader->skipped_bytes = false;
	while (!error && decoder->next < decoder->end) {
		struct record record;

		if (!take_record(decoder, &record))
			return report_damage(reader, 1);
		error = record_put(&reader->visitor->records, &record);
	}
	return error;
}

/* Makes the window hold a whole frame from `offset` on, or the rest of the file. */
static int slide_window(struct spool_reader *reader, uint64_t offset)
{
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

/* Decodes the frame at `*offset`, or else looks for the next one. Either way it moves on. */
static int step(struct spool_reader *reader, uint64_t *offset)
{
	const unsigned char *const bytes = reader->window + (*offset - reader->window_offset);
	const size_t available = (size_t)(reader->window + reader->window_size - bytes);
	const size_t compressed = ZSTD_findFrameCompressedSize(bytes, available);

	if (!ZSTD_isError(compressed)) {
		const size_t size = ZSTD_decompressDCtx(reader->zstd, reader->frame,
							sizeof(reader->frame), bytes, compressed);

		if (!ZSTD_isError(size) && size) {
			*offset += compressed;
			return decode_frame(reader, size);
		}
	}
	if (available <= ZSTD_MAGIC_SIZE) {
		*offset = reader->file_size;
		return 0;
	}
	if (ZSTD_getErrorCode(compressed) != ZSTD_error_srcSize_wrong)
		reader->skipped_bytes = true;

	const unsigned char *const next =
		memmem(bytes + 1, available - 1, ZSTD_MAGIC, ZSTD_MAGIC_SIZE);

	/* The window's last bytes may be the start of a magic number. */
	*offset += next ? (size_t)(next - bytes) : available - (ZSTD_MAGIC_SIZE - 1);
	return 0;
}

static int read_frames(struct spool_reader *reader)
{
	const struct spool_visitor *const visitor = reader->visitor;
	int error = 0;

	for (uint64_t offset = SPOOL_HEADER_SIZE; !error && offset < reader->file_size;) {
		error = slide_window(reader, offset);
		if (!error)
			error = step(reader, &offset);
		if (!error)
			error = visitor->progress(visitor->context, offset, reader->file_size);
	}
	return !error && reader->skipped_bytes ? report_damage(reader, 1) : error;
}

int spool_read(int fd, const struct spool_visitor *visitor)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;

	struct spool_reader *const reader = calloc(1, sizeof(*reader));

	if (!reader)
		return -ENOMEM;
	reader->fd = fd;
	reader->visitor = visitor;
	reader->file_size = (uint64_t)status.st_size;
	reader->zstd = ZSTD_createDCtx();

	const int error = reader->zstd ? read_frames(reader) : -ENOMEM;

	ZSTD_freeDCtx(reader->zstd);
	free(reader);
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
	return (int)MIN(le32toh(version), INT_MAX);
}
