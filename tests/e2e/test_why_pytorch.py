"""`gtrace why` on stalls planted in real PyTorch, on the CPU."""

import os

import pytest

from harness import pick
from python.interpreters import interpreter
from stalls import planted
from stalls.planted import about, check_culprit, check_place, time_of, time_of_threads, top

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bpf")]

SCRIPT = planted.SOURCES / "pytorch_scenes.py"
LEAST_SHARE = 0.7


def play(name, *launcher, **settings):
    command = [*planted.on_loopback_alone(), interpreter("pytorch").path, *launcher, SCRIPT, name]
    return planted.record(*command, env=os.environ | settings | {"PYTHONDONTWRITEBYTECODE": "1"})


def explain_wait(scene, function="next_batch"):
    subject = scene.why("--function", function)
    assert subject["total_ns"] == about(scene.stall("wait").ns)
    return subject


def check_blame(subject, scene, name):
    """Several workers may have run the planted line. They lead, and have most of the wait."""
    stalls = {stall.tid: stall for stall in scene.stalls(name)}
    cause = top(subject, name)
    assert cause["tid"] in stalls
    check_culprit(cause, stalls[cause["tid"]])
    check_place(cause, stalls[cause["tid"]])
    assert time_of_threads(subject, stalls, name) >= LEAST_SHARE * subject["total_ns"]

    chain = pick(cause["chain"], "tid")
    assert (chain[0], chain[-1]) == (scene.roles["trainer"].tid, cause["tid"])
    assert len(set(chain)) == len(chain)
    return cause


def test_a_sleeping_getitem():
    scene = play("sleeping")
    check_blame(explain_wait(scene), scene, "sleep")
    # PyTorch's own function also has the wait for the workers to start.
    check_blame(scene.why("--function", "__next__"), scene, "sleep")


def test_a_cpu_bound_getitem_is_not_blamed_on_the_workers_gil():
    scene = play("busy")
    check_blame(explain_wait(scene), scene, "cpu")


def test_a_slow_worker_beside_a_fast_one():
    scene = play("uneven")
    check_culprit(check_blame(explain_wait(scene), scene, "sleep"), scene.roles["worker 0"])


def test_a_relay_thread():
    scene = play("relay")
    cause = check_blame(explain_wait(scene), scene, "sleep")
    assert cause["chain"][1]["tid"] == scene.roles["relay"].tid


def test_a_thread_that_hogs_the_gil():
    scene = play("gil-hog")
    check_blame(explain_wait(scene), scene, "gil")


def test_spinning_openmp_threads_do_no_work():
    scene = play("spinning-pool", KMP_BLOCKTIME="200")
    pool = scene.why("--tid", scene.roles["pool"].tid)
    check_culprit(top(pool, "spin"), scene.roles["pool"])
    ran = "SELECT running_ns FROM thread_totals WHERE tid = ?"
    assert time_of(pool, "spin") >= 0.9 * scene.trace.value(ran, scene.roles["pool"].tid)
    check_blame(explain_wait(scene), scene, "sleep")


def test_a_late_gloo_rank():
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1"]
    scene = play("late-rank", *torchrun, *loopback, GLOO_SOCKET_IFNAME="lo")
    subject = scene.why("--function", "reduce_gradients")
    # Both ranks call it.
    assert subject["total_ns"] == about(scene.stall("wait").ns + scene.stall("last-to-arrive").ns)
    assert planted.check_late_rank(subject, scene)["ns"] >= LEAST_SHARE * subject["total_ns"]
