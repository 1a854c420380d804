#include "correlate/window.h"

#include <errno.h>
#include <sys/stat.h>

#include "correlate/carry.h"
#include "correlate/carry_rules.h"
#include "correlate/macros.h"
#include "correlate/window_opening.h"

struct window {
	const struct window_files *files;
	const struct spool_visitor *visitor;
	struct carry *carry;
	uint64_t wanted_start;
	uint64_t start; /* 0 if the window reaches back to the recording's start */
	uint64_t end;
	uint64_t seal; /* the last one that this pass has read */
	uint64_t bytes_done;
	uint64_t bytes_total;
};

int window_report_damage(const struct record_sink *sink)
{
	const struct record_diagnostic damage = {
		.severity = SEVERITY_ERROR,
		.code = "window-damaged",
		.message =
			"the flight recorder's files were damaged, so events or names may be missing; check the storage",
	};

	return record_put(sink, &(struct record){ RECORD_DIAGNOSTIC, .diagnostic = damage });
}

/* Folding */

static int put_in_carry(void *carry, const struct record *record)
{
	return carry_put(carry, record);
}

static int put_damage_in_carry(void *carry, uint64_t frames)
{
	(void)frames;
	return window_report_damage(&(struct record_sink){ put_in_carry, carry });
}

static int fold_file(struct carry *carry, int fd)
{
	const struct spool_visitor visitor = { .records = { put_in_carry, carry },
					       .damage = put_damage_in_carry,
					       .context = carry };

	return fd < 0 ? 0 : spool_read(fd, &visitor);
}

int window_fold(int head, int segment, int output)
{
	struct carry *const carry = carry_new();
	struct spool_writer *writer = NULL;
	int error = carry ? fold_file(carry, head) : -ENOMEM;

	if (!error)
		error = fold_file(carry, segment);
	if (!error)
		error = spool_writer_open(output, 0, &writer);
	if (!error) {
		const struct record_sink sink = spool_writer_sink(writer);

		error = carry_save(carry, &sink);
	}
	if (!error)
		error = spool_writer_flush(writer);
	spool_writer_close(writer);
	carry_free(carry);
	return error;
}

/* Finding the start */

static int note_end(void *context, const struct record *record)
{
	uint64_t *const end = context;

	if (record->kind == RECORD_SEAL || record->kind == RECORD_WATERMARK ||
	    record->kind == RECORD_STOP)
		*end = MAX(*end, carry_time(carry_rule_of(record), record));
	return 0;
}

static int note_start(void *context, const struct record *record)
{
	struct window *const window = context;

	if (record->kind != RECORD_SEAL)
		return 0;

	const bool is_early_enough = record->seal.time <= window->wanted_start;

	/* What has expired cannot be in the window, even if that makes it shorter. */
	if (is_early_enough || (!window->start && window->files->head >= 0))
		window->start = record->seal.time;
	return is_early_enough ? 0 : -EALREADY;
}

static int find_start(struct window *window, uint64_t length)
{
	const struct window_files *const files = window->files;
	uint64_t end = window->end == WINDOW_TO_THE_END ? 0 : window->end;
	int error = 0;

	for (size_t i = files->count; !error && !end && i > 0; i--)
		error = spool_read(files->segments[i - 1],
				   &(struct spool_visitor){ .records = { note_end, &end } });
	window->wanted_start = end - MIN(length, end);
	for (size_t i = 0; !error && i < files->count; i++)
		error = spool_read(files->segments[i],
				   &(struct spool_visitor){ .records = { note_start, window } });
	if (error && error != -EALREADY)
		return error;
	return files->head >= 0 && !window->start ? -ENODATA : 0;
}

/* The two passes: what comes before the start may lie anywhere in the files. */

static bool precedes(struct window *window, const struct record *record)
{
	const uint64_t time = carry_time(carry_rule_of(record), record);

	if (record->kind == RECORD_SEAL)
		window->seal = time;
	return time ? time <= window->start : window->seal < window->start;
}

static int fold_if_before(void *context, const struct record *record)
{
	struct window *const window = context;

	return precedes(window, record) ? carry_put(window->carry, record) : 0;
}

static bool follows(const struct window *window, const struct record *record)
{
	const struct carry_rule *const rule = carry_rule_of(record);

	/* Losses are never hidden, even if some of them may lie beyond the end. */
	if (record->kind == RECORD_DIAGNOSTIC)
		return record->diagnostic.start >= window->end;
	if (rule->time)
		return !rule->comes_late && carry_number(record, rule->time) > window->end;
	/* Its thread or process may have begun after the end. */
	return window->seal >= window->end &&
	       (rule->owner == OWNER_THREAD || rule->owner == OWNER_PROCESS);
}

static int pass_if_within(void *context, const struct record *record)
{
	struct window *const window = context;

	if (precedes(window, record) || follows(window, record))
		return 0;

	struct record clipped = *record;

	window_clip(&clipped, window->start, window->end);
	return carry_send_defined(window->carry, &clipped, &window->visitor->records);
}

static int pass_damage(void *context, uint64_t frames)
{
	const struct window *const window = context;
	const struct spool_visitor *const visitor = window->visitor;

	return window->seal < window->start ? window_report_damage(&visitor->records)
					    : visitor->damage(visitor->context, frames);
}

static int pass_progress(void *context, uint64_t bytes_done, uint64_t bytes_total)
{
	const struct window *const window = context;
	const struct spool_visitor *const visitor = window->visitor;

	(void)bytes_total;
	return visitor->progress(visitor->context,
				 MIN(window->bytes_done + bytes_done, window->bytes_total),
				 window->bytes_total);
}

/* The first pass is quick beside the second, so it only gives the visitor a chance to cancel. */
static int pass_no_progress(void *context, uint64_t bytes_done, uint64_t bytes_total)
{
	(void)bytes_done;
	return pass_progress(context, 0, bytes_total);
}

static uint64_t size_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : (uint64_t)status.st_size;
}

static int open_window(struct window *window)
{
	const struct window_files *const files = window->files;
	const struct spool_visitor visitor = { .records = { fold_if_before, window },
					       .progress = pass_no_progress,
					       .context = window };
	int error = fold_file(window->carry, files->head);

	for (size_t i = 0; !error && i < files->count; i++)
		error = spool_read(files->segments[i], &visitor);
	window->seal = 0;
	if (!error)
		error = carry_settle(window->carry);
	return error ? error
		     : window_opening_send(window->carry, window->start,
					   window->start > window->wanted_start,
					   &window->visitor->records);
}

int window_read(const struct window_files *files, uint64_t length, uint64_t end,
		const struct spool_visitor *visitor)
{
	struct window window = { files, visitor, carry_new(), .end = end, .bytes_total = 1 };
	const struct spool_visitor second_pass = { .records = { pass_if_within, &window },
						   .damage = pass_damage,
						   .progress = pass_progress,
						   .context = &window,
						   .reads_ahead = visitor->reads_ahead };
	int error = window.carry ? find_start(&window, length) : -ENOMEM;

	for (size_t i = 0; i < files->count; i++)
		window.bytes_total += size_of(files->segments[i]);
	if (!error && window.start)
		error = open_window(&window);
	for (size_t i = 0; !error && i < files->count; i++) {
		error = spool_read(files->segments[i], &second_pass);
		window.bytes_done += size_of(files->segments[i]);
	}
	carry_free(window.carry);
	return error;
}
