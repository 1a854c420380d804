#include <endian.h>
#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "correlate/format.h"
#include "correlate/hash.h"
#include "correlate/spool.h"
#include "correlate/spool_format.h"
#include "correlate/utf8.h"

#define COMPRESSION_LEVEL 1
#define VARINT_SIZE_MAX   10
#define FIELD_SIZE_MAX    (RECORD_STRING_MAX + 1 + 2 * VARINT_SIZE_MAX)
#define RECORD_SIZE_MAX   (2 + RECORD_FIELDS_MAX * FIELD_SIZE_MAX)
#define DICTIONARY_SLOTS  (2 * FRAME_DICTIONARY_MAX)

/* A key or string that this frame has spelled out. */
struct spelling {
	uint32_t offset; /* in the frame */
	uint16_t length;
	uint16_t slot;
};

struct dictionary {
	unsigned int count;
	uint16_t slots[DICTIONARY_SLOTS]; /* a spelling's number plus 1, or 0 */
	struct spelling spellings[FRAME_DICTIONARY_MAX];
};

struct spool_writer {
	int fd;
	int error;
	uint8_t stream;
	ZSTD_CCtx *zstd;
	uint64_t moves; /* tells files apart, as descriptors are reused */
	uint64_t frames_written;
	uint64_t last_time;
	uint64_t last_gpu_time;
	uint64_t last_serial;
	size_t size;
	struct dictionary keys;
	struct dictionary strings;
	char cut_string[RECORD_STRING_MAX + 1];
	unsigned char frame[FRAME_SIZE_MAX];
	unsigned char compressed[ZSTD_COMPRESSBOUND(FRAME_SIZE_MAX)];
};

static int write_all(int fd, const unsigned char *bytes, size_t size)
{
	while (size) {
		const ssize_t written = write(fd, bytes, size);

		if (written < 0 && errno != EINTR)
			return -errno;
		if (written > 0) {
			bytes += written;
			size -= (size_t)written;
		}
	}
	return 0;
}

/* The put functions never check for room: put_record() has made sure of it. */

static void put_varint(struct spool_writer *writer, uint64_t value)
{
	unsigned char *out = writer->frame + writer->size;

	for (; value >= 0x80; value >>= 7)
		*out++ = (unsigned char)(value | 0x80);
	*out++ = (unsigned char)value;
	writer->size = (size_t)(out - writer->frame);
}

static void put_bytes(struct spool_writer *writer, const void *bytes, size_t length)
{
	memcpy(writer->frame + writer->size, bytes, length);
	writer->size += length;
}

/* Refers to the bytes if the frame has them, and otherwise spells them out and returns true. */
static bool put_reference(struct spool_writer *writer, struct dictionary *dictionary,
			  const void *bytes, size_t length)
{
	size_t index = hash_bytes(bytes, length) % DICTIONARY_SLOTS;

	for (; dictionary->slots[index]; index = (index + 1) % DICTIONARY_SLOTS) {
		const unsigned int number = dictionary->slots[index] - 1U;
		const struct spelling *const known = &dictionary->spellings[number];

		if (known->length == length &&
		    memcmp(writer->frame + known->offset, bytes, length) == 0) {
			put_varint(writer, REFERENCE_FIRST_KNOWN + number);
			return false;
		}
	}
	put_varint(writer, REFERENCE_NEW);
	dictionary->spellings[dictionary->count] = (struct spelling){
		.offset = (uint32_t)writer->size,
		.length = (uint16_t)length,
		.slot = (uint16_t)index,
	};
	dictionary->slots[index] = (uint16_t)++dictionary->count;
	put_bytes(writer, bytes, length);
	return true;
}

/* A quiet recorder writes many frames that spell out next to nothing. */
static void forget_spellings(struct dictionary *dictionary)
{
	while (dictionary->count)
		dictionary->slots[dictionary->spellings[--dictionary->count].slot] = 0;
}

static void put_key(struct spool_writer *writer, uint64_t key)
{
	const uint64_t little_endian = htole64(key);

	if (key)
		(void)put_reference(writer, &writer->keys, &little_endian, sizeof(little_endian));
	else
		put_varint(writer, REFERENCE_NONE);
}

static void put_string(struct spool_writer *writer, const char *text)
{
	size_t length = text ? strnlen(text, RECORD_STRING_MAX) : 0;

	/* One of exactly that length has most likely been cut already, by the injection. */
	if (length == RECORD_STRING_MAX) {
		text = memcpy(writer->cut_string, text, length);
		length = utf8_mark_cut(writer->cut_string, length);
	}
	if (!text)
		put_varint(writer, REFERENCE_NONE);
	else if (put_reference(writer, &writer->strings, text, length))
		put_bytes(writer, "", 1);
}

static void put_difference(struct spool_writer *writer, uint64_t *last, uint64_t value)
{
	put_varint(writer, zigzag(value - *last));
	*last = value;
}

static void put_histogram(struct spool_writer *writer, const struct histogram *histogram)
{
	for (unsigned int bucket = 0; histogram && bucket < HISTOGRAM_BUCKETS; bucket++) {
		if (histogram->counts[bucket]) {
			put_varint(writer, bucket + 1);
			put_varint(writer, histogram->counts[bucket]);
		}
	}
	put_varint(writer, 0);
}

