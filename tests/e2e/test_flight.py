"""The flight recorder: its window, its dumps, and what is left when it is killed."""

import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from fake_cuda import stand_in
from flight import S, calls_in_window, dump, flying
from flight import wait_for_dump, wait_for_expiry, wait_until_window_is_past
from harness import GTRACE, Trace, gtrace, in_pid_namespace, record, wait_for, workload

pytestmark = pytest.mark.usefixtures("bpf")

# Everything is named once, at the start: the thread, the file, and the stack of a wait with no end.
OLD_NAMES = """
import ctypes, os, sys, threading, time
def wait_for_ever(fd):
    ctypes.CDLL(None).prctl(15, b"veteran")
    os.read(fd, 1)
os.mkfifo("silent")
threading.Thread(target=wait_for_ever, args=[os.open("silent", os.O_RDWR)], daemon=True).start()
def keep_writing(fd):
    while True:
        os.pwrite(fd, b"x", 0)
        time.sleep(0.01)
threading.Thread(target=keep_writing, args=[os.open("log", os.O_WRONLY | os.O_CREAT)],
                 daemon=True).start()
os.system("true")
sys.stdin.read()
"""


def files():
    return sorted(path.name for path in Path().glob("gtrace*"))


def functions_of(trace, stack_id):
    return trace.column("SELECT function FROM stack_frames WHERE stack_id = ?", stack_id)


def check_window(trace, seconds):
    assert trace.meta("window_ns") == seconds * S <= trace.meta("duration_ns")
    assert trace.meta("window_offset_ns") > 0
    # After a kill, the last stacks may be of threads whose birth was not yet written.
    lasting = "" if trace.meta("complete") else f"AND start_ns < {seconds * S // 2}"
    assert not trace.rows(f"SELECT * FROM threads WHERE comm IS NULL {lasting}")
    # The views would pass these off as truncated stacks.
    assert not trace.rows("SELECT id FROM stack WHERE frames IS NULL")
    assert not trace.rows("SELECT id FROM frame WHERE kind IS NULL")
    trace.check_states()
    trace.check_nothing_lost()


def check_old_names(trace):
    end = trace.meta("duration_ns")
    (veteran,) = trace.column("SELECT thread_id FROM threads WHERE traced AND comm = 'veteran'")
    ((*call, stack),) = trace.rows(
        "SELECT name, path, start_ns, end_ns, stack_id FROM syscalls WHERE thread_id = ?", veteran
    )
    assert call == ["read", str(Path("silent").resolve()), 0, end]
    assert "wait_for_ever" in functions_of(trace, stack)
    states = "SELECT state, start_ns, end_ns, stack_id FROM thread_states WHERE thread_id = ?"
    assert trace.rows(states, veteran) == [("sleeping", 0, end, stack)]
    assert trace.value("SELECT label FROM threads WHERE thread_id = ?", veteran) == "wait_for_ever"
    paths = "SELECT DISTINCT path FROM syscall_totals WHERE name = 'pwrite64'"
    assert trace.column(paths) == [str(Path("log").resolve())]
    first_nap = "SELECT stack_id FROM syscalls WHERE name GLOB '*nanosleep' ORDER BY start_ns"
    assert "keep_writing" in functions_of(trace, trace.column(first_nap)[0])
    assert trace.value("SELECT cpu_count FROM thread_affinities WHERE thread_id = ?", veteran) > 0
    assert trace.value("SELECT count(*) FROM processes WHERE traced") == 1


@pytest.mark.parametrize("age", [3, pytest.param(15, marks=pytest.mark.slow)])
def test_a_window_has_the_names_and_waits_from_before_it(age):
    """After 10 s, a name is no longer kept merely for having been given."""
    with flying("--last", "1s", "--", sys.executable, "-c", OLD_NAMES) as recorder:
        wait_for(Path("log").exists, "the job to start")
        wait_until_window_is_past(age - 2)
        dumped = dump(recorder, 1)
        recorder.kill()
        recorder.wait()
        assert "keep_writing" in gtrace("report", "osrt", "-g").stdout
        gtrace("import", "gtrace.sqlite.spool")
    killed = Trace("gtrace.sqlite")
    for trace in (dumped, killed):
        check_window(trace, 1)
        check_old_names(trace)
    assert (dumped.meta("stop_reason"), dumped.meta("trigger")) == ("dump", "SIGUSR2")
    assert "cut-short" in killed.diagnostics() and "cut-short" not in dumped.diagnostics()
    assert files() == ["gtrace.dump1.sqlite", "gtrace.sqlite"]


