-- Temporary tables for merge/. An input is known by its place among the files, from 1.

CREATE TEMP TABLE input_property (input INTEGER, key TEXT, value, PRIMARY KEY (key, input))
WITHOUT ROWID;

-- `rank` is the lowest of its processes'. Inputs of one `space` mean one task by one pid.
-- `fingerprint` tells one recording from another.
CREATE TEMP TABLE input_fact (
	input INTEGER PRIMARY KEY, rank INTEGER, samples INTEGER, fingerprint TEXT, space INTEGER
);
CREATE INDEX temp.input_by_fingerprint ON input_fact (fingerprint);

CREATE TEMP VIEW surveyed AS
SELECT input_fact.*,
	(SELECT value FROM input_property p WHERE key = 'host' AND p.input = input_fact.input) AS host,
	(SELECT value FROM input_property p WHERE key = 'boot_id' AND p.input = input_fact.input) AS boot,
	(SELECT value FROM input_property p WHERE key = 'pid_namespace' AND p.input = input_fact.input)
		AS namespace,
	(SELECT value FROM input_property p WHERE key = 'scope' AND p.input = input_fact.input) AS scope,
	(SELECT value FROM input_property p WHERE key = 'sample_hz' AND p.input = input_fact.input) AS hz,
	(SELECT value FROM input_property p WHERE key = 'start_wall_ns' AND p.input = input_fact.input)
		AS wall,
	(SELECT value FROM input_property p WHERE key = 'start_monotonic_ns'
		AND p.input = input_fact.input) AS monotonic,
	(SELECT value FROM input_property p WHERE key = 'duration_ns' AND p.input = input_fact.input)
		AS duration
FROM input_fact;

CREATE TEMP TABLE input_gpu (
	input INTEGER, own_id INTEGER, uuid TEXT, gpu_id INTEGER, PRIMARY KEY (input, own_id)
);

-- When each input saw a task that is in the merged timeline. `owner` is a process's space, and a
-- thread's process.
CREATE TEMP TABLE sighting (
	is_thread INTEGER, owner INTEGER, number INTEGER, id INTEGER, input INTEGER, start_ns INTEGER,
	end_ns INTEGER, traced INTEGER, rank INTEGER
);
CREATE INDEX temp.sighting_by_number ON sighting (is_thread, owner, number);
CREATE INDEX temp.sighting_by_id ON sighting (is_thread, id, input);

-- An input has given a table rows of a thread or a process, and so has said all until its end.
CREATE TEMP TABLE coverage (
	table_number INTEGER, owner INTEGER, input INTEGER, end_ns INTEGER,
	PRIMARY KEY (table_number, owner, input)
) WITHOUT ROWID;
