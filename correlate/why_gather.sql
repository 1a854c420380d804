-- Fills the tables of why.sql.

INSERT OR IGNORE INTO why_overhead
SELECT thread_id, start_ns, duration_ns, name_id FROM gpu_overhead;

INSERT OR IGNORE INTO why_stream_wait
SELECT process_id, stream, start_ns FROM gpu_sync WHERE kind = 2;

INSERT INTO why_loss SELECT gpu_id, start_ns, end_ns FROM gpu_losses;

WITH nccl AS (SELECT id FROM string WHERE text GLOB 'nccl*' OR text GLOB 'void nccl*')
INSERT OR IGNORE INTO why_collective
SELECT name_id, start_ns, gpu_id, tie, start_ns + duration_ns, call_id FROM gpu_op
WHERE name_id IN nccl
-- As part of the WHERE, this would be tried for every row.
LIMIT iif((SELECT count(*) FROM gpu) > 1 AND EXISTS (SELECT 1 FROM nccl), -1, 0);

-- A collective's kernel spins until the last rank's has started, and they all end together. A
-- kernel of the next collective may also start before this one ends, but it ends further from this
-- one than the two overlap. The search goes back from the end, so its first try is mostly right.
WITH slack (ns) AS MATERIALIZED (
	SELECT 20000
		+ ifnull((SELECT max(ifnull(bracket_error_ns, 0) + ifnull(causality_error_ns, 0)) FROM gpu), 0)
		+ ifnull((SELECT max(clock_error_ns) FROM input WHERE clock_error_ns <= 1000000), 0))
INSERT OR IGNORE INTO why_spin
SELECT own.gpu_id, own.start_ns, own.tie, own.end_ns, own.call_id, late.start_ns, late.call_id
FROM slack CROSS JOIN why_collective own CROSS JOIN why_collective late
WHERE late.name_id = own.name_id AND (late.start_ns, late.gpu_id, late.tie) = (
	SELECT start_ns, gpu_id, tie FROM why_collective x
	WHERE x.name_id = own.name_id AND x.start_ns > own.start_ns + slack.ns AND x.start_ns < own.end_ns
		AND x.gpu_id <> own.gpu_id
		AND abs(x.end_ns - own.end_ns) <= min(own.end_ns - x.start_ns + 20000, 1000000)
	ORDER BY x.start_ns DESC LIMIT 1);
