"""Traces and spools: their names, their survival, and what is said about bad ones."""

import os
import re
import shutil
import signal
import socket
import sqlite3
import tempfile
from pathlib import Path

import pytest

import terminals
from harness import (
    BUILD, GTRACE, MS, Trace, background, gtrace, own_mounts, record, report, run, wait_for,
    wait_for_recording, workload,
)

pytestmark = pytest.mark.usefixtures("bpf")

SPOOL = Path("gtrace.sqlite.spool")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

# The least that each view must have, beside the ids that go with pid and tid.
VIEWS = {
    "meta": "key value",
    "processes": "pid ppid comm start_ns end_ns exit_status host rank",
    "threads": "pid tid comm start_ns end_ns",
    "thread_states": "pid tid start_ns end_ns state cpu waker_thread_id wake_source stack_id",
    "syscall_totals": "pid tid name start_ns end_ns count errors total_ns min_ns max_ns",
    "syscalls": "pid tid start_ns end_ns name function ret path stack_id unfinished",
    "samples": "pid tid time_ns cpu stack_id",
    "stack_frames": "stack_id depth kind function module file line",
    "gpus": "gpu_id host uuid name",
    "cuda_calls": "call_id pid tid start_ns end_ns name correlation_id stack_id",
    "gpu_ops": "pid gpu_id context stream kind name start_ns end_ns bytes call_id",
    "nvtx_ranges": "pid tid start_ns end_ns name domain depth",
    "diagnostics": "severity code pid start_ns end_ns count message",
}


def files():
    return sorted(path.name for path in Path().iterdir())


def counted(name):
    return sum(row["count"] for row in report("syscalls") if row["name"] == name)


def spool_has_all(calls):
    """Whether it has those calls, and the one in which the job waits after them."""
    with tempfile.TemporaryDirectory() as folder:
        gtrace("import", shutil.copy(SPOOL, folder), "-o", Path(folder, "so-far"))
        trace = Trace(Path(folder, "so-far"))
        return trace.calls("getppid")[0] == calls and trace.rows(
            "SELECT 1 FROM syscalls WHERE unfinished")


