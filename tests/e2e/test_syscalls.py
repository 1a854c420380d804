"""Syscall counts are exact, and the right calls get rows."""

import json
import math
import platform
import signal
from pathlib import Path

import pytest

from harness import (
    GTRACE, MS, Trace, background, record, run, wait_for_recording, workload
)

pytestmark = pytest.mark.usefixtures("bpf")

# strace does not count calls that never return.
NO_RETURN = {"exit", "exit_group"}


def strace_counts(command):
    run("strace", "-f", "-c", "-U", "name,calls,errors", "-o", "strace.txt", *command)
    rows = [line.split() for line in Path("strace.txt").read_text().splitlines()[2:-2]]
    return {row[0]: (int(row[1]), int(row[2]) if row[2:] else 0) for row in rows}


def gtrace_counts(command):
    # Without the injection's variables, the environment is the same as under strace.
    trace = record("--no-cuda", "--", *command)
    assert trace.meta("lost_events") == 0
    rows = trace.rows("SELECT name, sum(count), sum(errors) FROM syscall_totals GROUP BY name")
    return {name: (count, errors) for name, count, errors in rows if name not in NO_RETURN}


def assert_same_counts(command, timing_dependent=()):
    run(*command)  # so that both runs find the same files and caches
    expected, counted = (
        {name: value for name, value in counts.items() if name not in timing_dependent}
        for counts in (strace_counts(command), gtrace_counts(command))
    )
    assert counted == expected
    return counted


def test_tar_matches_strace():
    counted = assert_same_counts(["tar", "cf", "headers.tar", "-C", "/usr/include", "linux"])
    assert counted["openat"][0] > 500


def test_static_binary_matches_strace():
    counted = assert_same_counts([workload("ping_pong"), 500])
    assert counted["read"] == counted["write"] == (1000, 0)


def test_parallel_build_matches_strace():
    for number in range(6):
        Path(f"unit{number}.c").write_text(f"#include <stdio.h>\nint unit{number} = EOF;\n")
    Path("Makefile").write_text("all: " + " ".join(f"unit{n}.o" for n in range(6)) + "\n")
    # How make waits depends on when its children end. The compiler's heap and temporary names
    # depend on random addresses.
    varying = {"wait4", "pselect6", "read", "rt_sigreturn", "brk", "munmap", "getrandom"}
    # A job gets a dummy stdin, by these calls, only if the job with the real one is still running.
    varying |= {"dup2", "prlimit64"}
    counted = assert_same_counts(["make", "-B", "-j3", "CC=cc"], varying)
    assert counted["execve"][0] - counted["execve"][1] == 1 + 6 * 3


def test_python_multiprocessing_matches_strace():
    Path("job.py").write_text(
        "import multiprocessing, os\n"
        "def work(n):\n"
        "    for _ in range(n):\n"
        "        os.getpgid(0)\n"
        "workers = [multiprocessing.Process(target=work, args=(n,)) for n in (100, 200, 300)]\n"
        "for worker in workers:\n"
        "    worker.start()\n"
        "for worker in workers:\n"
        "    worker.join()\n"
    )
    # start() polls the workers that are still alive, and the heap depends on random addresses.
    # Without -I, an import lists this directory again if a tracer has made a file in it since.
    counted = assert_same_counts(["/usr/bin/python3", "-I", "job.py"], {"wait4", "brk"})
    assert counted["getpgid"] == (600, 0)


def test_a_million_calls_count_as_a_million():
    assert record(workload("call_storm"), 1, 1_000_000).calls("getppid") == (1_000_000, 0)


def test_counts_stay_exact_while_the_recorder_collects_them():
    trace = record(workload("call_storm"), 4, 500_000)
    per_thread = "SELECT sum(count) FROM syscall_totals WHERE name = 'getppid' GROUP BY thread_id"
    assert trace.column(per_thread) == [500_000] * 4


def test_statistics_are_consistent():
    trace = record(workload("ping_pong"), 20_000)
    rows = trace.rows(
        """SELECT count, total_ns, min_ns, max_ns, sum_squares, histogram, end_ns - start_ns
           FROM syscall_totals"""
    )
    assert len(rows) > 10
    for count, total, low, high, squares, histogram, span in rows:
        buckets = json.loads(histogram)
        assert sum(calls for _, calls in buckets) == count
        assert buckets[0][0] <= low < max(buckets[0][0] * 1.5, 48)
        assert buckets[-1][0] <= high < max(buckets[-1][0] * 1.5, 48)
        assert low * count <= total <= min(high * count, span)
        assert total**2 / count <= squares * (1 + 1e-9) and squares <= high * total * (1 + 1e-9)


