"""`gtrace why` on the planted stalls that need a cgroup's limits."""

import pytest

from fake_cuda import stand_in
from harness import BUILD, pick
from stalls import planted
from stalls.planted import about, check_chain, check_culprit, check_place, top
from vm.architectures import guest_architecture

pytestmark = pytest.mark.slow

# Where they are here, so that the program finds its libraries.
NEEDED = planted.PROGRAM, stand_in.CUPTI, stand_in.DIRECTORY / "libcuda.so.1"
FILES = {str(path): path for path in NEEDED if path.exists()}


@pytest.fixture(autouse=True)
def native_reader(monkeypatch):
    """The trace is read on this machine, whose build holds that of a foreign guest."""
    if guest_architecture().is_foreign:
        monkeypatch.setattr("harness.GTRACE", BUILD.parent / "gtrace")


def limited(scene, file, value):
    """A mark that records a scene in a cgroup of its own, which the recorder stays out of."""
    controller = file.split(".")[0]
    script = f"""
        export group=/sys/fs/cgroup/training LD_LIBRARY_PATH={stand_in.DIRECTORY}
        trap 'rmdir $group; echo -{controller} > /sys/fs/cgroup/cgroup.subtree_control' EXIT
        echo +{controller} > /sys/fs/cgroup/cgroup.subtree_control
        mkdir $group
        echo {value} > $group/{file}
        gtrace record -- sh -c 'echo 0 > $group/cgroup.procs; exec {planted.PROGRAM} {scene}'
    """
    return pytest.mark.in_guest(script, files=FILES)


def explain(guest, name):
    """The scene, and its top cause, which must be the time that the job was kept off its CPU."""
    stand_in.require()
    assert guest.status == 0, guest.stderr
    scene = planted.Scene(guest.stdout, guest.directory / "gtrace.sqlite")
    cause, stall = top(scene.why(), name), scene.stall("loop")
    assert cause["ns"] == about(stall.off_cpu_ns)
    check_culprit(cause, stall)
    check_chain(cause, scene, "trainer")
    return scene, cause


@limited("quota", "cpu.max", "20000 100000")
def test_a_cgroup_quota(guest):
    scene, cause = explain(guest, "throttled")
    check_place(cause, scene.stall("throttled"))
    assert "cpu.max" in cause["advice"] or "quota" in cause["advice"]


@limited("memory-limit", "memory.high", "24M")
def test_a_memory_limit(guest):
    _, cause = explain(guest, "memory-pressure")
    assert "grow_heap" in pick(cause["stack"], "function")
    assert cause["site"]["function"] == "grow_heap"