def leave_orphaned_spool(*flags, calls=1000):
    """Kills the recorder once it has spooled its job's calls. test_kills.py tests how soon."""
    with background(GTRACE, "record", *flags, workload("call_storm"), 1, calls, "wait") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        print(file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "done\n"
        wait_for(lambda: spool_has_all(calls), "the calls to reach the spool")
        recorder.kill()
        recorder.wait()


def test_every_view_works_in_the_plain_shell():
    record("true")
    assert files() == ["gtrace.sqlite"]
    assert Path("gtrace.sqlite").stat().st_mode & 0o777 == 0o600
    for view, columns in VIEWS.items():
        listed = re.sub(r"\btid", "thread_id, tid", re.sub(
            r"\bpid", "process_id, pid", columns.replace(" ", ", ")
        ))
        run("sqlite3", "-readonly", "gtrace.sqlite", f"SELECT {listed} FROM {view}")
    checks = "PRAGMA application_id; PRAGMA user_version; PRAGMA integrity_check"
    assert run("sqlite3", "gtrace.sqlite", checks).stdout.split() == [str(0x67747263), "1", "ok"]


def test_report_opens_what_a_killed_recorder_captured():
    leave_orphaned_spool()
    before = SPOOL.read_bytes()
    assert counted("getppid") == 1000
    assert "cut short" in gtrace("report").stdout
    assert files() == [SPOOL.name] and SPOOL.read_bytes() == before

    gtrace("import", SPOOL)
    assert files() == ["gtrace.sqlite"]
    trace = Trace("gtrace.sqlite")
    trace.check_states()
    assert trace.meta("complete") == 0 and "cut-short" in trace.diagnostics()
    ((name, length),) = trace.rows("SELECT name, end_ns - start_ns FROM syscalls WHERE unfinished")
    assert name == "read" and length > 0


def test_a_live_recording_can_be_read_but_not_imported():
    with background(GTRACE, "record", workload("call_storm"), 1, 1000, "wait") as recorder:
        wait_for_recording()
        print(file=recorder.stdin, flush=True)
        wait_for(lambda: counted("getppid") == 1000, "the counts to reach the spool")
        assert "still going on" in gtrace("report").stdout
        assert "still being recorded" in gtrace("import", SPOOL, status=1).stderr
        recorder.communicate()
    assert Trace("gtrace.sqlite").meta("complete") == 1


def test_recording_again_after_a_crash_replaces_nothing():
    leave_orphaned_spool()
    before = SPOOL.read_bytes()
    assert "gtrace.1.sqlite" in gtrace("record", "true").stderr
    assert "gtrace.2.sqlite" in gtrace("record", "true").stderr
    assert files() == ["gtrace.1.sqlite", "gtrace.2.sqlite", SPOOL.name]
    assert SPOOL.read_bytes() == before


def test_a_finished_trace_becomes_old():
    record("true")
    assert record("echo", "it's").meta("command") == "echo 'it'\\''s'"
    assert Trace("gtrace.sqlite.old").meta("command") == "true"


def test_output_name_is_expanded():
    environment = os.environ | {"RANK": "3"}
    with background(GTRACE, "record", "-o", "%h.%p.%q{RANK}.%%.db", "true", env=environment) as job:
        assert job.wait() == 0
    assert files() == [f"{socket.gethostname()}.{job.pid}.3.%.db"]


def holds_events(frame):
    """Its content starts with the stream's number, and the stacks have a stream of their own."""
    return run("zstd", "-d", input=ZSTD_MAGIC + frame, text=False, status=None).stdout[:1] == b"\0"


def test_a_damaged_frame_costs_only_itself():
    leave_orphaned_spool("--min-duration", "0", calls=100_000)
    assert run("zstd", "--test", SPOOL).returncode == 0
    pieces = [bytearray(piece) for piece in SPOOL.read_bytes().split(ZSTD_MAGIC)]
    victim = max(filter(holds_events, pieces[2:]), key=len)
    victim[len(victim) // 2] ^= 0xFF
    SPOOL.write_bytes(ZSTD_MAGIC.join(pieces))
    run(BUILD / "gtrace-sanitized", "import", SPOOL)
    trace = Trace("gtrace.sqlite")
    trace.check_states()
    assert trace.diagnostics()["spool-damaged"] == 1
    assert 0 < trace.calls("getppid")[0] < 100_000
    assert trace.meta("duration_ns") > 500 * MS


def test_a_full_disk_stops_the_recording_but_not_the_job():
    Path("small").mkdir()
    storm = f"{workload('call_storm')} 1 100000"
    job = f"until grep -q space messages; do {storm}; done; {storm}; echo finished"
    result = run(*own_mounts(f"""
        mount -t tmpfs -o size=2m none small  # room for one frame, however large
        {GTRACE} record --min-duration 0 --min-free 0 -o small/trace sh -c '{job}' 2>messages ||
            echo $?
        {GTRACE} import small/trace.spool -o gtrace.sqlite"""))
    assert result.stdout == "finished\n125\n"
    assert "No space left on device" in Path("messages").read_text()
    assert Trace("gtrace.sqlite").calls("getppid")[0] > 10_000


def test_converting_shows_progress_and_survives_interrupts():
    storm = workload("call_storm"), 1, 2_500_000
    pid, terminal = terminals.start(GTRACE, "record", "--min-duration", 0, *storm)
    for awaited in b"converting [", b"interrupt again", b"gtrace import":
        terminals.read_until(terminal, awaited)
        os.kill(pid, signal.SIGINT)
    assert os.waitpid(pid, 0)[1] == 0
    os.close(terminal)
    assert files() == [SPOOL.name]


def assert_one_line(result, *phrases):
    assert result.stdout == "" and result.stderr.count("\n") == 1 and "; " in result.stderr
    for phrase in phrases:
        assert phrase in result.stderr


@pytest.mark.parametrize("arguments, phrase", [
    (["--bogus", "true"], "unknown flag --bogus"),
    (["-o"], "-o needs a value"),
    ([], "nothing to record"),
    (["-a", "-p", "1"], "leave out"),
    (["-p", "12x"], "not a list of ids"),
    (["-p", "2147483647"], "no process has pid"),
    (["-d", "soon", "true"], "not a duration"),
    (["-D", "5", "true"], "a number and a unit"),
    (["-o", "%x", "true"], "cannot expand '%x'"),
    (["-o", "%q{NOT_SET_ANYWHERE}", "true"], "NOT_SET_ANYWHERE is not set"),
    (["-o", "missing/trace", "true"], "No such file or directory"),
    (["-o", "/dev/null", "true"], "not a regular file"),
])
def test_bad_record_arguments(arguments, phrase):
    assert_one_line(gtrace("record", *arguments, status=125), phrase)
    assert files() == []


def test_a_link_is_not_replaced():
    Path("link").symlink_to("target")
    assert_one_line(gtrace("record", "-o", "link", "true", status=125), "not a regular file")
    assert files() == ["link"]


def test_an_empty_spool_does_not_hide_a_trace():
    record(workload("call_storm"), 1, 10)
    SPOOL.write_bytes(spool_header(1))
    assert counted("getppid") == 10
    assert "the earlier gtrace.sqlite" in gtrace("report").stderr


def make_foreign_database(path):
    sqlite3.connect(path).execute("CREATE TABLE other (x)")


def make_newer(path):
    record("true")
    sqlite3.connect("gtrace.sqlite").execute("PRAGMA user_version = 99")
    Path("gtrace.sqlite").rename(path)


def make_cut_off(path):
    record("true")
    path.write_bytes(Path("gtrace.sqlite").read_bytes()[:20_000])


def spool_header(version):
    return b"\x50\x2a\x4d\x18\x0c\0\0\0GTRSPOOL" + version.to_bytes(4, "little")


@pytest.mark.parametrize("make, phrase", [
    (lambda path: None, "No such file or directory"),
    (Path.mkdir, "not a regular file"),
    (os.mkfifo, "not a regular file"),
    (Path.touch, "empty"),
    (lambda path: path.write_text("PERFILE2" * 100), "not a gtrace trace"),
    (make_foreign_database, "not a gtrace trace"),
    (make_newer, "format version 99"),
    (make_cut_off, "cut off"),
    (lambda path: path.write_bytes(spool_header(99)), "format version 99"),
    (lambda path: path.write_bytes(spool_header(1)), "holds no events"),
])
def test_bad_input_files(make, phrase):
    path = Path("input")
    make(path)
    before = path.read_bytes() if path.is_file() else None
    for arguments in ["report", "-i"], ["script", "-i"], ["import"]:
        assert_one_line(gtrace(*arguments, path, status=1), "input", phrase)
    assert before is None or path.read_bytes() == before
