"""gtrace waits without limit only for the user's job and reader, and says what it gave up on."""

import contextlib
import fcntl
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from e2e.test_native_stacks import (
    JIT_PROGRAM, NAP_MS, build_nap, compile_c, names, split_debug_file, the_nap,
)
from fake_cuda import stand_in
from fake_cuda.stand_in import count, message, problems
from harness import GTRACE, TIMEOUT_S, Trace, background, gtrace, record, run, wait_for, workload
from hung_file import OF_ITS_FILES, OPENING, READING, hung
from signals import wait_until_taken

pytestmark = pytest.mark.usefixtures("bpf")

slow = pytest.mark.slow


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("GTRACE_TIMEOUT", "2s")


def assert_gave_up(stderr, call):
    last = stderr.splitlines()[-1]
    assert last.startswith(f"gtrace: gave up after 2 s in {call}") and "GTRACE_TIMEOUT" in last


@pytest.mark.parametrize("arguments, calls, named", [
    ("report", READING, "pread64 on {here}/gtrace.sqlite;"),
    stand_in.slow("script", OPENING, "openat on gtrace.sqlite;"),
    stand_in.slow("export --format folded", READING, "pread64 on {here}/gtrace.sqlite;"),
    stand_in.slow("import gtrace.sqlite -o copy", READING, "pread64 on {here}/gtrace.sqlite;"),
])
def test_a_hung_input_is_named(timeline, impatient, arguments, calls, named):
    with hung("gtrace.sqlite", calls):
        result = gtrace(*arguments.split(), status=1)
    assert_gave_up(result.stderr, named.format(here=Path.cwd()))


@slow
def test_an_output_that_nobody_opens_is_named(impatient):
    record("sleep", "0.01")
    os.mkfifo("out")
    result = gtrace("export", "--format", "folded", "-o", "out", status=1)
    assert_gave_up(result.stderr, "openat on out;")


def test_a_bad_time_limit_is_refused_in_one_line(monkeypatch):
    monkeypatch.setenv("GTRACE_TIMEOUT", "soon")
    for arguments, status in (["report"], 2), (["record", "true"], 125):
        (line,) = gtrace(*arguments, status=status).stderr.splitlines()
        assert "GTRACE_TIMEOUT" in line and "not a duration" in line
    assert not list(Path().iterdir())


@slow
def test_the_reader_of_the_output_may_take_its_time(impatient):
    record("--min-duration", "0", workload("call_storm"), 1, 5000)
    with background(GTRACE, "script") as script:
        script.stdout.readline()
        time.sleep(3)
        assert script.poll() is None
        assert script.stdout.read().count("getppid = ") == 5000
        assert (script.stderr.read(), script.wait()) == ("", 0)


def test_a_hung_output_is_named_and_costs_neither_the_job_nor_the_spool(impatient):
    Path("out").mkdir()
    command = ["-d", "1s", "-o", "out/trace", "sh", "-c", "echo; read go; echo alive"]
    with background(GTRACE, "record", *command) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        with hung("out", OPENING | OF_ITS_FILES):
            recorder.send_signal(signal.SIGCONT)
            assert "still waiting after 2 s in openat on" in recorder.stderr.readline()
            time.sleep(1)
            assert recorder.poll() is None
            output, errors = recorder.communicate("\n", TIMEOUT_S)
    assert (output, recorder.returncode) == ("alive\n", 125)
    assert "gave up after" in errors
    assert "execve" in gtrace("report", "syscalls", "-i", "out/trace").stdout


@contextlib.contextmanager
def ending_with_a_hung_dump():
    """The dump hangs as it opens its spool."""
    Path("out").mkdir()
    with background(GTRACE, "record", "--last", "5s", "-o", "out/trace", "cat") as recorder:
        assert "keeping the last" in recorder.stderr.readline()
        with hung("out", OPENING | OF_ITS_FILES) as folder:
            recorder.send_signal(signal.SIGUSR2)
            folder.wait_for_victim()
            folder.spare_others()
            recorder.stdin.close()
            yield recorder


@slow
def test_a_hung_dump_is_named_and_does_not_cost_the_trace(impatient):
    with ending_with_a_hung_dump() as recorder:
        assert "gave up on 1 dump after 2 s in openat on" in recorder.stderr.read()
        assert recorder.wait(TIMEOUT_S) == 0
    assert Trace("out/trace").meta("complete") == 1


@slow
def test_a_dump_that_has_long_been_hung_is_given_up_at_ctrl_c():
    with ending_with_a_hung_dump() as recorder:
        assert "still waiting" in recorder.stderr.readline()
        recorder.send_signal(signal.SIGINT)
        assert "interrupt again" in recorder.stderr.readline()
        recorder.send_signal(signal.SIGINT)
        assert "gave up on 1 dump" in recorder.stderr.readline()
        assert recorder.wait(TIMEOUT_S) == 0
    assert "read" in gtrace("report", "syscalls", "-i", "out/trace").stdout


