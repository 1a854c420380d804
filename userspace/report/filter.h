/* Choosing threads and a stretch of time: --pid, --tid, --comm, --rank, --host and --time. */
#ifndef USERSPACE_REPORT_FILTER_H
#define USERSPACE_REPORT_FILTER_H

#include <getopt.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "correlate/why/evidence.h"

struct rank_range {
	int64_t first;
	int64_t last;
};

/* All zero chooses everything. */
struct filter {
	pid_t *pids;
	size_t pid_count;
	pid_t *tids;
	size_t tid_count;
	char *comms; /* each between commas: ",make,cc1," */
	char *hosts; /* likewise */
	struct rank_range *ranks;
	size_t rank_count;
	bool has_from;
	bool has_to;
	int64_t from_ns;
	int64_t to_ns; /* the first instant that is left out */
};

enum filter_flag {
	FILTER_PID = 0x100,
	FILTER_TID,
	FILTER_COMM,
	FILTER_RANK,
	FILTER_HOST,
	FILTER_TIME,
	FILTER_FLAG_LIMIT, /* a verb numbers its own long flags from here */
};

/* clang-format off */
#define FILTER_OPTIONS \
	{ "pid", required_argument, NULL, FILTER_PID }, \
	{ "tid", required_argument, NULL, FILTER_TID }, \
	{ "comm", required_argument, NULL, FILTER_COMM }, \
	{ "rank", required_argument, NULL, FILTER_RANK }, \
	{ "host", required_argument, NULL, FILTER_HOST }, \
	{ "time", required_argument, NULL, FILTER_TIME }
/* clang-format on */

#define FILTER_HELP                                                          \
	"  --pid PID,..        only these processes\n"                       \
	"  --tid TID,..        only these threads\n"                         \
	"  --comm NAME,..      only threads, or processes, of these names\n" \
	"  --rank N,..         only these ranks, as in 0,4-7\n"              \
	"  --host NAME,..      only these hosts\n"                           \
	"  --time A,B          only this stretch, as in 1.5s,2s or ,250ms\n"

/* Takes one of FILTER_OPTIONS. On bad input it prints one line and returns a negative errno. */
int filter_parse(struct filter *filter, int flag, const char *value);
void filter_release(struct filter *filter);

bool filter_has_all_threads(const struct filter *filter);
bool filter_has_all_time(const struct filter *filter);

/* --time, for the analysis. */
struct window filter_window(const struct filter *filter);

/* The flags to blame when nothing matches, for a message. */
const char *filter_flags_given(const struct filter *filter);

/*
 * Defines these SQL functions, which borrow the filter, and returns an SQLite result code:
 *   is_chosen(pid, tid, thread_comm, process_comm, rank, host)
 *   in_window(start, end)     some of the interval is inside --time
 *   window_ns(start, end)     how much
 *   window_cuts(start, end)   some of it is outside
 */
int filter_register(const struct filter *filter, sqlite3 *db);

#endif
