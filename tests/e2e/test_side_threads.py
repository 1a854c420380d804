"""Large conversions and reports use several threads, which change no result and hide no fault."""

import os
import re
import shutil
import sqlite3
import sys
from collections import Counter
from pathlib import Path

import pytest

from fake_cuda import stand_in
from harness import GTRACE, in_pid_namespace, record, report, run

pytestmark = pytest.mark.usefixtures("bpf")

SPOOL = "gtrace.sqlite.spool"
IMPORT = GTRACE, "import", SPOOL
FOLLOW = "strace", "-f", "--seccomp-bpf", "-o", "calls"
NO_THREADS = "strace", "-o", "calls", "-e", "inject=clone,clone3:error=EAGAIN"

TAKE_TURNS = """
import threading
mine, yours = threading.Semaphore(0), threading.Semaphore(1)
def play(own, other):
    for _ in range(6000):
        own.acquire()
        other.release()
threading.Thread(target=play, args=(yours, mine)).start()
play(mine, yours)
"""


def record_kernels(count):
    """Leaves the trace as "whole", and its spool where it was."""
    with stand_in.recording(f"wait kernels={count}") as recorder:
        os.link(SPOOL, "kept")
        stand_in.resume(recorder)
        assert recorder.wait() == 0
    os.rename("gtrace.sqlite", "whole")
    shutil.copy("kept", SPOOL)


def expect_only_the_spool():
    assert Path(SPOOL).read_bytes() == Path("kept").read_bytes()
    assert not os.path.exists("gtrace.sqlite")


def calls_by_thread(name):
    return Counter(re.findall(rf"^(\d+) +{name}\(", Path("calls").read_text(), re.MULTILINE))


def test_the_trace_is_the_same_where_no_thread_can_be_had():
    record_kernels(100000)
    run(*NO_THREADS, "-e", "trace=clone,clone3", *IMPORT)
    assert Path("calls").read_text().count("INJECTED") > 6
    assert Path("gtrace.sqlite").read_bytes() == Path("whole").read_bytes()


def test_a_full_disk_is_named_and_the_spool_stays():
    record_kernels(50000)
    result = in_pid_namespace(
        f"""mkdir small
            mount -t tmpfs -o size=1m none small
            unset SQLITE_TMPDIR
            TMPDIR=small {GTRACE} import {SPOOL} || echo $?
            SQLITE_TMPDIR=small {GTRACE} report -i {SPOOL} || echo $?
            {GTRACE} import {SPOOL} -o small/out || echo $?
            ls -A small"""
    )
    assert result.stdout.split() == ["1"] * 3
    imported, reported, written = result.stderr.splitlines()
    for line, variable in (imported, "TMPDIR"), (reported, "SQLITE_TMPDIR"):
        assert "no room for temporary files in small;" in line and f"set {variable} to" in line
    assert "No space left on device" in written and "-o FILE" in written
    expect_only_the_spool()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pread64", "pwrite64"])
def test_a_call_fails_in_any_thread(name):
    """strace counts each thread's calls apart, so the fault hits all that get so far."""
    record_kernels(150000)
    run(*FOLLOW, "-e", f"trace={name}", *IMPORT)
    os.remove("gtrace.sqlite")
    shutil.copy("kept", SPOOL)
    counts = calls_by_thread(name)
    assert len(counts) > 4
    for number in sorted({count * 3 // 4 for count in counts.values() if count > 30}):
        fault = f"inject={name}:error=EIO:when={number}"
        result = run("strace", "-f", "-o", "calls", "-e", f"trace={name}", "-e", fault, *IMPORT,
                     status=1)
        assert re.fullmatch("gtrace: .*it is intact.*\n", result.stderr), fault
        expect_only_the_spool()


@pytest.mark.slow
def test_wakers_are_the_same_whichever_thread_finds_them():
    trace = record("--min-duration", "0", "--", sys.executable, "-c", TAKE_TURNS)
    waits = "FROM syscall WHERE futex NOT NULL"
    assert trace.value(f"SELECT count(*) {waits}") > 5000
    locks = report("locks", "-g")
    total_ns = trace.value(f"SELECT sum(duration_ns) {waits}")
    assert sum(lock["total_ns"] for lock in locks) == total_ns
    # With other pages it is read by queries, which stay in one thread.
    sqlite3.connect("gtrace.sqlite").executescript("PRAGMA page_size = 4096; VACUUM")
    assert report("locks", "-g") == locks
