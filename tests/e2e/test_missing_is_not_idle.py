"""What gtrace could not see is named, and is never taken for nothing having happened."""

import signal

import pytest

import harness
from fake_cuda import stand_in
from fake_cuda.stand_in import JOB, count, message, problems, record, with_device
from harness import GTRACE, MS, Trace, background, gtrace, report, wait_for_recording

pytestmark = pytest.mark.usefixtures("bpf")


def test_four_reasons_for_no_gpu_work_have_four_messages():
    no_kernels = {"FAKE_CUPTI_DROP_EVERY": 1}
    cases = {
        "cupti-missing": lambda: record("kernels=5", GTRACE_CUPTI="./absent.so"),
        "cupti-failed": lambda: record("kernels=5", FAKE_CUPTI_SUBSCRIBE_ERROR=15),
        "cupti-wsl": lambda: record("kernels=5", wrapper=with_device("dxg"), **no_kernels),
        "no-cuda": lambda: record("sleep=1"),
    }
    messages = set()
    for code, run in cases.items():
        trace = run()
        messages.add(message(trace, code))
        assert count(trace, "gpu_ops") == 0
        assert ("no CUDA" if code == "no-cuda" else message(trace, code)) in trace.run.stderr
        shown = gtrace("report", "kernels")
        assert message(trace, code) in " ".join((shown.stdout + shown.stderr).split())
        assert not any(gpu["idle_ns"] for gpu in report("gpus"))
    assert len(messages) == 4


@pytest.mark.parametrize("blindfold", ["GTRACE_CUPTI=./absent.so", "CUDA_INJECTION64_PATH="])
def test_a_gpu_is_not_idle_while_an_unseen_process_may_use_it(blindfold):
    script = f"""mkfifo started
        (read line <started; {JOB} kernels=1 sleep=500 kernels=1; echo) |
            {blindfold} {JOB} kernels=5 wait >started"""
    harness.record("sh", "-c", script, env=stand_in.environment())
    (gpu,) = [gpu for gpu in report("gpus") if gpu["count"]]
    assert gpu["idle_ns"] < gpu["unknown_ns"]


def test_a_kernel_that_never_completes_leaves_unknown_time():
    record("kernels=1 long-kernel=60000 sleep=300")
    (gpu,) = [gpu for gpu in report("gpus") if gpu["count"]]
    assert gpu["unknown_ns"] >= 300 * MS and gpu["idle_ns"] < gpu["unknown_ns"]


def test_a_process_that_only_links_the_driver_is_not_named():
    trace = record("sleep=1", wrapper=("env", "-i"))
    assert problems(trace) == {"no-cuda": None}


def test_a_driver_that_names_no_thread_is_known_by_its_device():
    script = "import ctypes; ctypes.CDLL('libcuda.so.1'); open('/dev/nvidia-uvm')"
    command = [*with_device("nvidia-uvm"), "/usr/bin/python3", "-c", script]
    trace = harness.record(*command, env=stand_in.environment())
    assert problems(trace) == {"cuda-not-injected": None}


@pytest.mark.parametrize("steps, settings, code", [
    ("subscribe kernels=5", {}, "cupti-taken"),
    ("kernels=5", {"CUDA_INJECTION64_PATH": "./rival.so"}, "injection-taken"),
])
def test_a_clash_over_cupti_has_its_time_and_spares_the_rest(steps, settings, code):
    trace = record(f"ranges=1 {steps} ranges=1 sleep=10", **settings)
    assert trace.calls("clock_nanosleep")[0] >= 1
    trace.check_states()
    before, after = trace.column("SELECT start_ns FROM nvtx_ranges ORDER BY 1")
    time = trace.value("SELECT start_ns FROM diagnostics WHERE code = ?", code)
    assert before < time < after if code == "cupti-taken" else time <= 0


def test_a_job_that_subscribes_after_gtrace_is_refused_and_runs_on():
    trace = record("kernels=5 subscribe kernels=5 ranges=3")
    assert trace.run.stdout == "cuptiSubscribe 39\n"
    assert (count(trace, "gpu_ops"), count(trace, "nvtx_ranges")) == (10, 3)


# time.sleep() names a deadline, and is a quick call if the thread was held up on its way there.
SLOW_AND_QUICK = """
import ctypes, os
usleep = ctypes.CDLL(None).usleep
input("ready\\n")
for _ in range(2000):
    usleep(200)
    for _ in range(25): os.getppid()
input("done\\n")
"""


def test_kept_quick_and_lost_calls_add_up():
    flags = ["--min-duration", "100us", "--buffer-size", "32K"]
    with background(GTRACE, "record", *flags, "/usr/bin/python3", "-c", SLOW_AND_QUICK) as recorder:
        recorder.stdout.readline()
        wait_for_recording()
        recorder.send_signal(signal.SIGSTOP)
        assert stand_in.resume(recorder) == "done\n"
        recorder.send_signal(signal.SIGCONT)
        recorder.communicate("\n")
    trace = Trace("gtrace.sqlite")
    assert (trace.calls("clock_nanosleep"), trace.calls("getppid")) == ((2000, 0), (50_000, 0))
    kept = count(trace, "syscalls")
    assert kept == trace.value("SELECT sum(count) FROM syscall_totals WHERE kept")
    # Every sleep deserves a row. Any other call that lost one shows as a counter's maximum.
    unkept = "FROM syscall_totals WHERE NOT kept AND"
    sleeps = trace.value(f"SELECT sum(count) {unkept} name = 'clock_nanosleep'")
    doubtful = trace.value(f"SELECT total(min(count, total_ns / 100000)) {unkept}"
                           " name != 'clock_nanosleep' AND max_ns >= 100000")
    woken = trace.value(f"SELECT total(count) {unkept} name IN ('read', 'write')")
    assert 1000 < sleeps <= trace.diagnostics()["syscall-rows-lost"] <= sleeps + doubtful + woken
