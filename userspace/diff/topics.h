/* The tables of `gtrace diff`: what is measured in each trace, and how a change is shown. */
#ifndef USERSPACE_DIFF_TOPICS_H
#define USERSPACE_DIFF_TOPICS_H

#include "userspace/report/reader.h"
#include "userspace/report/report.h"

/* Rows of the `run` table. */
#define WALL_TIME "wall time"
#define CPU_TIME  "CPU time"
#define GPU_WORK  "GPU work"

/* Of a row of `change`. A name that is new or gone may be noise too. */
#define SQL_IS_NOTABLE "(abs(delta_ns) >= floor_ns OR tripped NOT NULL)"

struct topic {
	struct report report; /* of its rows in `change`; see comparison.h */

	/* If not NULL, fills temporary tables for the query. */
	int (*prepare)(struct reader *reader);
	/* Of one trace, by name: domain, name, count, total_ns, avg_ns and whether estimated. */
	const char *sql;

	bool is_wait;     /* its time also grows when something else gets faster */
	bool is_on_gpu;   /* and so has little noise */
	bool is_label;    /* a new name is no new work */
	bool is_expected; /* if one trace has rows, the other should have some of the same */
};

#define TOPICS 8

extern const struct topic topics[TOPICS];

/* NULL if there is none of that name. */
const struct topic *topic_find(const char *name);

/* Yields how many instances of the range `:range` there are, a cut one as a fraction. */
extern const char topic_instances_sql[];

#endif
