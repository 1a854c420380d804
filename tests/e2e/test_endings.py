"""Ways for a recording to end that involve several signals or processes at once."""

import os
import signal
import time
from pathlib import Path

import pytest

import terminals
from fake_cuda import stand_in
from fake_cuda.stand_in import count, problems, recording
from harness import GTRACE, Trace, background, gtrace, report, wait_for, workload
from python import handshakes
from signals import SIGNAL_COUNTER, wait_until_taken
from terminals import read_until

pytestmark = pytest.mark.usefixtures("bpf")

# Names each signal that it gets, and goes on.
STUBBORN = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
for _ in range(1000): os.getppid()
print("ready", os.getpid(), flush=True)
while True: print("got", signal.Signals(signal.sigwaitinfo(wanted).si_signo).name, flush=True)
"""


def has_exited(pid):
    return handshakes.status(pid)[1] in "ZX"


def test_sigterm_to_each_process_and_then_sigkill_as_slurm_does():
    with background(GTRACE, "record", "/usr/bin/python3", "-c", STUBBORN) as recorder:
        step = (recorder.pid, int(recorder.stdout.readline().split()[1]))
        for pid in step:
            os.kill(pid, signal.SIGTERM)
        time.sleep(2)
        for pid in step:
            os.kill(pid, signal.SIGKILL)
        assert recorder.stdout.read() == "got SIGTERM\n"
    calls = {row["name"]: row["count"] for row in report("syscalls")}
    assert calls["getppid"] == 1000
    assert calls["write"] >= 2, "what the job did on SIGTERM is there too"


def test_each_ctrl_c_is_one_sigint():
    pid, terminal = terminals.start(GTRACE, "record", "/usr/bin/python3", "-c", STUBBORN)
    job = int(read_until(terminal, b"\n").split()[1])
    seen = b""
    for count_so_far, awaited in enumerate([b"", b"waiting for the job", b""], 1):
        os.write(terminal, b"\x03")
        # A signal that is still pending would swallow the next.
        while seen.count(b"got SIGINT") < count_so_far or awaited not in seen:
            seen += read_until(terminal, b"\n")
        wait_until_taken(pid, signal.SIGINT)
    os.kill(job, signal.SIGTERM)
    seen += read_until(terminal, b"got SIGTERM")
    os.kill(job, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 137
    os.close(terminal)
    assert seen.count(b"got SIGINT") == 3
    assert Trace("gtrace.sqlite").calls("getppid") == (1000, 0)


@pytest.mark.slow
def test_a_second_ctrl_c_while_converting_costs_nothing():
    calls = 1_000_000
    script = f'{workload("call_storm")} 1 {calls}; exec "$@"'
    pid, terminal = terminals.start(
        GTRACE, "record", "--min-duration", "0", "sh", "-c", script, "sh", *SIGNAL_COUNTER
    )
    seen = b""
    for awaited in b"ready", b"converting [":
        seen += read_until(terminal, awaited)
        os.write(terminal, b"\x03")
    seen += read_until(terminal, b"wrote gtrace.sqlite")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 21
    os.close(terminal)
    assert b"got SIGINT\r\n" in seen and b"still writing" in seen
    assert Trace("gtrace.sqlite").calls("getppid") == (calls + 1, 0)  # the shell makes one


@pytest.mark.parametrize("blow", [signal.SIGSTOP, signal.SIGKILL])
def test_a_gpu_job_runs_to_its_exit_without_the_recorder(blow):
    # Both fill their rings several times over.
    with recording("kernels=1 ranges=1 wait ranges=200000 kernels=200000 init") as recorder:
        (job,) = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        recorder.send_signal(blow)
        assert stand_in.resume(recorder) == "cuInit 0\n"
        wait_for(lambda: has_exited(job), "the job to exit")
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == (0 if blow == signal.SIGSTOP else -blow)
    if blow == signal.SIGSTOP:
        found = problems(Trace("gtrace.sqlite")).keys()
        assert found - {"gpu-unmatched", "gpu-unfinished"} == {"cuda-lost", "nvtx-lost"}


def leave_a_gpu_worker_behind():
    """Returns how many seconds gtrace took after the command's last act."""
    worker = f"setsid {stand_in.JOB} kernels=5 wait kernels=5 init <&3"
    script = f"exec 3<&0; {worker} & echo $!; read go < go"
    with background(GTRACE, "record", "sh", "-c", script, env=stand_in.environment()) as recorder:
        survivor, _ = sorted(recorder.stdout.readline() for _ in range(2))
        Path("go").write_text("\n")
        began = time.monotonic()
        assert recorder.wait() == 0
        seconds = time.monotonic() - began
        assert stand_in.resume(recorder) == "cuInit 0\n"
    trace = Trace("gtrace.sqlite")
    assert trace.column("SELECT pid FROM diagnostics WHERE code = 'survivor'") == [int(survivor)]
    assert (count(trace, "gpu_ops"), problems(trace)) == (5, {})
    return seconds


def test_a_detached_gpu_worker_that_holds_the_pipes_is_not_waited_for():
    os.mkfifo("go")
    # A wait would slow every try, and a busy machine only some.
    assert any(leave_a_gpu_worker_behind() < 2 for _ in range(5))
    assert "job outlived the command" in gtrace("report").stdout