def test_dumps_have_exact_counts_and_their_own_names_and_cost_no_events():
    Path("gtrace.dump1.sqlite").write_text("an earlier dump")
    with flying("--last", "1s", "--", workload("steady_calls")) as recorder:
        wait_for_expiry()
        traces = [dump(recorder, 2), dump(recorder, 3)]
        _, messages = recorder.communicate("")
        assert recorder.returncode == 0
    traces.append(Trace("gtrace.sqlite"))
    for trace in traces:
        check_window(trace, 1)
        least, most = calls_in_window(trace)
        assert 0 < least <= trace.calls("getppid")[0] <= most
    assert Path("gtrace.dump1.sqlite").read_text() == "an earlier dump"
    assert "wrote gtrace.dump2.sqlite" in messages and "wrote gtrace.dump3.sqlite" in messages
    assert not list(Path().glob("*.spool*"))


@pytest.mark.slow
def test_a_window_counts_the_losses_that_lie_in_it_and_no_others():
    """With every call due a row, those that have none are the lost ones."""
    flags = "--last 1s --min-duration 0 --buffer-size 32K".split()
    job = f"while read calls; do {workload('call_storm')} 1 $calls; echo done; done"
    with flying(*flags, "--", "sh", "-c", job) as recorder:
        for calls in (30_000, 50_000):
            wait_until_window_is_past(2)
            recorder.send_signal(signal.SIGSTOP)
            print(calls, file=recorder.stdin, flush=True)
            assert recorder.stdout.readline() == "done\n"
            if calls == 50_000:
                recorder.send_signal(signal.SIGUSR2)
            recorder.send_signal(signal.SIGCONT)
        trace = wait_for_dump(1)
    lost = trace.diagnostics()["syscall-rows-lost"]
    kept = trace.value("SELECT count(*) FROM syscalls")
    assert trace.calls("getppid") == (50_000, 0)
    assert lost > 45_000 and kept + lost == trace.value("SELECT sum(count) FROM syscall_totals")


def test_a_recording_shorter_than_the_window_is_whole():
    trace = record("--last", "1m", "--", workload("call_storm"), 2, 1000)
    assert trace.calls("getppid") == (2000, 0)
    assert trace.rows("SELECT unfinished, exit_status FROM processes WHERE traced") == [(0, 0)]
    assert files() == ["gtrace.sqlite"]


def test_a_dump_that_is_asked_for_as_the_job_ends_is_written():
    record("--last", "1m", "--", "sh", "-c", "kill -USR2 $PPID; sleep 0.2")
    assert Trace("gtrace.dump1.sqlite").meta("trigger") == "SIGUSR2"


def test_a_plain_recording_ignores_the_signal():
    assert record("sh", "-c", "kill -USR2 $PPID; sleep 0.2").meta("stop_reason") == "job-exited"
    assert files() == ["gtrace.sqlite"]


def test_a_job_that_cannot_run_leaves_no_files():
    gtrace("record", "--last", "1s", "--", "./no-such-job", status=127)
    assert files() == []


