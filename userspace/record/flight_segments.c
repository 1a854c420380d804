#include "userspace/record/flight_segments.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "correlate/carry.h"
#include "correlate/macros.h"
#include "correlate/window_files.h"
#include "userspace/record/chore.h"
#include "userspace/record/clock.h"

/* So the files hold about this share more than the window. */
#define SEGMENTS_PER_WINDOW 8
#define SEGMENT_MIN_NS      NS_PER_S
/* The window of a recorder that is killed ends up to this much earlier. */
#define SLACK_NS NS_PER_S

struct segment {
	STAILQ_ENTRY(segment) link;
	uint64_t number;
	uint64_t began;
	uint64_t size; /* once it is no longer written */
};

struct flight_segments {
	int directory;
	uint64_t length;
	uint64_t max_size;
	STAILQ_HEAD(, segment) list;
	struct segment *current;
	int fd;
	int previous_fd; /* a writer flushes to it as it moves on */
	uint64_t finished_size;
	uint64_t head_size;
	struct chore expiry;
	uint64_t expiring;
	int64_t expiry_result;
};

static uint64_t current_size(const struct flight_segments *segments)
{
	return (uint64_t)MAX(lseek(segments->fd, 0, SEEK_CUR), 0);
}

static int add_segment(struct flight_segments *segments, uint64_t number, uint64_t began)
{
	struct segment *const segment = malloc(sizeof(*segment));
	const int fd = segment ? window_segment_create(segments->directory, number) : -ENOMEM;

	if (fd < 0) {
		free(segment);
		return fd;
	}
	if (segments->current) {
		segments->current->size = current_size(segments);
		segments->finished_size += segments->current->size;
	}
	if (segments->previous_fd >= 0)
		(void)close(segments->previous_fd);
	*segment = (struct segment){ .number = number, .began = began };
	STAILQ_INSERT_TAIL(&segments->list, segment, link);
	segments->current = segment;
	segments->previous_fd = segments->fd;
	segments->fd = fd;
	return 0;
}

int flight_segments_open(int directory, uint64_t length, uint64_t max_size,
			 struct flight_segments **segments)
{
	struct flight_segments *const opened = malloc(sizeof(*opened));

	if (!opened)
		return -ENOMEM;
	*opened = (struct flight_segments){ directory, length, max_size ? max_size : UINT64_MAX,
					    .fd = -1, .previous_fd = -1 };
	STAILQ_INIT(&opened->list);

	const int error = add_segment(opened, 0, clock_now());

	if (error)
		free(opened);
	else
		*segments = opened;
	return error;
}

static void forget_oldest(struct flight_segments *segments)
{
	struct segment *const oldest = STAILQ_FIRST(&segments->list);

	STAILQ_REMOVE_HEAD(&segments->list, link);
	segments->finished_size -= oldest->size;
	free(oldest);
}

void flight_segments_close(struct flight_segments *segments)
{
	if (!segments)
		return;
	/* If it failed, the segment is simply still there. */
	(void)chore_await(&segments->expiry);
	while (!STAILQ_EMPTY(&segments->list))
		forget_oldest(segments);
	if (segments->previous_fd >= 0)
		(void)close(segments->previous_fd);
	(void)close(segments->fd);
	free(segments);
}

int flight_segments_fd(const struct flight_segments *segments)
{
	return segments->fd;
}

uint64_t flight_segments_size(const struct flight_segments *segments)
{
	return segments->head_size + segments->finished_size + current_size(segments);
}

bool flight_segments_is_full(const struct flight_segments *segments, uint64_t seal)
{
	const uint64_t span =
		MIN(MAX(segments->length / SEGMENTS_PER_WINDOW, SEGMENT_MIN_NS), CARRY_REDEFINE_NS);

	return seal - segments->current->began >= span ||
	       current_size(segments) >= segments->max_size / SEGMENTS_PER_WINDOW;
}

int flight_segments_begin_next(struct flight_segments *segments, uint64_t seal)
{
	return add_segment(segments, segments->current->number + 1, seal);
}

static void expire(void *context)
{
	struct flight_segments *const segments = context;

	segments->expiry_result = window_files_expire(segments->directory, segments->expiring);
}

static bool oldest_is_due(const struct flight_segments *segments, uint64_t needed_at)
{
	const struct segment *const next = STAILQ_NEXT(STAILQ_FIRST(&segments->list), link);
	/* Writing goes on during an expiry, and there are two heads for a moment. */
	const uint64_t size_limit = segments->max_size / 4 * 3;

	/* However large they are, the last two stay: a window needs more than one seal. */
	if (!next || next == segments->current || next->began >= needed_at)
		return false;
	return next->began + segments->length + SLACK_NS <= needed_at ||
	       flight_segments_size(segments) > size_limit;
}

int flight_segments_expire(struct flight_segments *segments, uint64_t needed_at)
{
	if (chore_has_ended(&segments->expiry)) {
		if (segments->expiry_result < 0)
			return (int)segments->expiry_result;
		segments->head_size = (uint64_t)segments->expiry_result;
		forget_oldest(segments);
	}
	if (segments->expiry.running || !oldest_is_due(segments, needed_at))
		return 0;
	segments->expiring = STAILQ_FIRST(&segments->list)->number;
	return chore_start(&segments->expiry, "gtrace-expiry", expire, segments);
}
