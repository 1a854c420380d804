/*
 * One run of `gtrace why`: the trace, its subjects, and the texts made for them. Failures are
 * remembered in the store, so the functions that make text never return NULL for one.
 */
#ifndef USERSPACE_WHY_INQUIRY_H
#define USERSPACE_WHY_INQUIRY_H

#include "correlate/why/why.h"
#include "userspace/report/straggler.h"

enum subject_kind {
	SUBJECT_GPU,
	SUBJECT_THREAD,
	SUBJECT_RANGE,
	SUBJECT_FUNCTION,
};

struct subject {
	enum subject_kind kind;
	const char *name;
	int64_t id;     /* of a GPU or a thread */
	int64_t thread; /* itself, or of a GPU the main thread of its first user; or 0 */
	struct answer answer;
	struct subject *next;
};

struct inquiry {
	struct reader *reader;
	struct store store;
	struct evidence evidence;
	struct straggler straggler; /* all zeros unless there are several ranks */
	struct subject *subjects;
	struct key_map texts;
};

/* Unknown is -1, or NULL. */
struct identity {
	int64_t thread_id;
	int64_t process_id;
	int64_t pid;
	int64_t tid;
	int64_t rank;
	const char *comm;
	const char *label;
	const char *host;
};

void inquiry_open(struct inquiry *inquiry, struct reader *reader);
void inquiry_close(struct inquiry *inquiry);

/* Adds a subject with an empty answer. NULL after a failure. */
struct subject *inquiry_add(struct inquiry *inquiry, enum subject_kind kind, const char *name,
			    int64_t id);

/* Texts last as long as the inquiry. */
__attribute__((format(printf, 2, 3))) const char *inquiry_printf(struct inquiry *inquiry,
								 const char *format, ...);

/* These two give NULL for an id of 0. */
const char *inquiry_name(struct inquiry *inquiry, int64_t name);
const char *inquiry_path(struct inquiry *inquiry, int64_t file);

struct identity inquiry_identify(struct inquiry *inquiry, int64_t thread);

/* As reports show it, until another is read. NULL for an id of 0. */
const struct callstack *inquiry_stack(struct inquiry *inquiry, int64_t stack);

/* The user's own place in that stack, or NULL. */
const struct place *inquiry_site(struct inquiry *inquiry, int64_t stack);

static inline int64_t subject_window_ns(const struct subject *subject)
{
	return subject->answer.span.end - subject->answer.span.start;
}

/* A GPU that is idle so little has nothing to blame. */
static inline bool subject_is_healthy(const struct subject *subject)
{
	return subject->kind == SUBJECT_GPU &&
	       subject->answer.findings.ns < subject_window_ns(subject) / 20;
}

#endif
