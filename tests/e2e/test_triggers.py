"""Triggers dump the window by themselves, once for each hang, while it is going on."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from fake_cuda import stand_in
from flight import S, flying, wait_for_dump
from harness import GTRACE, Trace, gtrace, in_pid_namespace, pick, record, wait_for
from stories import why

pytestmark = pytest.mark.usefixtures("bpf")

# Three workers hang until a line is read, and then again, while another thread keeps busy.
HANGS = """
import ctypes, sys, threading, time
def hang(barrier):
    ctypes.CDLL(None).prctl(15, b"worker-1")
    while True:
        barrier.wait()
barrier = threading.Barrier(4)
for _ in range(3):
    threading.Thread(target=hang, args=[barrier], daemon=True).start()
for line in sys.stdin:
    barrier.wait()
"""


def dumps():
    return sorted(path.name for path in Path().glob("*.dump*"))


def fired(trace):
    return stand_in.message(trace, "trigger-fired")


def finish(recorder):
    messages = recorder.communicate("\n")[1]
    assert recorder.returncode == 0, messages
    return messages


def test_one_hang_gives_one_dump_however_many_threads_and_triggers_see_it():
    flags = "--last 1s --trigger blocked:worker-*:1500ms --trigger blocked:work*:2s".split()
    with flying(*flags, "--", sys.executable, "-c", HANGS) as recorder:
        trace = wait_for_dump(1)
        time.sleep(1.5)
        messages = finish(recorder)
    assert dumps() == ["gtrace.dump1.sqlite"]
    assert trace.meta("trigger").startswith("blocked:work")
    assert "thread worker-1 (tid " in fired(trace) and fired(trace) in messages
    assert "[trigger-fired]" in gtrace("report", "-i", "gtrace.dump1.sqlite").stdout
    # The hang is older than the window, which has its stacks all the same.
    assert "the window is too short for the trigger" in messages
    hanging = """SELECT count(DISTINCT thread_id) FROM syscalls JOIN stack_frames f USING (stack_id)
        WHERE f.function = 'hang' AND unfinished & 1"""
    assert trace.value(hanging) == 3


@pytest.mark.slow
def test_dumps_are_spaced_and_counted():
    flags = "--last 4s --max-dumps 2 --trigger blocked:worker-1:500ms".split()
    with flying(*flags, "--", sys.executable, "-c", HANGS) as recorder:
        traces = []
        for number in (1, 2):
            traces.append(wait_for_dump(number))
            print(file=recorder.stdin, flush=True)
        time.sleep(5)
        messages = finish(recorder)
    assert dumps() == ["gtrace.dump1.sqlite", "gtrace.dump2.sqlite"]
    noticed = "SELECT end_ns FROM diagnostics WHERE code = 'trigger-fired'"
    first, second = (trace.meta("start_wall_ns") + trace.value(noticed) for trace in traces)
    assert second - first >= 4 * S
    assert "triggers are now off" in messages


@pytest.mark.slow
def test_an_open_range_fires_and_ranges_that_close_do_not():
    steps = "push=1 pop start=2 end push=3 train=0".split()
    flags = "--trigger nvtx:train:1s --trigger nvtx:phase*:500ms --trigger".split()
    options = {"env": stand_in.environment()}
    with flying(*flags, "nvtx:step ?:1s", "--", stand_in.JOB, *steps, **options) as recorder:
        trace = wait_for_dump(1)
        assert "has matched" not in finish(recorder)
    assert trace.meta("trigger") == "nvtx:step ?:1s" and "NVTX range step 3 (pid" in fired(trace)
    assert trace.meta("window_ns") == 11 * S
    assert trace.column("SELECT unfinished FROM nvtx_ranges WHERE name = 'step 3'") == [1]


def test_a_gpu_that_completes_nothing_fires():
    steps = "kernels=5 until-delivered long-kernel=600000 kernels=0".split()
    options = {"env": stand_in.environment()}
    with flying("--trigger", "gpu-idle:1s", "--", stand_in.JOB, *steps, **options) as recorder:
        trace = wait_for_dump(1)
        os.kill(trace.value("SELECT DISTINCT pid FROM gpu_ops"), signal.SIGKILL)
        recorder.communicate()
    uuid = trace.value("SELECT DISTINCT uuid FROM gpus JOIN gpu_ops USING (gpu_id)")
    assert f"{uuid} has completed nothing" in fired(trace)
    assert stand_in.count(trace, "gpu_ops") == 5
    assert "hung kernel" in stand_in.message(trace, "gpu-tail-missing")
    # A hung GPU is not known to be idle, but the thread that waits for it is known.
    (hang,) = [cause for cause in why("-i", "gtrace.dump1.sqlite")["causes"]
               if "waited for GPU work" in cause["detail"]]
    assert (hang["cause"], hang["site"]["function"]) == ("unknown", "job_kernels")
    thread = why("-i", "gtrace.dump1.sqlite", "--tid", hang["tid"])
    assert "gpu-sync" in pick(thread["causes"][:2], "cause")


def test_a_gpu_whose_first_kernel_hangs_fires():
    job = [stand_in.JOB, "long-kernel=600000", "kernels=0"]
    with flying("--trigger", "gpu-idle:500ms", "--", *job, env=stand_in.environment()) as recorder:
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children")
        wait_for(children.read_text, "the job")
        pid = int(children.read_text())
        try:
            trace = wait_for_dump(1)
        finally:
            os.kill(pid, signal.SIGKILL)
        recorder.communicate()
    assert f"the first GPU work of pid {pid} has not completed" in fired(trace)


@pytest.mark.slow
def test_a_gpu_that_is_busy_or_that_nobody_uses_does_not_fire():
    job = f"{stand_in.JOB} kernels=5; sleep 3; sleep 4 | {stand_in.JOB} train=1"
    job += f"; {stand_in.JOB} init sleep=3500"
    record("--trigger", "gpu-idle:2s", "--", "sh", "-c", job, env=stand_in.environment())
    assert dumps() == []


@pytest.mark.slow
def test_idle_daemons_fire_only_by_name():
    in_pid_namespace(
        f"""sleep 1000 & sleeper=$!
            {GTRACE} record -a -d 3 -o any.sqlite --trigger blocked:1s &
            {GTRACE} record -a -d 3 -o named.sqlite --trigger blocked:$sleeper:1s
            wait $!"""
    )
    assert dumps() == ["named.dump1.sqlite"]
    assert "thread sleep (tid 2)" in fired(Trace("named.dump1.sqlite"))


def test_a_name_that_nothing_has_is_pointed_out():
    flags = "--trigger blocked:true:1s --trigger blocked:ture:1s --trigger nvtx:true:1s".split()
    warnings = [line for line in record(*flags, "true").run.stderr.splitlines() if "warn" in line]
    assert [line.split(";")[0] for line in warnings] == [
        "gtrace: warning: no thread has matched the trigger blocked:ture:1s so far",
        "gtrace: warning: no NVTX range has matched the trigger nvtx:true:1s so far",
    ]


@pytest.mark.parametrize(
    "flags, problem",
    [
        ("--last 30", "is not a duration"),
        ("--last 10ms", "give 1s to 60m"),
        ("--last 2h", "give 1s to 60m"),
        ("--trigger blocked", "is not a trigger"),
        ("--trigger block:5s", "is not a trigger"),
        ("--trigger :5s", "is not a trigger"),
        ("--trigger nvtx::5s", "is not a trigger"),
        ("--trigger gpu-idle:0:5s", "is not a trigger"),
        ("--trigger nvtx:step", "is not a duration"),
        ("--trigger blocked:1ms", "500ms or more"),
        (f"--trigger nvtx:{'n' * 256}:1s", "over 255 bytes"),
        ("--trigger blocked:1s " * 17, "at most 16"),
        ("--trigger gpu-idle:1s --no-cuda", "--no-cuda"),
        ("--last 1s --capture-range cuda", "--capture-range"),
        ("--max-dumps 3", "limits the dumps of a --trigger"),
        ("--trigger blocked:1s --max-dumps 0", "is not a count"),
        ("--max-size 1K", "64K or more"),
    ],
    ids=range(17),
)
def test_a_bad_flag_gets_one_line(flags, problem):
    (line,) = gtrace("record", *flags.split(), "true", status=125).stderr.splitlines()
    assert problem in line
    assert not list(Path().iterdir())
