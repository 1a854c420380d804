"""`gtrace why` on planted stalls with no GPU: of a thread, a function or a range."""

import statistics

import pytest

from harness import pick
from python.interpreters import EVERY, interpreter
from stalls import launchers, planted
from stalls.planted import about, check_culprit, check_stall, check_two_stalls, time_of, top

pytestmark = pytest.mark.usefixtures("bpf")

STEPS = 20  # as in tests/stalls/stage.h
RANGE_STEPS = 40  # as in tests/stalls/loaders.c


def play(*words):
    return planted.play("--no-gpu", *words)


def lifetime(scene, role):
    sql = "SELECT end_ns - start_ns FROM threads WHERE tid = ?"
    return scene.trace.value(sql, scene.roles[role].tid)


def test_the_main_thread_is_the_default_and_others_can_be_named():
    scene = play("distant-producer")
    main = scene.why()
    assert (main["kind"], main["total_ns"]) == ("thread", lifetime(scene, "trainer"))
    check_stall(main, scene, "sleep", "trainer", "batcher", "shuffler", "producer")

    shuffler = scene.why("--pid", scene.roles["shuffler"].pid)
    assert shuffler["total_ns"] == lifetime(scene, "shuffler")
    check_stall(shuffler, scene, "sleep", "shuffler", "producer")


def test_a_thread_by_its_tid():
    scene = play("--monitor", "busy-decoder")
    monitor = scene.why("--tid", scene.roles["monitor"].tid)
    cause = top(monitor, "sleep")
    check_culprit(cause, scene.roles["monitor"])
    assert monitor["total_ns"] == lifetime(scene, "monitor")
    assert cause["ns"] == about(scene.stall("nap").ns)
    assert cause["site"]["function"] == "watch"


@pytest.mark.parametrize(
    "name, chain",
    [
        ("busy-decoder", ("cpu", "trainer", "decoder")),
        ("sleeping-producer", ("sleep", "trainer", "producer")),
        ("held-mutex", ("lock", "trainer", "checkpoint")),
    ],
)
def test_joining_a_monitor_does_not_make_it_the_cause_of_all_before(name, chain):
    scene = play("--monitor", name)
    main = scene.why()
    check_stall(main, scene, *chain)
    planted.check_monitor_is_spared(main, scene)


def test_a_native_function():
    scene = play("mixed")
    waiting = scene.why("--function", "request_batch")
    assert (waiting["kind"], waiting["causes"][0]["count"]) == ("function", STEPS)
    assert waiting["total_ns"] == about(scene.stall("wait").ns)
    check_stall(waiting, scene, "sleep", "trainer", "producer")

    computing = scene.why("--function", "augment")
    check_culprit(top(computing, "cpu"), scene.roles["trainer"])
    assert time_of(computing, "sleep") == 0


@pytest.mark.parametrize("python", EVERY)
def test_a_python_function(python):
    script = planted.SOURCES / "python_scenes.py"
    scene = planted.record(interpreter(python).path, "-B", script, "slow-function")
    waiting, stall = scene.why("--function", "fetch"), scene.stall("sleep")
    assert waiting["total_ns"] == about(stall.ns + stall.queued_ns)
    check_stall(waiting, scene, "sleep", "trainer")

    computing = scene.why("--function", "compute")
    check_stall(computing, scene, "cpu", "trainer")
    assert time_of(computing, "sleep") == 0


def test_a_range_and_what_sets_its_slowest_instance_apart():
    scene = play("slow-step")
    steps = scene.why("--range", "step")
    lengths = sorted(entry.step_ns for entry in scene.entries if hasattr(entry, "step_ns"))
    median, delay = statistics.median(lengths), scene.stall("sleep").ns
    assert (steps["kind"], steps["instances"]) == ("range", RANGE_STEPS)
    assert steps["total_ns"] == scene.trace.value("SELECT sum(end_ns - start_ns) FROM nvtx_ranges")
    assert steps["median_ns"] == about(median)
    check_two_stalls(steps, scene, cpu=["trainer"], sleep=["trainer", "producer"])

    slowest = steps["slowest"]
    extras = pick(slowest["causes"], "extra_ns")
    assert extras == sorted(extras, reverse=True)
    assert slowest["causes"][0]["cause"] == "sleep"
    assert extras[0] * slowest["count"] == about(delay)
    # The machine may have slowed other steps too.
    slow = [length for length in lengths[-RANGE_STEPS // 10:] if length > 1.2 * median]
    excess = sum(length - median for length in slow)
    assert (slowest["mean_ns"] - steps["median_ns"]) * slowest["count"] == about(excess)


@pytest.mark.slow
def test_a_late_rank_under_open_mpi():
    scene = planted.record(*launchers.mpirun(), *launchers.MPI_JOB)
    early = scene.why("--pid", scene.roles["early"].pid)
    assert planted.check_late_rank(early, scene)["ns"] == about(scene.stall("collective").ns)
