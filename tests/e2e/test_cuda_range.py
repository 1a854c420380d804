"""--capture-range: the recording covers the first such range, and the job never waits for it."""

import signal
from pathlib import Path

import pytest

import harness
from fake_cuda import stand_in
from fake_cuda.stand_in import count, problems, record

pytestmark = pytest.mark.usefixtures("bpf")

BEFORE = "graph=1 push=9 ranges=50 sleep=20"
INSIDE = "threads=3 kernels=100 ranges=7"


def check_inside(trace):
    assert trace.rows("SELECT name, count(call_id) FROM gpu_ops GROUP BY 1") == [("burst", 300)]
    assert count(trace, "nvtx_ranges WHERE name = 'range'") == 7
    assert trace.value("SELECT unfinished FROM nvtx_ranges WHERE name = 'step 9'") & 2
    assert count(trace, "gpus WHERE uuid IS NOT NULL") == 2
    assert problems(trace) == {}


@pytest.mark.parametrize(
    "trigger, opening, closing",
    [
        ("nvtx:step 1", "push=1", "pop"),
        stand_in.slow("nvtx:phase 1", "start=1", "end"),
        stand_in.slow("cuda", "profiler=1", "profiler=0"),
    ],
)
def test_the_first_range_is_recorded_and_the_job_runs_on(trigger, opening, closing):
    once = f"{opening} {INSIDE} sleep=300 {closing}"
    steps = f"profiler=0 {BEFORE} {once} sleep=1000 {once} _exit=4"
    command = ["--capture-range", trigger, stand_in.JOB, *steps.split()]
    trace = harness.record(*command, env=stand_in.environment(), status=4)
    check_inside(trace)
    assert trace.meta("stop_reason") == "range-ended"
    assert trace.meta("duration_ns") >= 300 * harness.MS
    if trigger != "cuda":
        named = "SELECT start_ns, unfinished FROM nvtx_ranges WHERE name = ?"
        assert trace.rows(named, trigger.removeprefix("nvtx:")) == [(0, 0)]
    heard = trace.value("SELECT end_ns FROM diagnostics WHERE code = 'os-head-missing'")
    first = "SELECT state, start_ns, end_ns FROM thread_states WHERE tid = pid ORDER BY start_ns"
    assert trace.rows(first)[0] == ("unknown", 0, heard)


def test_a_range_that_is_over_before_the_recorder_hears_of_it_is_whole():
    steps = f"wait {BEFORE} profiler=1 {INSIDE} profiler=0 sleep=250 wait"
    command = [harness.GTRACE, "record", "--capture-range=cuda", stand_in.JOB, *steps.split()]
    with harness.background(*command, env=stand_in.environment()) as recorder:
        assert recorder.stdout.readline() == "waiting\n"
        recorder.send_signal(signal.SIGSTOP)
        assert stand_in.resume(recorder) == "waiting\n"
        print(file=recorder.stdin, flush=True)
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == 0
    check_inside(harness.Trace("gtrace.sqlite"))


def test_a_range_that_never_comes_is_answered_with_those_that_did():
    steps = "push=1 ranges=100 start=2 init _exit=5".split()
    env = stand_in.environment(FAKE_CUPTI_SUBSCRIBE_ERROR=15)
    for trigger, problem in (("nvtx:stpe", "named 'stpe'"), ("cuda", "cudaProfilerStart")):
        flag = f"--capture-range={trigger}"
        errors = harness.gtrace("record", flag, stand_in.JOB, *steps, env=env, status=5).stderr
        assert problem in errors and "CUPTI failed to start" in errors
        assert errors.endswith("seen: 'step 1', 'range', 'phase 2'\n")
    assert not list(Path().iterdir())


def test_a_duration_cuts_a_range_short():
    trace = record("profiler=1 kernels=3 until-quiet", "--capture-range cuda -d 200ms")
    assert trace.meta("stop_reason") == "duration"
    assert count(trace, "gpu_ops WHERE name = 'burst'") == 3


@pytest.mark.parametrize("flags", ["nvtx:", "step", "cuda -D 1s", "cuda --no-cuda"])
def test_a_senseless_range_is_refused_in_one_line(flags):
    result = harness.gtrace("record", "--capture-range", *flags.split(), "true", status=125)
    assert result.stderr.count("\n") == 1 and "; " in result.stderr


def test_a_range_has_the_work_that_it_left_queued():
    steps = "init push=1 long-kernel=200 long-kernel=200 pop sleep=1200"
    command = ["--capture-range", "nvtx:step 1", stand_in.JOB, *steps.split()]
    trace = harness.record(*command, env=stand_in.environment())
    assert trace.value("SELECT count(call_id) FROM gpu_ops") == 2
    assert "gpu-unfinished" not in trace.diagnostics()
