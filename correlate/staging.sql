-- Temporary tables, which hold what would otherwise grow in memory until the last pass.

CREATE TEMP TABLE string_key (key BLOB PRIMARY KEY, id INTEGER) WITHOUT ROWID;
CREATE TEMP TABLE row_key (kind INTEGER, key INTEGER, id INTEGER, PRIMARY KEY (kind, key))
WITHOUT ROWID;

-- The waits whose stack was taken while they were going on.
CREATE TEMP TABLE open_wait (thread_id INTEGER, start_ns INTEGER);

-- The thread that ended its process, and the process's status.
CREATE TEMP TABLE last_exit (thread_id INTEGER PRIMARY KEY, status INTEGER);

CREATE TEMP TABLE client (
	id INTEGER PRIMARY KEY, pid INTEGER, comm TEXT, time_ns INTEGER, uses_cuda INTEGER,
	bracket_error_ns INTEGER, process_id INTEGER
);

CREATE TEMP TABLE client_device (
	client INTEGER, device INTEGER, uuid TEXT, name TEXT, gpu_id INTEGER,
	PRIMARY KEY (client, device)
);

CREATE TEMP TABLE client_call (
	id INTEGER PRIMARY KEY, client INTEGER, own_tid INTEGER, start_ns INTEGER, end_ns INTEGER,
	name_id INTEGER, api INTEGER, correlation INTEGER, ret INTEGER
);

CREATE TEMP TABLE client_op (
	client INTEGER, device INTEGER, context INTEGER, stream INTEGER, kind INTEGER,
	name_id INTEGER, symbol_id INTEGER, start_ns INTEGER, end_ns INTEGER, bytes INTEGER,
	correlation INTEGER
);

CREATE TEMP TABLE client_range (
	client INTEGER, own_tid INTEGER, start_ns INTEGER, end_ns INTEGER, name_id INTEGER,
	domain_id INTEGER, depth INTEGER, unfinished INTEGER
);

CREATE TEMP TABLE client_diagnostic (
	severity INTEGER, code TEXT, client INTEGER, start_ns INTEGER, end_ns INTEGER,
	count INTEGER, message TEXT
);
