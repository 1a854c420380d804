-- Temporary tables for the stall analysis in why/, of rows that the timeline has in no useful order.
-- why_gather.sql fills them.

DROP TABLE IF EXISTS temp.why_overhead;
CREATE TEMP TABLE why_overhead (
	thread_id INTEGER, start_ns INTEGER, duration_ns INTEGER, name_id INTEGER,
	PRIMARY KEY (thread_id, start_ns)
) WITHOUT ROWID;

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

-- The view may read every operation, which is too much to do for each GPU.
DROP TABLE IF EXISTS temp.why_loss;
CREATE TEMP TABLE why_loss (gpu_id INTEGER, start_ns INTEGER, end_ns INTEGER);
CREATE INDEX temp.why_loss_by_gpu ON why_loss (gpu_id);

DROP TABLE IF EXISTS temp.why_collective;
CREATE TEMP TABLE why_collective (
	name_id INTEGER, start_ns INTEGER, gpu_id INTEGER, tie INTEGER, end_ns INTEGER,
	call_id INTEGER,
	PRIMARY KEY (name_id, start_ns, gpu_id, tie)
) WITHOUT ROWID;

DROP TABLE IF EXISTS temp.why_spin;
CREATE TEMP TABLE why_spin (
	gpu_id INTEGER, start_ns INTEGER, tie INTEGER, end_ns INTEGER, call_id INTEGER,
	late_start_ns INTEGER, late_call_id INTEGER,
	PRIMARY KEY (gpu_id, start_ns, tie)
) WITHOUT ROWID;
