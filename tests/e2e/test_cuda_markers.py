"""What the kernel side alone can tell about CUDA."""

import os
import platform

import pytest

from harness import BUILD, background, record, require

pytestmark = pytest.mark.usefixtures("bpf")

FAKE = BUILD / "tests" / "fake_cuda"
NAMED = "SELECT pid FROM diagnostics WHERE code = 'cuda-not-injected' AND pid IS NOT NULL"


@pytest.fixture
def with_driver():
    require((FAKE / "job").exists(), "the stand-in GPU needs CUPTI's headers")
    return os.environ | {"LD_LIBRARY_PATH": str(FAKE)}


def test_a_process_that_lost_the_injection_is_named(with_driver):
    bare = f"env -i LD_LIBRARY_PATH={FAKE} {FAKE}/job kernels=5"
    trace = record("sh", "-c", f"{FAKE}/job kernels=3; {bare} & echo $!; wait", env=with_driver)
    assert trace.column(NAMED) == [int(trace.run.stdout.split()[-1])]
    assert "gtrace env" in trace.run.stderr
    assert trace.value("SELECT count(*) FROM gpu_ops") == 3
    assert "no-cuda" not in trace.diagnostics()


def test_a_running_process_without_the_injection_is_named(with_driver):
    script = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0); input('ready\\n')"
    with background("/usr/bin/python3", "-c", script, env=with_driver) as job:
        job.stdout.readline()
        assert record("-p", job.pid, "-d", "100ms").column(NAMED) == [job.pid]
        assert record("--no-cuda", "-p", job.pid, "-d", "100ms").column(NAMED) == []


def test_stack_markers_are_not_counted_as_the_jobs_calls():
    gettid = {"x86_64": 186, "aarch64": 178}[platform.machine()]
    script = (
        "from ctypes import CDLL, c_ulong\n"
        "import sys\n"
        "for number in range(1, 101):\n"
        f"    CDLL(None).syscall({gettid}, c_ulong(int(sys.argv[1], 16)), number)\n"
    )
    marked, plain = (
        record("/usr/bin/python3", "-c", script, first).calls("gettid")[0]
        for first in ("6774726163655f73", "0")
    )
    assert plain - marked == 100
