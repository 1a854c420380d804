"""`gtrace why` on planted stalls: real programs on the real kernel, feeding the stand-in GPU."""

import re
import subprocess
from pathlib import Path

import pytest

import harness
from fake_cuda import stand_in
from harness import MS, pick
from python.interpreters import EVERY, interpreter
from stalls import planted
from stalls.planted import about, check_culprit, check_place, check_stall, play
from stalls.planted import time_of, top

pytestmark = pytest.mark.usefixtures("bpf")

AFFINITY = re.compile(r"affinity|pinned|taskset|cpuset", re.IGNORECASE)

# A scene, its cause, and the roles from the launching thread to the culprit.
CHAINS = {
    "sleeping-producer": ("sleep", "trainer", "producer"),
    "distant-producer": ("sleep", "trainer", "batcher", "shuffler", "producer"),
    "busy-decoder": ("cpu", "trainer", "decoder"),
    "traced-peer": ("sleep", "trainer", "server"),
    "held-mutex": ("lock", "trainer", "checkpoint"),
}


def note_codes(subject):
    return pick(subject["notes"], "code")


@pytest.mark.parametrize("name", CHAINS)
def test_the_chain_leads_to_the_planted_stall(name):
    scene = play(name)
    gpu = scene.why()
    check_stall(gpu, scene, *CHAINS[name])
    assert (gpu["kind"], gpu["healthy"], gpu["notes"]) == ("gpu", False, [])


@pytest.mark.parametrize("name", CHAINS)
def test_a_monitor_thread_is_blamed_for_no_more_than_the_wait_to_join_it(name):
    scene = play("--monitor", name)
    gpu = scene.why()
    check_stall(gpu, scene, *CHAINS[name])
    planted.check_monitor_is_spared(gpu, scene)


def test_time_outs_of_a_polling_consumer_are_no_cause():
    scene = play("polled-producer")
    scene.less_queue("sleep", waiter="trainer")
    check_stall(scene.why(), scene, "sleep", "trainer", "producer")


def test_a_condition_variable_is_followed_and_is_no_lock():
    scene = play("prefetch-queue")
    check_stall(scene.why(), scene, "sleep", "trainer", "prefetcher")


def test_text_names_the_cause_the_culprit_and_the_line():
    scene = play("distant-producer")
    stall = scene.stall("sleep")
    text = scene.text()
    for word in ("sleep", "producer", str(stall.pid), f"loaders.c:{stall.line}"):
        assert word in text


def test_fsync_in_a_logger():
    harness.skip_without_a_disk()
    scene = play("fsync")
    scene.less_queue("file-io")
    cause = check_stall(scene.why(), scene, "file-io", "trainer", "logger")
    assert "train.log" in cause["detail"]


def test_cold_reads_through_mmap():
    harness.skip_without_a_disk()
    # Half of a fault is work, which only samples show, and the usual rate gives too few.
    scene = play("cold-pages", flags=("-F", 999))
    scene.less_queue("page-fault")
    cause = check_stall(scene.why(), scene, "page-fault", "trainer")
    assert "shard.bin" in cause["detail"]


def test_a_peer_outside_the_recording_is_the_network():
    with planted.outsider("server") as server:
        scene = play("untraced-peer", server.port)
    gpu, stall = scene.why(), scene.less_queue("network")
    cause = top(gpu, "network")
    assert cause["ns"] == about(stall.ns)
    assert f"127.0.0.1:{server.port}" in cause["detail"]
    check_culprit(cause, stall)
    check_place(cause, stall)


@pytest.mark.parametrize("python", EVERY)
def test_the_collector_of_python(python):
    script = planted.SOURCES / "python_scenes.py"
    library = stand_in.DIRECTORY / "libcuda.so.1"
    command = [interpreter(python).path, "-B", script, "collector", library]
    scene = planted.record(*command, env=stand_in.environment())
    check_stall(scene.why(), scene, "gc", "trainer")


def test_a_noisy_neighbour():
    with planted.outsider("backup") as backup:
        scene = play("noisy-neighbour", backup.port)
    gpu = scene.why()
    cause = top(gpu, "cpu-contention")
    assert cause["ns"] == about(scene.stall("cpu-contention").queued_ns)
    assert (cause["pid"], cause["comm"]) == (backup.pid, "backup")
    assert cause["chain"][0]["tid"] == scene.roles["trainer"].tid
    assert "backup" in cause["detail"]
    assert not AFFINITY.search(cause["detail"]), "the job may use every CPU"


