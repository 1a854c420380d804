/* What a thread was waiting for, and whether it was merely idle. docs/reports.md has the rules. */
#ifndef USERSPACE_REPORT_WAITS_H
#define USERSPACE_REPORT_WAITS_H

/* clang-format off */
#define SQL_CONTENDED_KINDS "('mutex', 'rwlock', 'gil', 'python-lock', 'libc')"

/* For a row of `call_groups`. A poll that found something was a wait for I/O. */
#define SQL_WAITS_FOR_WORK \
	" CASE WHEN name GLOB 'futex*' THEN stack_id NOT NULL" \
	"    AND wait_kind(function, stack_id) IN ('condition', 'semaphore', 'futex')" \
	"  WHEN name GLOB '*poll*' OR name GLOB '*select*' THEN ifnull(ret_sign, 0) <= 0" \
	"  ELSE name IN ('accept', 'accept4', 'pause', 'rt_sigtimedwait', 'rt_sigsuspend') END "

/*
 * A table for a WITH clause: the chosen threads that are idle. Without --time, the totals rule
 * out the busy ones before any of their calls are read.
 */
#define SQL_IDLE_THREADS \
	" idle_thread AS MATERIALIZED (" \
	"  SELECT thread_id FROM (" \
	"    SELECT thread_id, 0.9 * window_ns(start_ns, end_ns) AS most_ns FROM threads" \
	"    WHERE tid <> pid AND thread_id IN chosen_threads" \
	"  ) AS t JOIN thread_totals USING (thread_id)" \
	"  WHERE CASE WHEN most_ns > 0 AND (NOT :all_time OR sleeping_ns >= most_ns / 2) THEN (" \
	"    SELECT total(ns) FROM call_groups AS s" \
	"    WHERE s.thread_id = t.thread_id AND in_time" \
	"      AND" SQL_WAITS_FOR_WORK ") >= most_ns END" \
	") "

/* For a row of `call_groups`, after SQL_IDLE_THREADS. */
#define SQL_CALL_IS_IDLE " (thread_id IN idle_thread AND" SQL_WAITS_FOR_WORK ") "

/* Tables for a WITH clause. The last, `off_cpu`, sums up the chosen spells off a CPU. */
#define SQL_OFF_CPU \
	SQL_IDLE_THREADS \
	", idle_stack AS MATERIALIZED (" \
	"  SELECT DISTINCT thread_id, ifnull(stack_id, -1) FROM call_groups WHERE" SQL_CALL_IS_IDLE \
	"), off_cpu AS (" \
	"  SELECT thread_id, state, stack_id, idle, sum(count) AS count, sum(ns) AS ns," \
	"    max(max_ns) AS max_ns" \
	"  FROM (" \
	"    SELECT *, state = 'sleeping'" \
	"      AND (thread_id, ifnull(stack_id, -1)) IN idle_stack AS idle" \
	"    FROM (" \
	"      SELECT thread_id, state, stack_id, count, ns, max_ns" \
	"      FROM wait_groups WHERE thread_id IN chosen_threads AND in_time LIMIT -1)" \
	"  ) GROUP BY thread_id, state, stack_id" \
	") "
/* clang-format on */

#endif
