-- What an importer presents. It creates a temporary view for each of these that its format has,
-- and the rest become empty tables here. Times are ns on the source's clock; kinds are the codes of
-- records.h. Device, context, stream and correlation ids are each process's own.

-- At most one row. `zero` is the source's time at the start of its recording, and `epoch` is what
-- makes its times count from 1970. Any may be NULL.
CREATE TEMP TABLE IF NOT EXISTS import_clock (zero, duration, epoch);

CREATE TEMP TABLE IF NOT EXISTS import_meta (key, value);

-- What the source itself says that it lacks.
CREATE TEMP TABLE IF NOT EXISTS import_notes (message);

-- Only the tasks that have events are taken from these. A process has no tid.
CREATE TEMP TABLE IF NOT EXISTS import_names (pid, tid, name);
CREATE TEMP TABLE IF NOT EXISTS import_labels (pid, tid, name);

CREATE TEMP TABLE IF NOT EXISTS import_devices (
	pid, device, uuid, name, memory, multiprocessors, compute_major, compute_minor);
CREATE TEMP TABLE IF NOT EXISTS import_streams (pid, context, stream, priority, kind);

-- Events. Each has `start`, `stop`, `pid` and `tid`; an instant stops where it starts.

CREATE TEMP TABLE IF NOT EXISTS import_calls (
	start, stop, pid, tid, name, api, correlation, result);

CREATE TEMP TABLE IF NOT EXISTS import_ops (
	start, stop, pid, tid, name, kind, correlation, device, context, stream, bytes,
	source_memory, destination_memory, graph, graph_node, grid_x, grid_y, grid_z,
	block_x, block_y, block_z, registers, static_shared, dynamic_shared);

CREATE TEMP TABLE IF NOT EXISTS import_syncs (
	start, stop, pid, tid, kind, correlation, context, stream, event);

CREATE TEMP TABLE IF NOT EXISTS import_overheads (start, stop, pid, tid, name);

-- One that `is_open` never ended. Of two with the same times, the lower `sequence` is the outer.
CREATE TEMP TABLE IF NOT EXISTS import_nested_ranges (
	start, stop, pid, tid, name, domain, is_open, sequence);

CREATE TEMP TABLE IF NOT EXISTS import_free_ranges (
	start, stop, pid, tid, name, domain, is_open, end_tid);

CREATE TEMP TABLE IF NOT EXISTS import_marks (start, stop, pid, tid, name, domain);

CREATE TEMP TABLE IF NOT EXISTS import_os_calls (start, stop, pid, tid, name, chain);

CREATE TEMP TABLE IF NOT EXISTS import_switches (start, stop, pid, tid, cpu, is_in, sequence);

CREATE TEMP TABLE IF NOT EXISTS import_samples (start, stop, pid, tid, cpu, chain);

-- The stacks of those two, which are looked up by `chain`.
CREATE TEMP TABLE IF NOT EXISTS import_os_call_frames (
	chain, depth, kind, function, module, address);
CREATE TEMP TABLE IF NOT EXISTS import_sample_frames (
	chain, depth, kind, function, module, address);
