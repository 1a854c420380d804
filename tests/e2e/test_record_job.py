"""The job behaves as it would without gtrace: status, stdio, signals and identity."""

import os
import random
import signal
from pathlib import Path

import pytest

import terminals
from harness import GTRACE, Trace, background, gtrace, record, run
from python.handshakes import wait_until_asleep
from signals import SIGNAL_COUNTER
from terminals import read_until

pytestmark = pytest.mark.usefixtures("bpf")


@pytest.mark.parametrize("script, status", [("true", 0), ("exit 42", 42), ("kill -SEGV $$", 139)])
def test_exit_status(script, status):
    trace = record("sh", "-c", script, status=status)
    assert trace.column("SELECT exit_status FROM processes WHERE traced") == [status]


@pytest.mark.parametrize("command, status", [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run_leaves_no_file(command, status):
    result = gtrace("record", command, status=status)
    assert result.stderr.count("\n") == 1 and command in result.stderr
    assert not list(Path().iterdir())


def test_bytes_pass_through_untouched():
    data = random.Random(1).randbytes(1 << 20)
    assert gtrace("record", "cat", input=data, text=False).stdout == data


@pytest.mark.parametrize("command", [
    ["ls", "/proc/self/fd"],
    ["cat", "/proc/self/limits"],
    ["grep", "-E", "^(Sig(Blk|Ign|Pnd)|ShdPnd|Umask|Cap|Cpus_allowed|NSpgid)", "/proc/self/status"],
])
def test_the_job_inherits_what_it_would_have(command):
    unusual = "prlimit --nofile=200: env --ignore-signal=CHLD,PIPE --block-signal=USR1".split()
    assert run(*unusual, GTRACE, "record", *command).stdout == run(*unusual, *command).stdout


def test_closed_stdio_stays_closed_and_harms_no_trace():
    run("sh", "-c", f"{GTRACE} record sh -c '[ ! -e /proc/self/fd/2 ]' <&- >&- 2>&-")
    assert Trace("gtrace.sqlite").meta("complete") == 1


def test_no_cuda_leaves_the_environment_alone():
    assert record("--no-cuda", "env").run.stdout == run("env").stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_the_job_gets_a_signal_once(number, send):
    with background(GTRACE, "record", *SIGNAL_COUNTER, start_new_session=True) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        send(recorder.pid, number)
        output, _ = recorder.communicate()
    assert (output, recorder.returncode) == (f"got {number.name}\n", 21)
    assert Trace("gtrace.sqlite").meta("stop_reason") == "signal"


@pytest.mark.parametrize("number", [signal.SIGALRM, signal.SIGUSR1, signal.SIGRTMIN])
def test_the_recorder_outlives_a_signal_that_the_job_handles(number):
    script = f"trap 'exit 7' {number.value}; echo $$; read never"
    with background(GTRACE, "record", "sh", "-c", script, start_new_session=True) as recorder:
        # The shell overlooks a signal that comes just before its read.
        wait_until_asleep(int(recorder.stdout.readline()))
        os.killpg(recorder.pid, number)
        assert recorder.wait() == 7


def test_the_job_alone_holds_its_stdio():
    with background(GTRACE, "record", "sh", "-c", "exec >&-; read go") as recorder:
        assert recorder.stdout.read() == ""
        assert recorder.poll() is None
        print(file=recorder.stdin, flush=True)
        assert recorder.wait() == 0


def test_signals_are_still_forwarded_after_the_capture():
    with background(GTRACE, "record", "-d", "0.1", *SIGNAL_COUNTER) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        assert any("waiting for the job" in line for line in recorder.stderr)
        recorder.terminate()
        assert recorder.stdout.read() == "got SIGTERM\n"
        assert recorder.wait() == 21


def test_nohup_keeps_the_recording_going():
    with background("nohup", GTRACE, "record", "sh", "-c", "echo; read go") as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGHUP)
        recorder.communicate("\n")
    assert Trace("gtrace.sqlite").meta("stop_reason") == "job-exited"


def test_ctrl_c_lets_the_job_clean_up_on_the_record():
    pid, terminal = terminals.start(GTRACE, "record", *SIGNAL_COUNTER)
    read_until(terminal, b"ready")
    os.write(terminal, b"\x03")
    assert b"got SIGINT\r\n" in read_until(terminal, b"wrote gtrace.sqlite")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 21
    os.close(terminal)
    assert Trace("gtrace.sqlite").column("SELECT exit_status FROM processes WHERE traced") == [21]


def test_a_survivor_is_named_and_left_alone():
    script = """sleep 30 >/dev/null 2>&1 & echo $!
                until grep -q '(sleep) S ' /proc/$!/stat; do :; done"""
    trace = record("sh", "-c", script)
    survivor = int(trace.run.stdout)
    os.kill(survivor, signal.SIGKILL)  # raises if it is gone
    assert trace.column("SELECT pid FROM diagnostics WHERE code = 'survivor'") == [survivor]
    assert "sleep outlived the command" in trace.run.stderr
