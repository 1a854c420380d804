-- Temporary tables for the stall analysis in why/, of rows that the timeline has in no useful order.

DROP TABLE IF EXISTS temp.why_overhead;
CREATE TEMP TABLE why_overhead (
	thread_id INTEGER, start_ns INTEGER, duration_ns INTEGER, name_id INTEGER,
	PRIMARY KEY (thread_id, start_ns)
) WITHOUT ROWID;
INSERT OR IGNORE INTO why_overhead
SELECT thread_id, start_ns, duration_ns, name_id FROM gpu_overhead;

-- ranges.c fills it.
DROP TABLE IF EXISTS temp.why_operator;
CREATE TEMP TABLE why_operator (
	thread_id INTEGER, start_ns INTEGER, duration_ns INTEGER, name_id INTEGER,
	is_operator INTEGER,
	PRIMARY KEY (thread_id, start_ns)
) WITHOUT ROWID;

DROP TABLE IF EXISTS temp.why_stream_wait;
CREATE TEMP TABLE why_stream_wait (
	process_id INTEGER, stream INTEGER, start_ns INTEGER,
	PRIMARY KEY (process_id, stream, start_ns)
) WITHOUT ROWID;
INSERT OR IGNORE INTO why_stream_wait
SELECT process_id, stream, start_ns FROM gpu_sync WHERE kind = 2;

-- The view may read every operation, which is too much to do for each GPU.
DROP TABLE IF EXISTS temp.why_loss;
CREATE TEMP TABLE why_loss AS SELECT gpu_id, start_ns, end_ns FROM gpu_losses;
CREATE INDEX temp.why_loss_by_gpu ON why_loss (gpu_id);

DROP TABLE IF EXISTS temp.why_collective;
CREATE TEMP TABLE why_collective (
	name_id INTEGER, end_ns INTEGER, gpu_id INTEGER, tie INTEGER, start_ns INTEGER,
	call_id INTEGER,
	PRIMARY KEY (name_id, end_ns, gpu_id, tie)
) WITHOUT ROWID;
WITH nccl AS (SELECT id FROM string WHERE text GLOB 'nccl*' OR text GLOB 'void nccl*')
INSERT OR IGNORE INTO why_collective
SELECT name_id, start_ns + duration_ns, gpu_id, tie, start_ns, call_id FROM gpu_op
WHERE (SELECT count(*) FROM gpu) > 1 AND EXISTS (SELECT 1 FROM nccl) AND name_id IN nccl;

-- A collective's kernel spins until the last rank's has started, and they all end together. A
-- kernel of the next collective may also start before this one ends, but it ends further from this
-- one than the two overlap.
DROP TABLE IF EXISTS temp.why_spin;
CREATE TEMP TABLE why_spin (
	gpu_id INTEGER, start_ns INTEGER, tie INTEGER, end_ns INTEGER, call_id INTEGER,
	late_start_ns INTEGER, late_call_id INTEGER,
	PRIMARY KEY (gpu_id, start_ns, tie)
) WITHOUT ROWID;
INSERT OR IGNORE INTO why_spin
SELECT own.gpu_id, own.start_ns, own.tie, own.end_ns, own.call_id, max(late.start_ns), late.call_id
FROM why_collective own CROSS JOIN why_collective late
WHERE late.name_id = own.name_id AND late.end_ns BETWEEN own.end_ns - 1000000 AND own.end_ns + 1000000
	AND late.gpu_id <> own.gpu_id AND late.start_ns < own.end_ns
	AND abs(late.end_ns - own.end_ns) <= own.end_ns - late.start_ns + 20000
	AND late.start_ns > own.start_ns + 20000 + ifnull(
		(SELECT max(ifnull(bracket_error_ns, 0) + ifnull(causality_error_ns, 0)) FROM gpu), 0)
		+ ifnull((SELECT max(clock_error_ns) FROM input), 0)
GROUP BY own.name_id, own.end_ns, own.gpu_id, own.tie;