def test_workers_pinned_to_one_cpu():
    scene = play("pinned-workers")
    gpu = scene.why()
    cause = top(gpu, "cpu-contention")
    assert cause["ns"] == about(scene.stall("cpu-contention").queued_ns)
    assert cause["comm"] == "worker"
    assert cause["chain"][0]["tid"] == scene.roles["trainer"].tid
    assert AFFINITY.search(cause["detail"]) and AFFINITY.search(cause["advice"])


def test_a_stopped_job_is_not_waiting_for_the_process_that_resumes_it():
    scene = play("stopped")
    gpu = scene.why()
    cause = top(gpu, "stopped")
    assert cause["ns"] == about(scene.stall("stopped").ns)
    check_culprit(cause, scene.roles["trainer"])
    assert "run_until_resumed" in pick(cause["stack"], "function")
    assert time_of(gpu, "sleep") == 0


def test_a_sync_after_every_launch():
    scene = play("sync-every-launch", flags=["--cuda-stacks"])
    scene.less_queue("gpu-sync")
    gpu = scene.why()
    check_stall(gpu, scene, "gpu-sync", "trainer")
    assert "needless-sync" in note_codes(gpu)


def test_a_late_rank():
    scene = play("late-rank")
    early, late = sorted(scene.subjects(), key=lambda gpu: gpu["causes"][0]["cause"])
    check_stall(late, scene, "sleep", "late")
    assert not early["healthy"], "a kernel that waits for another rank is no work"
    assert planted.check_late_rank(early, scene)["ns"] == about(scene.stall("collective").ns)


def test_two_causes_keep_their_shares():
    scene = play("mixed")
    gpu = scene.why()
    sleep = check_stall(gpu, scene, "sleep", "trainer", "producer")
    cpu = check_stall({"causes": gpu["causes"][1:]}, scene, "cpu", "trainer")
    assert sleep["ns"] / (sleep["ns"] + cpu["ns"]) == about(0.7)


def test_the_worst_instance_is_the_longest_stall():
    scene = play("slow-step")
    (cause,) = [cause for cause in scene.why()["causes"] if cause["cause"] == "sleep"]
    check_culprit(cause, scene.roles["producer"])
    ((start, end),) = scene.trace.rows(
        "SELECT start_ns, end_ns FROM syscalls WHERE name = 'clock_nanosleep' AND tid = ?",
        cause["tid"],
    )
    assert cause["worst_start_ns"] < (start + end) / 2 < cause["worst_end_ns"]
    assert cause["worst_end_ns"] - cause["worst_start_ns"] == about(scene.stall("sleep").ns)


@pytest.mark.parametrize("options", [[], ["--monitor"]], ids=["alone", "monitored"])
def test_a_healthy_job_gets_no_blame(options):
    scene = play(*options, "healthy")
    gpu = scene.why()
    assert gpu["healthy"] and gpu["notes"] == []
    assert gpu["total_ns"] < gpu["window_ns"] / 20
    assert not re.search(r"sleep|trainer|monitor|\.c:\d", scene.text())


def test_a_hang_that_outlasts_the_recording():
    command = [harness.GTRACE, "record", "-d", "700ms", "--", planted.PROGRAM, "hang"]
    with harness.background(*command, env=stand_in.environment(), stderr=subprocess.STDOUT) as job:
        harness.wait_for(Path("gtrace.sqlite").exists, "the recording to end")
        output, _ = job.communicate(timeout=harness.TIMEOUT_S)
    assert job.returncode == 0, output
    scene = planted.Scene(output)
    end = int(scene.trace.meta("duration_ns"))
    hung_for = end - scene.trace.value("SELECT max(end_ns) FROM gpu_ops")

    gpu = scene.why()
    cause = top(gpu, "lock")
    assert not gpu["healthy"]
    assert cause["ns"] == about(hung_for)
    assert cause["worst_end_ns"] == pytest.approx(end, abs=MS)
    # The holder never let go, so the trace does not name it, and the waiter's line is all there is.
    assert cause["chain"][0]["tid"] == scene.roles["trainer"].tid
    check_place(cause, scene.stall("wait"))
