"""Draining with several threads, forced so that every CPU's ring has its own."""

import contextlib
import signal
from pathlib import Path

import pytest

import spool
from flight import calls_in_window, dump, flying, wait_for_expiry
from harness import Trace, gtrace, wait_for, workload

pytestmark = pytest.mark.usefixtures("bpf")

SPREAD = ["--drain-threads", "64", "--trace", "sched,syscalls"]


def has_drain_streams(path):
    """Streams 0 and 1 are the main thread's and the stacks'."""
    return any(spool.content(frame)[0] > 1 for frame in spool.frames(path.read_bytes()))


def thread_names(pid):
    """Those that write a dump or expire a segment may end at any moment."""
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            yield (thread / "comm").read_text().strip()


def record_after_a_backlog(flags, command):
    """Runs the command twice: while the recorder is stopped, and while it drains."""
    script = f"echo ready; read go; {command}; echo done; read go; {command}"
    with flying(*SPREAD, *flags, "sh", "-c", script) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "done\n"
        recorder.send_signal(signal.SIGCONT)
        wait_for(lambda: has_drain_streams(Path("gtrace.sqlite.spool")), "a second thread")
        recorder.communicate("\n")
        assert recorder.returncode == 0
    return Trace("gtrace.sqlite")


def test_switches_on_different_cpus_are_merged_in_order():
    trace = record_after_a_backlog([], f"{workload('ping_pong')} 5000")
    trace.check_states()
    trace.check_nothing_lost()
    assert trace.calls("write")[0] == 2 * 2 * 5000 + 2
    assert "spool-damaged" not in trace.diagnostics()


def test_every_call_is_kept_or_counted_as_lost():
    flags = ["--min-duration", "0", "--buffer-size", "32K"]
    trace = record_after_a_backlog(flags, f"{workload('call_storm')} 2 20000")
    lost = trace.diagnostics()["syscall-rows-lost"]
    assert trace.value(
        """SELECT sum(count) FROM syscall_totals JOIN processes USING (process_id)
           WHERE name = 'getppid' AND comm = 'call_storm'"""
    ) == 2 * 2 * 20000
    kept = trace.value("SELECT count(*) FROM syscalls")
    assert kept + lost == trace.value("SELECT sum(count) FROM syscall_totals")


def test_a_window_is_cut_exactly():
    bursts = "while dd if=/dev/zero of=/dev/null bs=1 count=5000 status=none; do sleep 0.2; done"
    script = f"{bursts} & {workload('steady_calls')}; kill $!"
    with flying(*SPREAD, "--min-duration", "0", "--last", "1s", "sh", "-c", script) as recorder:
        wait_for_expiry()
        traces = [dump(recorder, 1)]
        assert "gtrace-drain" in thread_names(recorder.pid)
        recorder.communicate("")
    for trace in [*traces, Trace("gtrace.sqlite")]:
        least, most = calls_in_window(trace)
        assert 0 < least <= trace.calls("getppid")[0] <= most
        assert not {"spool-damaged", "window-damaged"} & set(trace.diagnostics())
        trace.check_states()
        trace.check_nothing_lost()


@pytest.mark.parametrize("flags, complaint", [
    (["--drain-threads", "0"], "give a number from 1 to 64"),
    (["--drain-threads", "2", "--trigger", "blocked:1s"], "leave out --drain-threads"),
])
def test_impossible_requests_are_refused(flags, complaint):
    assert complaint in gtrace("record", *flags, "true", status=125).stderr
