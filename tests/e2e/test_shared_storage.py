"""Output names that ranks share, and storage that cannot lock or cannot be written."""

import contextlib
import os
import time
from pathlib import Path

import pytest

from harness import GTRACE, Trace, background, gtrace, own_mounts, record, run, wait_for, workload

pytestmark = pytest.mark.usefixtures("bpf")

SPOOL = "gtrace.sqlite.spool"


def commands():
    return sorted(Trace(path).meta("command") for path in Path().iterdir())


def test_eight_ranks_with_one_output_name_keep_eight_traces():
    jobs = [f"sh -c 'echo; read go' {rank}" for rank in range(8)]
    with contextlib.ExitStack() as stack:
        ranks = [
            stack.enter_context(background("sh", "-c", f"exec {GTRACE} record -o run.sqlite {job}"))
            for job in jobs
        ]
        for rank in ranks:
            rank.stdout.readline()
        for rank in ranks:
            rank.communicate("\n")
    assert commands() == jobs


def test_a_rank_that_is_slow_to_start_spares_the_trace_of_a_quicker_one():
    record("echo", "quick")
    # As though it had finished while the next one was still loading its programs.
    os.utime("gtrace.sqlite", (time.time() + 60,) * 2)
    assert "goes to gtrace.1.sqlite" in gtrace("record", "echo", "slow").stderr
    assert Trace("gtrace.sqlite").meta("command") == "echo quick"


def test_without_locks_a_recording_is_written_read_and_not_taken_away():
    def lockless(*arguments, **options):
        return run(workload("without_locks"), GTRACE, *arguments, **options)

    assert run(workload("without_locks"), "flock", ".", "true", status=None).returncode
    job = ["sh", "-c", f"ln {SPOOL} orphan.spool; echo; read go"]
    with background(workload("without_locks"), GTRACE, "record", *job) as recorder:
        recorder.stdout.readline()
        wait_for(lambda: "still going on" in lockless("report").stdout, "a live report")
        assert "still being recorded" in lockless("import", SPOOL, status=1).stderr
        recorder.communicate("\n")
    assert Trace("gtrace.sqlite").meta("complete") == 1
    assert "read" in lockless("report", "syscalls").stdout
    os.utime("orphan.spool", (time.time() - 10,) * 2)
    lockless("import", "orphan.spool")
    assert sorted(os.listdir()) == ["gtrace.sqlite", "orphan"]


def test_a_read_only_directory_can_be_read_from_and_worked_in():
    os.mkdir("archive")
    gtrace("record", "sh", "-c", f"ln {SPOOL} kept.spool; sleep 0.01", cwd="archive")
    result = run(*own_mounts(f"""
        mount --bind -o ro archive archive; cd archive
        {GTRACE} report syscalls; {GTRACE} report syscalls -i kept.spool
        {GTRACE} export --format nsys-sqlite -o ../exported
        {GTRACE} import kept.spool -o ../imported
        {GTRACE} record -o ../recorded true
        {GTRACE} record true || echo $?"""), env=os.environ | {"TMPDIR": "."})
    assert result.stdout.count("clock_nanosleep") == 2 and result.stdout.endswith("\n125\n")
    assert result.stderr.endswith("Read-only file system; choose another place with -o\n")
    assert sorted(os.listdir()) == ["archive", "exported", "imported", "recorded"]
