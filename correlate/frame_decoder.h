/* The content of one frame of a spool, as records. Nothing in it is trusted. */
#ifndef CORRELATE_FRAME_DECODER_H
#define CORRELATE_FRAME_DECODER_H

#include <stddef.h>

#include "correlate/spool_format.h"

/* No record takes more of `spare`. */
#define FRAME_SPARE_MAX ((sizeof(struct histogram) + sizeof(struct key_list)) / sizeof(uint64_t))

struct frame_decoder {
	uint64_t version;
	uint8_t stream;
	uint64_t number;

	const unsigned char *next;
	const unsigned char *end;
	bool malformed; /* from then on, there are no more records */
	uint64_t last_time;
	uint64_t last_gpu_time;
	uint64_t last_serial;
	size_t key_count;
	size_t string_count;
	uint64_t keys[FRAME_DICTIONARY_MAX];
	const char *strings[FRAME_DICTIONARY_MAX];
	uint64_t *spare; /* the caller's: where the next histogram or list of keys goes */
};

/* Reads the version, the stream and the number. False if they are not there. */
bool frame_decoder_begin(struct frame_decoder *decoder, const unsigned char *content, size_t size);

/* False at the end, and at a malformed record. It points into the content and `spare`. */
bool frame_decoder_next(struct frame_decoder *decoder, struct record *record);

#endif
