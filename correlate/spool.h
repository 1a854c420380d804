/*
 * The spool: records in an append-only series of checksummed zstd frames, laid out in
 * docs/spool.md. Each frame decodes on its own, so damage costs only the frames that it touches.
 * Writer and reader use a few MB whatever the file's size. Errors are negative errno.
 */
#ifndef CORRELATE_SPOOL_H
#define CORRELATE_SPOOL_H

#include <stdbool.h>

#include "correlate/records.h"

struct spool_writer;

/*
 * Threads can write to one spool at once, each with a writer and a stream number of its own,
 * through descriptors that share their offset. Stream 0 writes the file header. `fd` stays the
 * caller's.
 */
int spool_writer_open(int fd, uint8_t stream, struct spool_writer **writer);

/* Records wait in memory until a frame is full or flushed. After one error, every call fails. */
struct record_sink spool_writer_sink(struct spool_writer *writer);
int spool_writer_flush(struct spool_writer *writer);

/* Flushes, and carries on in the empty file `fd` as if it had just been opened on that. */
int spool_writer_move(struct spool_writer *writer, int fd);

/*
 * Flushes `lead`, and has `writer`, which holds no records, carry on in the file that `lead` is in.
 * A writer that only follows is opened on -1.
 */
int spool_writer_follow(struct spool_writer *writer, struct spool_writer *lead);

/* Does not flush. Accepts NULL. */
void spool_writer_close(struct spool_writer *writer);

/* The format version, which may be newer than ours, or -EILSEQ if the file is no spool. */
int spool_version(int fd);

/* The same from the first sound frame, for a header that is damaged. It may read the whole file. */
int spool_version_of_frames(int fd);

/* Any of these may stop the reading by returning an error. All but `records` may be NULL. */
struct spool_visitor {
	struct record_sink records;
	/* Frames are missing before this point. A damaged header counts as one. */
	int (*damage)(void *context, uint64_t frames);
	int (*progress)(void *context, uint64_t bytes_done, uint64_t bytes_total);
	void *context;
	/* The file ends inside a frame, which does not count as damage. */
	int (*cut_off)(void *context);
	/* A side thread decodes a large spool meanwhile. The visits are still the caller's. */
	bool reads_ahead;
};

/* Reads what the file holds when the call begins, without moving its offset. */
int spool_read(int fd, const struct spool_visitor *visitor);

#endif