static void put_keys(struct spool_writer *writer, const struct key_list *list)
{
	put_varint(writer, list ? list->count : 0);
	for (size_t i = 0; list && i < list->count; i++)
		put_key(writer, list->keys[i]);
}

static void put_field(struct spool_writer *writer, enum field_type type, const void *field)
{
	uint64_t value;

	memcpy(&value, field, sizeof(value));
	switch (type) {
	case FIELD_UNSIGNED:
		put_varint(writer, value);
		break;
	case FIELD_SIGNED:
		put_varint(writer, zigzag(value));
		break;
	case FIELD_TIME:
		put_difference(writer, &writer->last_time, value);
		break;
	case FIELD_GPU_TIME:
		put_difference(writer, &writer->last_gpu_time, value);
		break;
	case FIELD_SERIAL:
		put_difference(writer, &writer->last_serial, value);
		break;
	case FIELD_KEY:
		put_key(writer, value);
		break;
	case FIELD_STRING:
		put_string(writer, *(const char *const *)field);
		break;
	case FIELD_DOUBLE:
		value = htole64(value);
		put_bytes(writer, &value, sizeof(value));
		break;
	case FIELD_HISTOGRAM:
		put_histogram(writer, *(const struct histogram *const *)field);
		break;
	case FIELD_KEYS:
		put_keys(writer, *(const struct key_list *const *)field);
		break;
	case FIELD_END:
		break;
	}
}

static bool has_room(const struct spool_writer *writer)
{
	return writer->size + RECORD_SIZE_MAX <= FRAME_SIZE_MAX &&
	       writer->keys.count + RECORD_FIELDS_MAX + RECORD_KEYS_MAX <= FRAME_DICTIONARY_MAX &&
	       writer->strings.count + RECORD_FIELDS_MAX <= FRAME_DICTIONARY_MAX;
}

static int put_record(void *context, const struct record *record)
{
	struct spool_writer *const writer = context;

	if (writer->error || (!has_room(writer) && spool_writer_flush(writer)))
		return writer->error;
	if (!writer->size) {
		put_varint(writer, writer->stream);
		put_varint(writer, writer->frames_written);
	}

	const struct field *const fields = record_layouts[record->kind];
	unsigned char *const header = writer->frame + writer->size;
	unsigned char count = 0;

	writer->size += 2;
	for (; fields[count].type != FIELD_END; count++)
		put_field(writer, fields[count].type, (const char *)record + fields[count].offset);
	header[0] = (unsigned char)record->kind;
	header[1] = count;
	return 0;
}

struct record_sink spool_writer_sink(struct spool_writer *writer)
{
	return (struct record_sink){ put_record, writer };
}

int spool_writer_flush(struct spool_writer *writer)
{
	if (writer->error || !writer->size)
		return writer->error;

	const size_t size = ZSTD_compress2(writer->zstd, writer->compressed,
					   sizeof(writer->compressed), writer->frame, writer->size);

	writer->error =
		ZSTD_isError(size) ? -ENOMEM : write_all(writer->fd, writer->compressed, size);
	writer->frames_written++;
	writer->size = 0;
	writer->last_time = 0;
	writer->last_gpu_time = 0;
	writer->last_serial = 0;
	forget_spellings(&writer->keys);
	forget_spellings(&writer->strings);
	return writer->error;
}

static int begin_file(struct spool_writer *writer, int fd)
{
	const uint32_t version = htole32(SPOOL_VERSION);
	unsigned char header[SPOOL_HEADER_SIZE + 1] = SPOOL_MAGIC;

	writer->fd = fd;
	writer->frames_written = 0;
	memcpy(header + SPOOL_MAGIC_SIZE, &version, sizeof(version));
	return writer->stream ? 0 : write_all(fd, header, SPOOL_HEADER_SIZE);
}

int spool_writer_move(struct spool_writer *writer, int fd)
{
	if (!spool_writer_flush(writer))
		writer->error = begin_file(writer, fd);
	writer->moves++;
	return writer->error;
}

int spool_writer_follow(struct spool_writer *writer, struct spool_writer *lead)
{
	if (writer->moves != lead->moves)
		writer->frames_written = 0;
	writer->moves = lead->moves;
	writer->fd = lead->fd;
	return spool_writer_flush(lead);
}

static int start(struct spool_writer *writer, int fd)
{
	writer->zstd = ZSTD_createCCtx();
	if (!writer->zstd ||
	    ZSTD_isError(ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel,
						COMPRESSION_LEVEL)) ||
	    ZSTD_isError(ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1)))
		return -ENOMEM;
	return begin_file(writer, fd);
}

int spool_writer_open(int fd, uint8_t stream, struct spool_writer **writer)
{
	struct spool_writer *const opened = malloc(sizeof(*opened));

	if (!opened)
		return -ENOMEM;
	/* As in the reader, the buffers' pages are left untouched until they are needed. */
	memset(opened, 0, offsetof(struct spool_writer, keys));
	memset(&opened->keys, 0, offsetof(struct dictionary, spellings));
	memset(&opened->strings, 0, offsetof(struct dictionary, spellings));
	opened->stream = stream;

	const int error = start(opened, fd);

	if (error)
		spool_writer_close(opened);
	else
		*writer = opened;
	return error;
}

void spool_writer_close(struct spool_writer *writer)
{
	if (!writer)
		return;
	ZSTD_freeCCtx(writer->zstd);
	free(writer);
}
