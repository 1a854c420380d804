"""A report says the same whether it reads a trace's summaries or its events."""

import json
import shutil
import sqlite3

import pytest

import real_traces
from fake_cuda import stand_in
from harness import gtrace, workload

FROM_SUMMARIES = "offcpu osrt syscalls files gpus kernels memops cuda-api".split()
REPORTS = [*FROM_SUMMARIES, "locks", "nvtx"]
EVENT_TABLES = "syscall thread_state wait_stack cuda_call gpu_op nvtx_range".split()
SUMMARY_TABLES = ("syscall_summary off_cpu_summary cuda_call_summary gpu_op_summary"
                  " nvtx_range_summary gpu_total").split()

JOB = f"""{workload('ping_pong')} 200; {workload('held_mutex')}; cat /no/such/file /etc/passwd
{workload('call_storm')} 2 300; "$@"
"""
STEPS = "every-operation every-range graph=3 threads=2 paced-kernels=5 push kernels=50"


def copy_without(name, tables, *statements):
    shutil.copy("gtrace.sqlite", name)
    db = sqlite3.connect(name)
    db.executescript(";".join([*statements, *(f"DELETE FROM {table}" for table in tables)]))
    db.close()
    return name


def tables(path, reports, *flags):
    return json.loads(gtrace("report", "-i", path, *reports, "--format", "json", *flags).stdout)


def check_both_ways_agree(*flag_sets):
    """Each way gets a copy that lacks what the other reads. Returns the reports that had rows."""
    events = copy_without("events", SUMMARY_TABLES, "DELETE FROM property WHERE key = 'summarised'")
    summaries = copy_without("summaries", EVENT_TABLES)
    for flags in flag_sets:
        assert tables("gtrace.sqlite", REPORTS, *flags) == tables(events, REPORTS, *flags), flags
    expected = tables(events, FROM_SUMMARIES)
    assert tables(summaries, FROM_SUMMARIES) == expected
    assert gtrace("report", "-i", summaries).stdout == gtrace("report", "-i", events).stdout
    return {name for name, rows in expected.items() if rows}


@pytest.mark.parametrize("flags", ["--cuda-stacks", stand_in.slow("--min-duration 0")])
def test_a_recording(bpf, flags):
    trace = stand_in.record(STEPS, flags, wrapper=("sh", "-c", JOB, "sh"))
    launcher = trace.value("SELECT max(tid) FROM cuda_calls")
    filled = check_both_ways_agree(
        [], ["-g", "--per-thread", "--names", "base"], ["--tid", launcher], ["--comm", "ping,job"])
    assert filled == set(FROM_SUMMARIES)


def test_the_split_of_calls_by_state(bpf):
    trace = stand_in.record("kernels=1", wrapper=("sh", "-c", JOB, "sh"))
    expected = trace.rows(
        """SELECT thread_id, name, sum(ns), total(sleeping_ns), total(blocked_ns) FROM (
               SELECT c.thread_id, name, c.end_ns - c.start_ns - total(overlap) AS ns,
                   sum(overlap * (state = 'sleeping')) AS sleeping_ns,
                   sum(overlap * (state = 'blocked')) AS blocked_ns
               FROM syscalls AS c LEFT JOIN (
                   SELECT thread_id, c.start_ns, state,
                       min(c.end_ns, s.end_ns) - max(c.start_ns, s.start_ns) AS overlap
                   FROM syscalls AS c JOIN thread_states AS s USING (thread_id)
                   WHERE state <> 'running' AND overlap > 0) USING (thread_id, start_ns)
               GROUP BY c.thread_id, c.start_ns)
           GROUP BY 1, 2""")
    assert any(sleeping_ns for *_, sleeping_ns, _ in expected)
    assert expected == trace.rows(
        """SELECT thread_id, name, sum(running_ns), sum(sleeping_ns), sum(blocked_ns)
           FROM syscall_summaries GROUP BY 1, 2""")


@pytest.mark.slow
@pytest.mark.parametrize("name", real_traces.ALL)
def test_an_import(name):
    real_traces.imported(real_traces.path(name))
    assert "kernels" in check_both_ways_agree([], ["-g", "--per-thread"])