def test_a_job_that_is_stopped_before_its_exec_holds_up_nothing(monkeypatch):
    # The first candidate on PATH hangs, and then fails for lack of its interpreter.
    Path("true").write_text("#!/no/such/interpreter\n")
    Path("true").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd(), prepend=os.pathsep)
    with hung("true") as file, background(GTRACE, "record", "-d", "100ms", "true") as recorder:
        job = file.wait_for_victim()
        os.kill(job, signal.SIGSTOP)
        file.recover()
        try:
            wait_for(Path("gtrace.sqlite").exists, "the trace")
            assert f"the job (pid {job}) has not yet started" in recorder.stderr.readline()
        finally:
            os.kill(job, signal.SIGCONT)
        assert recorder.wait(TIMEOUT_S) == 0


def test_a_full_stderr_holds_up_neither_the_recording_nor_the_exit():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    script = f"{workload('call_storm')} 1 1000; read go; exit 3"
    with background(GTRACE, "record", "-d", "1s", "sh", "-c", script, stderr=writer) as recorder:
        recorder.communicate("\n", TIMEOUT_S)
    os.close(reader), os.close(writer)
    assert recorder.returncode == 3
    assert Trace("gtrace.sqlite").meta("complete") == 1


def test_fifos_in_place_of_a_debug_file_a_perf_map_and_the_injection():
    fifo = 'mkfifo(path, 0600) ? NULL : fopen("/dev/null", "w")'
    source = "#include <sys/stat.h>\n" + JIT_PROGRAM.replace('fopen(path, "w")', fifo)
    Path("jit.c").write_text(source)
    split_debug_file(compile_c("jit", "jit.c"), "jit.debug")
    os.unlink("jit.debug")
    os.mkfifo("jit.debug")
    os.mkfifo("libgtrace-inject.so")
    perf_map = Path(run(shutil.copy(GTRACE, "./gtrace"), "record", "./jit").stdout.strip())
    assert perf_map.is_fifo()
    perf_map.unlink()
    trace = Trace("gtrace.sqlite")
    _, frames = the_nap(trace)
    assert set(names(frames, "jit")) == set(names(frames, "[jit]")) == {None}
    assert "unwinder-stuck" not in trace.diagnostics()


@slow
def test_a_hung_debug_file_is_named_and_costs_only_stacks(impatient):
    split_debug_file(build_nap(), "nap.debug")
    with hung("nap.debug"):
        trace = record("./nap", NAP_MS)
    assert trace.calls("clock_nanosleep") == (1, 0) and trace.meta("complete") == 1
    assert f"openat on {Path.cwd()}/nap.debug" in message(trace, "unwinder-stuck")
    assert message(trace, "unwinder-stuck") in trace.run.stderr


def interrupt_twice(recorder):
    recorder.send_signal(signal.SIGINT)
    wait_until_taken(recorder.pid, signal.SIGINT)
    recorder.send_signal(signal.SIGINT)


SILENT_CALLERS = """
import os, socket, subprocess, sys
callers = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(100)]
for caller in callers:
    caller.connect("\\0gtrace/" + os.environ["GTRACE_RECORDER"].split(":")[0])
subprocess.run(sys.argv[1:], check=True)
print(flush=True)
input()
"""


def test_callers_that_say_nothing_hold_up_neither_a_job_nor_the_end():
    command = ["/usr/bin/python3", "-c", SILENT_CALLERS, stand_in.JOB, "kernels=5"]
    with background(GTRACE, "record", *command, env=stand_in.environment()) as recorder:
        recorder.stdout.readline()
        interrupt_twice(recorder)
        wait_for(Path("gtrace.sqlite").exists, "the trace")
        recorder.communicate("\n", TIMEOUT_S)
    assert count(Trace("gtrace.sqlite"), "gpu_ops") == 5


@slow
def test_a_flush_that_never_returns_does_not_keep_the_job_from_exiting():
    trace = stand_in.record("kernels=10 until-delivered", FAKE_CUPTI_LAST_FLUSH_S=10 * TIMEOUT_S)
    assert count(trace, "gpu_ops") == 10
    assert problems(trace).keys() == {"cupti-timeout", "gpu-tail-missing"}
    assert "exiting process waited in vain for a call to CUPTI" in trace.run.stderr


def test_a_stopped_job_does_not_keep_the_recorder_from_ending():
    with stand_in.recording("kernels=10 until-delivered wait _exit") as recorder:
        (job,) = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        os.kill(int(job), signal.SIGSTOP)
        interrupt_twice(recorder)
        wait_for(Path("gtrace.sqlite").exists, "the trace")
        os.kill(int(job), signal.SIGCONT)
        assert stand_in.resume(recorder) == ""
    trace = Trace("gtrace.sqlite")
    assert problems(trace).keys() == {"cupti-timeout", "gpu-tail-missing"}
    assert "a running process to flush CUPTI" in message(trace, "cupti-timeout")


def test_a_thread_suspended_inside_nvtx_holds_up_the_others_once():
    trace = stand_in.record("stall-common-ring ranges=1000")
    assert problems(trace) == {"nvtx-timeout": None, "nvtx-lost": 2000, "no-cuda": None}
    assert count(trace, "diagnostics WHERE code = 'nvtx-timeout'") == 1
    assert count(trace, "nvtx_ranges") == 64
