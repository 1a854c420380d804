#include "correlate/frame_decoder.h"

#include <endian.h>
#include <string.h>

#include "correlate/macros.h"

/* From here on, the take functions return zeros. */
static uint64_t give_up(struct frame_decoder *decoder)
{
	decoder->malformed = true;
	decoder->next = decoder->end;
	return 0;
}

static uint64_t take_long_varint(struct frame_decoder *decoder)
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

static inline uint64_t take_varint(struct frame_decoder *decoder)
{
	return decoder->next < decoder->end && *decoder->next < 0x80 ? *decoder->next++
								     : take_long_varint(decoder);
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
	struct histogram *const histogram = (struct histogram *)decoder->spare;

	decoder->spare += HISTOGRAM_BUCKETS;
	*histogram = (struct histogram){ 0 };
	for (uint64_t position = take_varint(decoder); position; position = take_varint(decoder)) {
		if (position <= HISTOGRAM_BUCKETS)
			histogram->counts[position - 1] = take_varint(decoder);
		else
			(void)give_up(decoder);
	}
	return histogram;
}

static const struct key_list *take_keys(struct frame_decoder *decoder)
{
	struct key_list *const list = (struct key_list *)decoder->spare;
	const uint64_t count = take_varint(decoder);

	list->count = count <= RECORD_KEYS_MAX ? count : give_up(decoder);
	decoder->spare += 1 + list->count;
	for (size_t i = 0; i < list->count; i++)
		list->keys[i] = take_key(decoder);
	return list;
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
	case FIELD_SERIAL:
		value = decoder->last_serial += unzigzag(take_varint(decoder));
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

bool frame_decoder_begin(struct frame_decoder *decoder, const unsigned char *content, size_t size)
{
	decoder->next = content;
	decoder->end = content + size;
	decoder->malformed = false;
	decoder->last_time = decoder->last_gpu_time = decoder->last_serial = 0;
	decoder->key_count = decoder->string_count = 0;

	const uint64_t first = take_varint(decoder);

	decoder->version = 1 + first / SPOOL_STREAMS;
	decoder->stream = (uint8_t)(first % SPOOL_STREAMS);
	decoder->number = take_varint(decoder);
	return !decoder->malformed;
}

/* An older writer gives fewer fields, and the rest stay zero. */
bool frame_decoder_next(struct frame_decoder *decoder, struct record *record)
{
	if (decoder->next == decoder->end)
		return false;

	const uint64_t kind = take_varint(decoder);
	const uint64_t count = take_varint(decoder);

	if (kind == 0 || kind >= RECORD_KIND_LIMIT)
		return give_up(decoder);
	memset(record, 0, sizeof(*record));
	record->kind = (enum record_kind)kind;
	for (uint64_t i = 0; i < count && !decoder->malformed; i++) {
		const struct field *const field = &record_layouts[kind][i];

		take_field(decoder, field->type, (char *)record + field->offset);
	}
	return !decoder->malformed;
}
