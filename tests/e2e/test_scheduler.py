"""Thread states, wake-ups and the lives of processes."""

import os
import signal
from pathlib import Path

import pytest

from harness import GTRACE, MS, Trace, background, record, workload

pytestmark = pytest.mark.usefixtures("bpf")


def stolen_ns():
    """Time a hypervisor took. The kernel's CPU time leaves it out, but a thread was running."""
    return int(Path("/proc/stat").read_text().split()[8]) * 10**9 // os.sysconf("SC_CLK_TCK")


def cpu_times(trace):
    return dict(map(int, line.split()) for line in trace.run.stdout.splitlines())


def total(trace, column, tid):
    return trace.value(f"SELECT {column} FROM thread_totals WHERE tid = ?", tid)


def record_spinners(*arguments):
    """Also asserts that each one's running time is the kernel's."""
    before = stolen_ns()
    trace = record(workload("spinners"), *arguments)
    stolen = stolen_ns() - before
    for tid, kernel_ns in cpu_times(trace).items():
        assert 0.95 * kernel_ns <= total(trace, "running_ns", tid) <= 1.05 * kernel_ns + stolen
    return trace


def test_states_add_up_and_running_time_matches_the_kernel():
    trace = record_spinners(3, 20, 20, 10)
    trace.check_states()
    trace.check_nothing_lost()
    assert len(cpu_times(trace)) == 3
    for tid in cpu_times(trace):
        sleeps = "SELECT count(*) FROM thread_states WHERE tid = ? AND state = 'sleeping'"
        by_timer = trace.value(sleeps + " AND wake_source = 'hardirq'", tid)
        assert max(20 - trace.unreported(), 15) <= by_timer <= 20


def test_spinners_on_one_cpu_wait_for_each_other():
    trace = record_spinners(2, 1, 400, 0)
    first, second = cpu_times(trace)
    for tid, rival in (first, second), (second, first):
        assert total(trace, "runnable_ns", tid) > 0.8 * total(trace, "running_ns", rival)
        rivals = trace.column(
            """SELECT t.tid FROM thread_states s
               JOIN threads t ON t.thread_id = s.preempted_by_thread_id WHERE s.tid = ?""", tid
        )
        assert rival in rivals and 0 not in rivals
    trace.check_states()
    assert trace.rows("SELECT * FROM threads WHERE comm GLOB 'swapper*'") == []
    assert not trace.rows(
        """SELECT * FROM (SELECT start_ns, lag(end_ns) OVER (PARTITION BY cpu ORDER BY start_ns)
               AS previous FROM thread_states WHERE state = 'running') WHERE start_ns < previous"""
    )


def test_each_wait_names_its_waker():
    trace = record(workload("ping_pong"), 20_000)
    trace.check_states()
    trace.check_nothing_lost()
    edges = trace.rows(
        """SELECT DISTINCT t.comm, w.comm, s.wake_source FROM thread_states s
           JOIN threads t USING (thread_id) LEFT JOIN threads w ON w.thread_id = s.waker_thread_id
           WHERE s.state = 'sleeping' ORDER BY 1"""
    )
    assert edges == [("ping", "pong", "task"), ("pong", "ping", "task")]


def test_a_stopped_thread():
    script = """sleep 30 & until grep -q ') S ' /proc/$!/stat; do :; done
                kill -STOP $!; until grep -q ') T ' /proc/$!/stat; do :; done
                sleep 0.3; kill -KILL $!; wait; echo $!"""
    trace = record("sh", "-c", script)
    pid = int(trace.run.stdout)
    assert total(trace, "stopped_ns", pid) > 200 * MS
    assert trace.value("SELECT exit_status FROM processes WHERE pid = ?", pid) == 137


def test_fork_exec_rename_and_exit_in_order():
    trace = record("sh", "-c", f"{workload('ping_pong')} 1; exit 7", status=7)
    history = {}
    for comm, *event in trace.rows(
        """SELECT t.comm, e.event, e.comm FROM thread_events e JOIN threads t USING (thread_id)
           ORDER BY e.time_ns"""
    ):
        history.setdefault(comm, []).append(" ".join(event))
    assert history == {
        "sh": ["exec sh", "exit sh"],
        "ping": ["fork sh", "exec ping_pong", "rename ping", "exit ping"],
        "pong": ["fork ping_pong", "rename pong", "exit pong"],
    }
    assert trace.rows(
        """SELECT c.comm, p.comm, c.exit_status, c.unfinished FROM processes c
           LEFT JOIN processes p ON p.pid = c.ppid AND p.traced
           WHERE c.traced ORDER BY c.start_ns"""
    ) == [("sh", None, 7, 0), ("ping", "sh", 0, 0), ("pong", "ping", 0, 0)]


def test_exec_by_a_thread_that_is_not_the_leader():
    trace = record(workload("odd_calls"), "thread-exec")
    trace.check_states()
    assert trace.rows("SELECT comm, exit_status FROM processes WHERE traced") == [("true", 0)]
    threads = trace.rows("SELECT comm, tid = pid FROM threads WHERE traced ORDER BY start_ns")
    assert threads == [("odd_calls", 1), ("true", 1)]
    assert trace.calls("execve") == (2, 0)


def test_lost_events_leave_unknown_time_and_are_counted():
    script = f"echo ready; read go; {workload('ping_pong')} 5000; echo done; read go; sleep 0.2"
    with background(GTRACE, "record", "--buffer-size", "32K", "sh", "-c", script) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "done\n"
        recorder.send_signal(signal.SIGCONT)
        _, messages = recorder.communicate("\n")
    trace = Trace("gtrace.sqlite")
    trace.check_states()
    assert trace.diagnostics()["sched-lost"] > 5000
    assert trace.meta("lost_events") >= trace.diagnostics()["sched-lost"]
    assert "scheduler events were lost" in messages
    assert trace.calls("write")[0] == 2 * 5000 + 2
    unknown = dict(trace.rows(
        "SELECT comm, unknown_ns FROM threads JOIN thread_totals USING (thread_id)"
    ))
    assert unknown["ping"] > 0 and unknown["pong"] > 0
