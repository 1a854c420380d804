"""Reports on a real recording, checked against what the job did and against plain SQL."""

import statistics
import sys
from collections import Counter

import pytest

from harness import MS, gtrace, record, report

JOB = """
import multiprocessing, os, select

def work():
    for _ in range(1000):
        os.getppid()
    for _ in range(3):
        select.select([], [], [], 0.02)
    for _ in range(7):
        os.access("absent", os.F_OK)

workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(2)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
    print(worker.pid)
"""


@pytest.fixture
def trace(bpf):
    return record("--", sys.executable, "-c", JOB)


def test_syscalls_are_what_each_worker_called(trace):
    pids = trace.run.stdout.split()
    assert len(pids) == 2
    for pid in pids:
        rows = {row["name"]: row for row in report("syscalls", "--pid", pid)}
        assert rows["getppid"]["count"] == 1000
        assert sum(row["errors"] for name, row in rows.items() if "access" in name) == 7
        name, start_ns = trace.rows(
            "SELECT name, start_ns FROM syscalls WHERE pid = ? AND end_ns - start_ns >= ? "
            "AND name LIKE '%select%'", int(pid), 19 * MS)[0]
        sleeps = trace.column(
            "SELECT end_ns - start_ns FROM syscalls WHERE pid = ? AND name = ?", int(pid), name)
        assert (rows[name]["count"], rows[name]["median_estimated"]) == (3, False)
        assert rows[name]["median_ns"] == statistics.median(sleeps)
        window = f"{start_ns + MS}ns,{start_ns + 3 * MS}ns"
        (cut,) = report("syscalls", "--pid", pid, "--time", window)
        assert (cut["name"], cut["total_ns"], cut["total_estimated"]) == (name, 2 * MS, False)


def test_a_window_around_everything_changes_nothing(trace):
    for name in ("sched", "syscalls"):
        windowed = report(name, "--time", "0,1h")
        assert len(windowed) >= 3
        assert windowed == [pytest.approx(row, rel=1e-6, abs=0.11) for row in report(name)]
    assert {row["thread_id"]: row["lifetime_ns"] for row in report("sched")} == dict(
        trace.rows("SELECT thread_id, end_ns - start_ns FROM threads WHERE traced")
    )


def test_the_overview_and_the_script_cover_the_recording(trace):
    overview = gtrace("report").stdout
    assert "3 processes, 3 threads" in overview and len(overview.splitlines()) <= 40
    assert all(f" {pid} " in overview for pid in trace.run.stdout.split())

    lines = gtrace("script").stdout.splitlines()
    views = "thread_events", "thread_states", "syscalls", "samples", "major_faults", "diagnostics"
    assert len(lines) == sum(trace.value(f"SELECT count(*) FROM {view}") for view in views)
    events = [line.split() for line in lines if line.split()[0] != "-"]
    times = [float(event[0]) for event in events]
    assert times == sorted(times)
    kinds = Counter(event[3] for event in events)
    assert (kinds["fork"], kinds["exec"], kinds["exit"]) == (2, 1, 3)