def test_a_window_has_the_gpu_and_the_ranges_from_before_it():
    steps = "kernels=3 push=1 start=2 push=3 pop train=1".split()
    environment = stand_in.environment()
    with flying("--last", "1s", "--", stand_in.JOB, *steps, env=environment) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        wait_until_window_is_past(1)
        trace = dump(recorder, 1)
    end = trace.meta("duration_ns")
    old = "SELECT name, start_ns, end_ns, unfinished FROM nvtx_ranges WHERE name != 'train'"
    assert sorted(trace.rows(old)) == [("phase 2", 0, end, 3), ("step 1", 0, end, 3)]
    assert trace.column("SELECT DISTINCT depth FROM nvtx_ranges WHERE name = 'train'") == [1]
    uuid = trace.value("SELECT DISTINCT uuid FROM gpus JOIN gpu_ops USING (gpu_id)")
    assert uuid.startswith("GPU-")
    kernels = stand_in.count(trace, "gpu_ops")
    inside = """gpu_ops o JOIN cuda_calls c USING (call_id) JOIN nvtx_ranges r USING (thread_id)
        WHERE r.name = 'train' AND c.start_ns BETWEEN r.start_ns AND r.end_ns"""
    # Either edge may cut through a step.
    assert kernels > 2 and kernels - 2 <= stand_in.count(trace, inside)
    assert abs(kernels - stand_in.count(trace, "nvtx_ranges WHERE name = 'train'")) <= 2
    assert set(stand_in.problems(trace)) <= {"gpu-unmatched"}


@pytest.mark.slow
def test_a_window_without_thread_states_has_only_its_own_threads():
    with flying("--last", "1s", "--trace", "samples", "--", workload("steady_calls")) as recorder:
        wait_for_expiry()
        recorder.communicate("")
    trace = Trace("gtrace.sqlite")
    older = trace.column("SELECT comm FROM threads WHERE traced AND unfinished & 2")
    # The main thread, and at most the child and the thread of one round.
    assert 1 <= len(older) <= 3 and set(older) == {"steady_calls"}


@pytest.mark.slow
def test_a_whole_namespace_names_its_old_sleepers():
    in_pid_namespace(
        f"""sleep 1000 &
            {GTRACE} record -a --last 1s & recorder=$!
            until [ -e gtrace.sqlite.spool.d/3.head ]; do sleep 0.1; done
            kill -INT $recorder; wait $recorder"""
    )
    trace = Trace("gtrace.sqlite")
    check_window(trace, 1)
    ((function, stack),) = trace.rows(
        "SELECT function, stack_id FROM syscalls WHERE unfinished = 3 AND name GLOB '*nanosleep'"
    )
    assert function == "nanosleep" and functions_of(trace, stack)


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0.3, 0.9])
def test_a_killed_recorder_has_all_but_the_last_second(delay):
    with flying("--last", "1s", "--", workload("steady_calls")) as recorder:
        wait_for_expiry()
        recorder.send_signal(signal.SIGUSR2)
        time.sleep(delay)
        killed_at = time.time_ns()
        recorder.kill()
        recorder.wait()
    gtrace("import", "gtrace.sqlite.spool")
    trace = Trace("gtrace.sqlite")
    check_window(trace, 1)
    assert killed_at - S < trace.meta("start_wall_ns") + trace.meta("duration_ns")


@pytest.mark.slow
def test_damage_and_missing_files_are_named():
    with flying("--last", "1s", "--", "cat") as recorder:
        wait_for_expiry()
        recorder.kill()
        recorder.wait()
    for head in Path("gtrace.sqlite.spool.d").glob("*.head"):
        data = bytearray(head.read_bytes())
        data[60] ^= 0xFF
        head.write_bytes(data)
    assert "[window-damaged]" in gtrace("report").stdout

    shutil.move("gtrace.sqlite.spool.d", "elsewhere")
    (line,) = gtrace("report", status=1).stderr.splitlines()
    assert "gtrace.sqlite.spool.d" in line and "keep the two together" in line

    Path("gtrace.sqlite.spool").unlink()
    shutil.move("elsewhere", "gtrace.sqlite.spool.d")
    assert "is in the way" in gtrace("record", "--last", "1s", "true", status=125).stderr
    assert list(Path("gtrace.sqlite.spool.d").glob("*.head"))


def test_a_dump_during_the_delay_is_refused_aloud():
    job = "kill -USR2 $PPID; sleep 0.2"
    result = gtrace("record", "--last", "1s", "-D", "10s", "--", "sh", "-c", job)
    assert "nothing to dump" in result.stderr
