"""CUDA from Python: workers started in every way, and the stacks of calls."""

from pathlib import Path

import pytest

import harness
from fake_cuda import stand_in
from fake_cuda.stand_in import count, problems, record

pytestmark = pytest.mark.usefixtures("bpf")

WORKERS = """
import ctypes, multiprocessing, os, subprocess, sys

def work(how):
    ctypes.CDLL(sys.argv[1]).cuCtxSynchronize()
    print(how, os.getpid(), flush=True)
    if how != "bare":  # multiprocessing leaves by _exit, with no last flush
        ctypes.CDLL("libcupti.so.13").fake_cupti_await_delivery()

if sys.argv[2:]:
    work(sys.argv[2])
elif __name__ == "__main__":
    for method in ("fork", "spawn", "forkserver"):
        worker = multiprocessing.get_context(method).Process(target=work, args=[method])
        worker.start()
        worker.join()
    done, held = os.pipe()
    if os.fork() == 0:
        if os.fork() == 0:
            work("double-fork")
        sys.exit()
    os.close(held)
    os.read(done, 1)
    subprocess.run([sys.executable, *sys.argv, "bare"], env={})
"""


def record_python(source, *flags):
    Path("train.py").write_text(source)
    command = ["/usr/bin/python3", "train.py", stand_in.DIRECTORY / "libcuda.so.1"]
    return harness.record(*flags, *command, env=stand_in.environment())


def test_every_worker_is_traced_or_named():
    trace = record_python(WORKERS)
    pids = {how: int(pid) for how, pid in map(str.split, trace.run.stdout.splitlines())}
    assert len(pids) == 5
    assert set(pids.values()) <= set(trace.column("SELECT pid FROM syscall_totals"))
    named = trace.column("SELECT pid FROM diagnostics WHERE code = 'cuda-not-injected'")
    assert named == [pids.pop("bare")]
    assert sorted(trace.column("SELECT pid FROM cuda_calls")) == sorted(pids.values())


def functions(trace, call):
    sql = "SELECT function FROM cuda_calls JOIN stack_frames USING (stack_id) WHERE name = ?"
    return trace.column(f"{sql} ORDER BY depth", call)


def test_launches_copies_and_waits_get_the_stack_of_their_outermost_call():
    trace = record("every-operation", "--cuda-stacks")
    with_stack = "SELECT name FROM cuda_calls WHERE stack_id AND api = 'runtime' ORDER BY start_ns"
    assert trace.column(with_stack) == [
        "cudaMemcpyAsync",
        "cudaMemsetAsync",
        "cudaLaunchKernel",
        "cudaMemcpyAsync",
        "cudaStreamSynchronize",
        "cudaDeviceSynchronize",
    ]
    launch = functions(trace, "cudaLaunchKernel")
    assert launch.index("job_every_operation") < launch.index("main")
    assert "cuLaunchKernel" not in launch
    assert "job_every_operation" in functions(trace, "cuMemcpyPeerAsync")
    assert problems(trace) == {}
    plain = record("every-operation")
    assert count(plain, "cuda_calls WHERE stack_id") == 0


def test_a_call_from_python_has_its_python_frames():
    source = (
        "import ctypes, sys, time\n"
        "def wait_for_gpu(): ctypes.CDLL(sys.argv[1]).cuCtxSynchronize()\n"
        "time.sleep(0.5)\n"
        "wait_for_gpu()\n"
        "time.sleep(0.2)\n"
    )
    stack = functions(record_python(source, "--cuda-stacks"), "cuCtxSynchronize")
    assert stack.index("wait_for_gpu") < stack.index("<module>")
