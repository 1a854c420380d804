"""Whatever goes wrong on the GPU side, the job is unharmed and the trace says what it missed."""

import shutil

import pytest

import harness
from fake_cuda import stand_in
from fake_cuda.stand_in import count, message, problems, record, record_with_pause
from fake_cuda.stand_in import recording, resume

pytestmark = pytest.mark.usefixtures("bpf")

KERNEL_KIND = 10
PEER_COPY_KIND = 22


@pytest.mark.parametrize(
    "settings, code, detail",
    [
        ({"GTRACE_CUPTI": "./absent.so"}, "cupti-missing", "absent.so"),
        ({"GTRACE_CUPTI": "libm.so.6"}, "cupti-missing", "cuptiGetVersion"),
        ({"FAKE_CUPTI_VERSION": 17}, "cupti-missing", "older than CUDA 12"),
        ({"FAKE_CUPTI_SUBSCRIBE_ERROR": 15}, "cupti-failed", "error 15"),
        ({"FAKE_CUPTI_SUBSCRIBE_ERROR": 39}, "cupti-taken", "another profiler"),
        ({"CUDA_INJECTION64_PATH": "./rival.so"}, "injection-taken", "rival.so"),
    ],
)
def test_without_cupti_the_reason_is_given_and_nvtx_goes_on(settings, code, detail):
    trace = record("kernels=5 ranges=3", **settings)
    assert (count(trace, "gpu_ops"), count(trace, "nvtx_ranges")) == (0, 3)
    assert problems(trace) == {code: None}
    assert detail in message(trace, code)
    assert message(trace, code) in trace.run.stderr


@pytest.mark.parametrize(
    "settings, code, operations",
    [
        ({"FAKE_CUPTI_REFUSE_KIND": PEER_COPY_KIND}, "cupti-partial", 5),
        ({"FAKE_CUPTI_VERSION": 130400}, "cupti-untested", 6),
    ],
)
def test_a_doubtful_cupti_is_used_with_a_warning(settings, code, operations):
    trace = record("every-operation", **settings)
    assert count(trace, "gpu_ops") == operations
    assert problems(trace) == {code: None}


def test_a_job_that_never_uses_cuda_is_told_so():
    trace = harness.record("true")
    assert problems(trace) == {"no-cuda": None}
    assert "no CUDA" in trace.run.stderr
    assert "no CUDA" not in record("kernels=1").run.stderr


def test_wsl_is_named():
    trace = record("kernels=5", wrapper=stand_in.with_device("dxg"))
    assert (count(trace, "gpu_ops"), problems(trace)) == (5, {"cupti-wsl": None})
    assert message(trace, "cupti-wsl") in trace.run.stderr


def test_a_job_that_subscribes_first_keeps_cupti():
    trace = record("subscribe kernels=5 ranges=3")
    assert trace.run.stdout == "cuptiSubscribe 0\n"
    assert (count(trace, "nvtx_ranges"), problems(trace)) == (3, {"cupti-taken": None})


@pytest.mark.parametrize(
    "takeover, evidence",
    [
        stand_in.slow("take-cupti-over=0 kernels=5", "buffers"),
        stand_in.slow("take-cupti-over=0 paced-kernels=500", "buffers"),
        ("long-kernel=1 take-cupti-over=0 kernels=5", "buffers"),
        ("long-kernel=1 take-cupti-over=3 sleep=1500", "clock"),
    ],
)
def test_a_takeover_is_named_with_its_time(takeover, evidence):
    trace = record(f"kernels=10 until-delivered push=1 {takeover} pop")
    assert count(trace, "gpu_ops WHERE name = 'burst'") == 10
    assert set(problems(trace)) >= {"cupti-displaced", "gpu-tail-missing"}
    assert evidence in message(trace, "cupti-displaced")
    assert message(trace, "cupti-displaced") in trace.run.stderr
    clash = "SELECT start_ns, end_ns FROM diagnostics WHERE code = 'cupti-displaced'"
    ((start, end),) = trace.rows(clash)
    ((pushed, popped),) = trace.rows("SELECT start_ns, end_ns FROM nvtx_ranges WHERE depth = 0")
    assert trace.value("SELECT min(start_ns) FROM cuda_calls") < start < popped and end > pushed


def test_bad_records_are_counted_by_kind_and_the_good_ones_load():
    trace = record("kernels=40", FAKE_CUPTI_SPOIL_EVERY=5)
    assert count(trace, "gpu_ops") == 40 - 3 * 2
    bad = ("gpu-zero-time", "gpu-reversed-time", "gpu-repeated", "cupti-torn")
    assert {code: problems(trace).get(code) for code in bad} == dict.fromkeys(bad, 2)


@pytest.mark.parametrize("first_seed", [0, *map(stand_in.slow, range(1, 10))])
def test_garbage_in_the_shared_memory_harms_only_its_own_process(first_seed):
    work = "every-operation every-resource every-range every-point sleep=150"
    seeds = range(8 * first_seed, 8 * first_seed + 8)
    steps = " ".join(f"fork=7 {work} scribble={seed} _exit" for seed in seeds).split()
    command = [harness.BUILD / "gtrace-sanitized", "record", "--cuda-allocations", stand_in.JOB]
    harness.run(*command, *steps, "kernels=7", env=stand_in.environment())
    trace = harness.Trace("gtrace.sqlite")
    assert count(trace, "gpu_ops WHERE name = 'burst' AND call_id") == 7
    assert "injection-corrupt" in problems(trace)


