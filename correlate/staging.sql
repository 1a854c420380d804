-- Temporary tables, which hold what would otherwise grow in memory until the last pass.

CREATE TEMP TABLE string_key (key BLOB PRIMARY KEY, id INTEGER) WITHOUT ROWID;
CREATE TEMP TABLE row_key (kind INTEGER, key INTEGER, id INTEGER, PRIMARY KEY (kind, key))
WITHOUT ROWID;

-- The waits whose stack was taken while they were going on.
CREATE TEMP TABLE open_wait (
	thread_id INTEGER, start_ns INTEGER, stack_id INTEGER, function_id INTEGER,
	PRIMARY KEY (thread_id, start_ns)
) WITHOUT ROWID;

-- The thread that ended its process, and the process's status.
CREATE TEMP TABLE last_exit (thread_id INTEGER PRIMARY KEY, status INTEGER);

CREATE TEMP TABLE process_rank (
	process_id INTEGER, time_ns INTEGER, rank INTEGER, PRIMARY KEY (process_id, time_ns)
) WITHOUT ROWID;

CREATE TEMP TABLE has_driver (process_id INTEGER PRIMARY KEY);

CREATE TEMP TABLE client (
	id INTEGER PRIMARY KEY, pid INTEGER, comm TEXT, time_ns INTEGER, uses_cuda INTEGER,
	bracket_error_ns INTEGER, end_ns INTEGER, process_id INTEGER
);

CREATE TEMP TABLE client_device (
	client INTEGER, device INTEGER, uuid TEXT, name TEXT, memory_bytes INTEGER,
	multiprocessors INTEGER, compute_major INTEGER, compute_minor INTEGER, gpu_id INTEGER,
	PRIMARY KEY (client, device)
);

-- The tids that a client's calls and pushes name, and the contexts that its operations do.
CREATE TEMP TABLE used_tid (client INTEGER, own_tid INTEGER, UNIQUE (client, own_tid));
CREATE TEMP TABLE used_context (
	client INTEGER, context INTEGER, device INTEGER, UNIQUE (client, context, device)
);

-- How a client's operations on one device matched their launches.
CREATE TEMP TABLE device_match (
	process_id INTEGER, gpu_id INTEGER, matched INTEGER, unmatched INTEGER, violations INTEGER,
	error_ns INTEGER
);

-- Operations that came with no times, which is what a forced flush makes of unfinished ones.
CREATE TEMP TABLE client_timeless (client INTEGER, call_id INTEGER);

CREATE TEMP TABLE client_range_start (
	client INTEGER, range INTEGER, own_tid INTEGER, time_ns INTEGER, name_id INTEGER,
	domain_id INTEGER
);

CREATE TEMP TABLE client_range_end (
	client INTEGER, range INTEGER, own_tid INTEGER, time_ns INTEGER, PRIMARY KEY (client, range)
) WITHOUT ROWID;

CREATE TEMP TABLE client_mark (
	client INTEGER, own_tid INTEGER, time_ns INTEGER, name_id INTEGER, domain_id INTEGER
);

CREATE TEMP TABLE client_thread_name (
	client INTEGER, own_tid INTEGER, name TEXT, PRIMARY KEY (client, own_tid)
);

CREATE TEMP TABLE client_context (
	client INTEGER, context INTEGER, device INTEGER, PRIMARY KEY (client, context)
) WITHOUT ROWID;

CREATE TEMP TABLE client_stream (
	client INTEGER, context INTEGER, stream INTEGER, priority INTEGER, kind TEXT,
	PRIMARY KEY (client, context, stream)
) WITHOUT ROWID;

CREATE TEMP TABLE client_sync (
	client INTEGER, call_id INTEGER, start_ns INTEGER, end_ns INTEGER, context INTEGER,
	stream INTEGER, event INTEGER, kind INTEGER
);

CREATE TEMP TABLE client_overhead (
	client INTEGER, own_tid INTEGER, start_ns INTEGER, end_ns INTEGER, name_id INTEGER
);

CREATE TEMP TABLE client_allocation (
	client INTEGER, call_id INTEGER, time_ns INTEGER, device INTEGER, is_release INTEGER,
	memory INTEGER, address INTEGER, bytes INTEGER
);

CREATE TEMP TABLE cuda_stack (
	thread_id INTEGER, correlation INTEGER, time_ns INTEGER, stack_id INTEGER,
	PRIMARY KEY (thread_id, correlation, time_ns)
) WITHOUT ROWID;

CREATE TEMP TABLE client_diagnostic (
	severity INTEGER, code TEXT, client INTEGER, start_ns INTEGER, end_ns INTEGER,
	count INTEGER, message TEXT
);
