"""Which waits get a stack, and how much of one."""

import os
import signal
from pathlib import Path

import pytest

from harness import (
    GTRACE, Trace, background, gtrace, in_pid_namespace, record, require, run, skip_without_a_disk,
    wait_for, wait_for_state, workload,
)

pytestmark = pytest.mark.usefixtures("bpf")


def frames(trace, stack_id, kind="native"):
    sql = "SELECT function FROM stack_frames WHERE stack_id = ? AND kind = ? ORDER BY depth"
    return trace.column(sql, stack_id, kind)


def kinds(trace, stack_id):
    sql = "SELECT kind FROM stack_frames WHERE stack_id = ? ORDER BY depth"
    return list(dict.fromkeys(trace.column(sql, stack_id)))


def test_a_slow_call_has_kernel_and_native_frames_and_lends_them_to_its_wait():
    trace = record(workload("spinners"), 1, 3, 0, 20)
    sleeps = trace.rows("SELECT start_ns, end_ns, stack_id FROM syscalls WHERE name LIKE '%sleep'")
    assert len(sleeps) == 3
    waits = 0
    for start, end, stack_id in sleeps:
        assert "spin" in frames(trace, stack_id)
        assert "truncated" not in kinds(trace, stack_id)
        lent = trace.column(
            """SELECT stack_id FROM thread_states WHERE state = 'sleeping'
               AND start_ns > ? AND end_ns < ? AND tid != pid""", start, end
        )
        assert lent in ([stack_id], [])
        waits += len(lent) and kinds(trace, stack_id) == ["kernel", "native"]
    assert waits >= max(3 - trace.unreported(), 1)
    assert not trace.rows("SELECT * FROM thread_states WHERE state = 'running' AND stack_id")


def test_a_thread_blocked_throughout_has_its_stack():
    with background(workload("call_storm"), 1, 0, "wait") as job:
        job.stdout.readline()
        wait_for_state(job.pid, "S")
        trace = record("-p", job.pid, "-d", "200ms")
    ((function, path, stack_id),) = trace.rows("SELECT function, path, stack_id FROM syscalls")
    assert function == "read" and path.startswith("pipe:")
    assert kinds(trace, stack_id) == ["kernel", "native"]
    assert "main" in frames(trace, stack_id)
    assert trace.column("SELECT stack_id FROM thread_states") == [stack_id]


def test_a_stopped_thread_has_its_stack():
    with background(workload("spinners"), 1, 1, 60_000, 0) as job:
        wait_for(lambda: len(os.listdir(f"/proc/{job.pid}/task")) == 2, "the second thread")
        job.send_signal(signal.SIGSTOP)
        for tid in os.listdir(f"/proc/{job.pid}/task"):
            wait_for_state(f"{job.pid}/task/{tid}", "T")
        trace = record("-p", job.pid, "-d", "100ms")
    stopped = trace.column("SELECT stack_id FROM thread_states WHERE state = 'stopped'")
    assert len(stopped) == 2 and all(kinds(trace, stack)[:1] == ["kernel"] for stack in stopped)


def test_the_stack_of_a_hung_call_survives_the_recorder():
    with background(GTRACE, "record", workload("call_storm"), 1, 0, "wait") as recorder:
        recorder.stdout.readline()
        folded = ["export", "--format", "folded", "--off-cpu"]
        wait_for(lambda: ";main;" in gtrace(*folded, status=None).stdout, "the stack in the spool")
        recorder.kill()
    assert ";main;" in gtrace(*folded).stdout


def test_preemption_has_the_interrupted_stack():
    trace = record(workload("spinners"), 2, 1, 200, 0)
    stacks = trace.column(
        """SELECT stack_id FROM thread_states WHERE state = 'runnable' AND tid != pid
           AND preempted_by_thread_id IS NOT NULL AND end_ns - start_ns > 500000"""
    )
    assert len(stacks) > 10
    assert sum("spin" in frames(trace, stack) for stack in stacks) >= 0.9 * len(stacks)