def test_the_cupti_that_the_job_has_loaded_comes_first():
    preload = ("env", f"LD_PRELOAD={stand_in.CUPTI}")
    trace = record("kernels=5", wrapper=preload, GTRACE_CUPTI="./absent.so")
    assert (count(trace, "gpu_ops"), problems(trace)) == (5, {})


def test_cupti_giving_up_ends_the_cuda_trace():
    trace = record("kernels=10 until-delivered kernels=10 ranges=3", FAKE_CUPTI_FAIL_AT=11)
    assert (count(trace, "gpu_ops"), count(trace, "nvtx_ranges")) == (10, 3)
    assert problems(trace) == {"cupti-stopped": None, "gpu-tail-missing": None}
    assert "as requested" in message(trace, "cupti-stopped")


def test_records_that_cupti_drops_are_counted():
    trace = record("kernels=1000", FAKE_CUPTI_DROP_EVERY=8)
    assert count(trace, "gpu_ops") == 875
    assert problems(trace) == {"cupti-lost": 125}
    assert trace.meta("lost_events") >= 125


def test_a_stopped_recorder_holds_up_nobody_and_every_loss_is_counted():
    kernels, devices, syncs = 200_000, 2, 1
    trace = record_with_pause(f"wait fork=1 kernels={kernels} wait")
    kept = sum(count(trace, view) for view in ("gpu_ops", "cuda_calls", "gpu_syncs"))
    assert count(trace, "gpus") == count(trace, "gpu_streams") == devices
    assert kept + problems(trace)["cuda-lost"] == 3 * kernels + 3 * syncs


def test_the_job_turns_cupti_off_and_goes_on_when_the_recorder_is_killed():
    with recording("kernels=10 wait until-quiet ranges=100000 kernels=10 wait") as recorder:
        recorder.kill()
        assert resume(recorder) == "quiet\n"
        assert recorder.stdout.readline() == "waiting\n"
        assert resume(recorder) == ""


@pytest.mark.parametrize("version, kinds_left_on", [(130001, 0), (28, 1 << KERNEL_KIND)])
def test_a_duration_flushes_cupti_and_turns_off_what_is_safe(version, kinds_left_on):
    steps = f"kernels=1 until-quiet={kinds_left_on} kernels=20000 _exit=9"
    trace = record(steps, "-d 700ms", status=9, FAKE_CUPTI_VERSION=version)
    assert trace.run.stdout == "quiet\n"
    assert trace.meta("stop_reason") == "duration"
    assert count(trace, "gpu_ops") > 1
    assert count(trace, "gpu_ops WHERE name = 'burst'") == 1
    assert "gpu-tail-missing" not in problems(trace)


def test_the_job_has_the_descriptors_and_signals_of_an_untraced_one():
    steps = "kernels=1 ranges=1 describe"
    untraced = harness.run(stand_in.JOB, *steps.split(), env=stand_in.environment())
    trace = record(steps)
    assert count(trace, "gpu_ops") == 1
    assert trace.run.stdout == untraced.stdout


def test_the_job_may_close_and_reuse_any_descriptor(tmp_path):
    trace = record("kernels=5 ranges=5 reuse-descriptors=20 sleep=250 kernels=5 ranges=5")
    assert (count(trace, "gpu_ops"), count(trace, "nvtx_ranges")) == (10, 10)
    assert (tmp_path / "reused").read_bytes() == b""
    assert problems(trace) == {}


def test_a_file_size_limit_does_not_kill_the_job():
    trace = record("kernels=5", wrapper=("prlimit", "--fsize=1000000"))
    assert "File too large" in message(trace, "injection-failed")
    assert "no-cuda" not in problems(trace)


def test_two_recorders_each_get_their_own_job():
    with recording("ranges=1 wait kernels=3", "first.sqlite") as first:
        second = record("kernels=5")
        assert resume(first) == ""
        assert first.wait() == 0
    assert count(harness.Trace("first.sqlite"), "gpu_ops") == 3
    assert count(second, "gpu_ops") == 5


def test_a_job_with_another_recorders_token_is_sent_away():
    stale = ("sh", "-c", f'GTRACE_RECORDER=${{GTRACE_RECORDER%:*}}:{"0" * 32} exec "$@"', "sh")
    trace = record("ranges=5 sleep=300 kernels=5", wrapper=stale)
    assert (count(trace, "gpu_ops"), count(trace, "nvtx_ranges")) == (0, 0)


def test_the_injection_does_nothing_without_a_recorder():
    env = stand_in.environment(
        GTRACE_RECORDER="nonsense",
        CUDA_INJECTION64_PATH=stand_in.INJECTION,
        NVTX_INJECTION64_PATH=stand_in.INJECTION,
    )
    result = harness.run(stand_in.JOB, "every-range", "every-operation", env=env)
    assert result.stdout + result.stderr == ""


@pytest.mark.parametrize("installed", [True, False])
def test_the_library_is_found_from_the_command(tmp_path, installed):
    env = stand_in.environment()
    for directory in ("bin", "lib/gtrace"):
        (tmp_path / directory).mkdir(parents=True)
    shutil.copy(harness.GTRACE, "bin")
    if installed:
        shutil.copy(stand_in.INJECTION, "lib/gtrace")
    harness.run("bin/gtrace", "record", "--", stand_in.JOB, "kernels=5", env=env)
    trace = harness.Trace("gtrace.sqlite")
    expected = (5, {}) if installed else (0, {"injection-missing": None})
    assert (count(trace, "gpu_ops"), problems(trace)) == expected


def test_no_cuda_leaves_the_job_without_the_injection():
    trace = record("kernels=5 ranges=5", "--no-cuda")
    assert (count(trace, "gpu_ops"), count(trace, "nvtx_ranges")) == (0, 0)
