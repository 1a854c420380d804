#include "userspace/progress.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "userspace/writable.h"

#define FIRST_DRAW_MS 300
#define REDRAW_MS     100
#define BAR_WIDTH     20
#define LINE_WIDTH    48

static uint64_t now_ms(void)
{
	struct timespec now = { 0 };

	(void)clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void draw(struct progress *progress, enum convert_stage stage, double fraction)
{
	static const char bar[BAR_WIDTH + 1] = "####################";
	const int filled = (int)(fraction * BAR_WIDTH);

	/* A bar stuck at 100% would look like a hang, so the last pass has a sign of life. */
	if (stage == CONVERT_READING)
		(void)fprintf(stderr, "\rgtrace: converting [%-*.*s] %3d%%", BAR_WIDTH, filled, bar,
			      (int)(fraction * 100));
	else
		(void)fprintf(stderr, "\r%*s\rgtrace: joining and indexing %c", LINE_WIDTH, "",
			      "|/-\\"[progress->draws % 4]);
	progress->draws++;
}

static bool report(void *context, enum convert_stage stage, double fraction)
{
	struct progress *const progress = context;
	const uint64_t now = now_ms();

	if (!progress->is_hidden && now >= progress->next_draw_ms) {
		progress->next_draw_ms = now + REDRAW_MS;
		/* In the background, the terminal belongs to someone else. */
		if (tcgetpgrp(STDERR_FILENO) == getpgrp() && is_writable_within(STDERR_FILENO, 0))
			draw(progress, stage, fraction);
	}
	return !progress->may_continue || progress->may_continue(progress->context);
}

struct convert_progress progress_begin(struct progress *progress)
{
	progress->next_draw_ms = now_ms() + FIRST_DRAW_MS;
	return (struct convert_progress){ report, progress };
}

void progress_erase(struct progress *progress)
{
	if (progress->draws && is_writable_within(STDERR_FILENO, 0))
		(void)fprintf(stderr, "\r%*s\r", LINE_WIDTH, "");
	progress->draws = 0;
}