def test_a_page_fault_has_the_faulting_stack():
    skip_without_a_disk()
    trace = record(workload("cold_pages"), "data", 20)
    if trace.run.stdout.split()[1] == "0":
        pytest.skip("this disk ends every read before its thread can sleep")
    stacks = trace.column(
        """SELECT (SELECT stack_id FROM thread_states s
                   WHERE s.thread_id = f.thread_id AND state = 'blocked' AND s.start_ns < f.end_ns
                   ORDER BY s.start_ns DESC)
           FROM major_faults f WHERE path GLOB '*/data' AND end_ns > start_ns"""
    )
    assert stacks
    for stack_id in stacks:
        assert frames(trace, stack_id)[0] == "touch_pages"
        assert kinds(trace, stack_id) == ["kernel", "native"]


def test_samples_follow_the_rate():
    trace = record("-F", 500, workload("spinners"), 1, 1, 600, 0)
    running = trace.value("SELECT running_ns FROM thread_totals WHERE tid != pid")
    samples = trace.column("SELECT stack_id FROM samples WHERE tid != pid")
    assert trace.meta("sample_hz") == 500
    assert 0.8 * 300 <= len(samples) <= 1.2 * running * 500 / 1e9
    assert all("spin" in frames(trace, stack_id) for stack_id in samples[2:-2])


def test_sampling_can_be_turned_off():
    trace = record("-F", 0, workload("spinners"), 1, 1, 50, 0)
    assert trace.value("SELECT count(*) FROM samples") == trace.meta("sample_hz") == 0
    assert "samples-off" in trace.diagnostics()


def record_while_stopped(job, *options):
    script = f"echo ready; read go; {job}; echo done; read go"
    arguments = "--min-duration", 0, *options, "sh", "-c", script
    with background(GTRACE, "record", *arguments) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "done\n"
        recorder.send_signal(signal.SIGCONT)
        recorder.communicate("\n")
    return Trace("gtrace.sqlite")


def test_one_busy_cpu_borrows_the_stack_rings_of_others():
    require(2 <= os.cpu_count() <= 64, "the sizes here suit 2 to 64 CPUs")
    cpu = max(os.sched_getaffinity(0))
    # About 10 MB of short stacks, of which one ring takes 8 MB at most.
    trace = record_while_stopped(f"taskset -c {cpu} {workload('call_storm')} 1 6500")
    assert trace.value("SELECT count(stack_id) FROM syscalls WHERE name = 'getppid'") >= 6500


def test_overload_thins_stacks_and_never_events():
    trace = record_while_stopped(f"{workload('ping_pong')} 10000", "--buffer-size", "64M")
    bare = "SELECT count(*) FROM syscalls WHERE stack_id IS NULL AND name IN ('read', 'write')"
    assert trace.meta("lost_events") == 0
    assert 0 < trace.value(bare) <= trace.diagnostics()["stacks-thinned"]


def test_secrets_reach_neither_the_spool_nor_the_trace():
    token = "made-up-token-" + "5ca1ab1e" * 3
    holder = workload("hold_secret")
    in_pid_namespace(
        f"{holder} 60000 $TOKEN & {GTRACE} record -a sh -c '{holder} 100; ln *.spool copy'"
        "; kill $!",
        env=os.environ | {"TOKEN": token},
    )
    trace = Trace("gtrace.sqlite")
    sleeps = trace.column("SELECT stack_id FROM syscalls WHERE function = 'nanosleep'")
    assert len(sleeps) == 2 and all("main" in frames(trace, stack_id) for stack_id in sleeps)
    spool = run("zstd", "-dc", "copy", text=False).stdout
    for content in spool, Path("gtrace.sqlite").read_bytes():
        assert b"clock_nanosleep" in content and b"5ca1ab1e" not in content
