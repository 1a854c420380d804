/* What the spool's writer and reader agree on. docs/spool.md is the specification. */
#ifndef CORRELATE_SPOOL_FORMAT_H
#define CORRELATE_SPOOL_FORMAT_H

#include <stdbool.h>
#include <stdint.h>

#include "correlate/format.h"
#include "correlate/record_layout.h"

/* A skippable zstd frame of 12 bytes: our name, then the version as 4 little-endian bytes. */
#define SPOOL_MAGIC      "\x50\x2a\x4d\x18\x0c\x00\x00\x00GTRSPOOL"
#define SPOOL_MAGIC_SIZE 16

/* How every other zstd frame starts. */
#define FRAME_MAGIC      "\x28\xb5\x2f\xfd"
#define FRAME_MAGIC_SIZE 4

/* A header with a higher version, or with 0, is damaged. */
#define SPOOL_VERSION_MAX 127

/* A frame's content starts with its stream, plus this for each version after the first. */
#define SPOOL_STREAMS 256
/* Centuries of recording. It keeps sums of missing frames from overflowing. */
#define FRAME_NUMBER_MAX (UINT64_C(1) << 40)

/* Limits for one frame, before compression. */
#define FRAME_SIZE_MAX       (1U << 20)
#define FRAME_DICTIONARY_MAX 4096

/* A key or string is a reference: none, spelled out here, or an earlier one of this frame. */
enum reference {
	REFERENCE_NONE,
	REFERENCE_NEW,
	REFERENCE_FIRST_KNOWN,
};

static inline uint64_t zigzag(uint64_t value)
{
	return value << 1 ^ -(value >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

#endif