def test_squares_of_a_long_counted_call_are_right():
    # Reading from /dev/urandom never sleeps, so the call is counted however long it takes.
    trace = record("--min-duration", "1h", "dd", "if=/dev/urandom", "of=/dev/null", "bs=8M",
                   "count=1")
    ((longest, squares),) = trace.rows(
        """SELECT max_ns, sum_squares FROM syscall_totals WHERE name = 'read'
           ORDER BY max_ns DESC LIMIT 1"""
    )
    assert math.isclose(squares, longest**2, rel_tol=0.01)


def test_rows_are_the_calls_that_slept_or_were_slow():
    trace = record("--min-duration", "1h", "sh", "-c", "sleep 0.05; echo $PPID")
    assert trace.value("SELECT count(*) FROM syscalls WHERE name = 'getppid'") == 0
    assert trace.calls("getppid") == (1, 0)
    ((length, result),) = trace.rows(
        "SELECT end_ns - start_ns, ret FROM syscalls WHERE name = 'clock_nanosleep'"
    )
    assert length >= 50 * MS and result == 0


def test_kept_totals_agree_with_the_rows():
    trace = record("tar", "cf", "headers.tar", "-C", "/usr/include", "linux")
    assert trace.rows(
        """SELECT name, count(*), sum(failed), sum(end_ns - start_ns), max(end_ns - start_ns)
           FROM syscalls GROUP BY 1"""
    ) == trace.rows(
        """SELECT name, sum(count), sum(errors), sum(total_ns), max(max_ns)
           FROM syscall_totals WHERE kept GROUP BY 1"""
    )


def test_min_duration_zero_keeps_every_call_in_order():
    trace = record("--min-duration", "0", workload("ping_pong"), 1000)
    calls = trace.column(
        """SELECT name FROM syscalls JOIN threads USING (thread_id)
           WHERE comm = 'ping' AND name IN ('read', 'write') ORDER BY syscalls.start_ns"""
    )
    assert calls == ["write", "read"] * 1000
    assert trace.value("SELECT count(*) FROM syscall_totals WHERE NOT kept") == 0


def test_more_kinds_of_call_than_counters():
    trace = record(workload("odd_calls"), "variety")
    for number in range(900, 950):
        assert trace.calls(f"syscall_{number}") == (250, 250)


def test_yields_are_counted_but_get_no_rows():
    trace = record("--min-duration", "1ns", workload("odd_calls"), "yield")
    assert trace.calls("sched_yield") == (1000, 0)
    assert trace.value("SELECT count(*) FROM syscalls WHERE name = 'sched_yield'") == 0


def test_calls_refused_by_seccomp_are_counted():
    assert record(workload("odd_calls"), "refused").calls("getpgid") == (1000, 1000)


def test_32_bit_calls_use_their_own_table():
    on_x86 = platform.machine() == "x86_64"
    if not on_x86 or run(workload("odd_calls"), "compat", status=None).returncode:
        pytest.skip("this kernel does not take 32-bit x86 calls")
    trace = record(workload("odd_calls"), "compat")
    assert trace.calls("getppid") == (1000, 0)
    assert trace.calls("semget") == (0, 0)  # which has that number in the 64-bit table


def test_a_restarted_call_is_no_error():
    trace = record("--min-duration", "0", workload("odd_calls"), "restart")
    reads = trace.rows("SELECT ret, failed FROM syscalls WHERE name = 'read' ORDER BY start_ns")
    assert reads == [(None, 0), (1, 0)]
    assert trace.calls("rt_sigreturn") == (1, 0)


def test_killed_processes_keep_their_counts():
    trace = record(workload("odd_calls"), "killed")
    assert trace.calls("getppid") == (1000, 0)
    assert trace.calls("clone") == (1000, 0)
    assert trace.value("SELECT count(*) FROM processes WHERE exit_status = 137") == 1000


def test_a_full_buffer_loses_rows_but_no_counts():
    command = ["--min-duration", "0", "--buffer-size", "32K", workload("call_storm"), 2, 50_000]
    with background(GTRACE, "record", *command, "wait") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        wait_for_recording()
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "done\n"
        recorder.send_signal(signal.SIGCONT)
        _, messages = recorder.communicate()
    trace = Trace("gtrace.sqlite")
    lost = trace.diagnostics()["syscall-rows-lost"]
    assert trace.calls("getppid") == (100_000, 0)
    assert lost > 90_000 and f"(count: {lost})" in messages
    kept = trace.value("SELECT count(*) FROM syscalls")
    assert kept + lost == trace.value("SELECT sum(count) FROM syscall_totals")
    trace.check_states()
