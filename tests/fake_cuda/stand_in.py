"""Running `job`, the program that uses the stand-in for CUDA. job.c lists its steps."""

import contextlib
import os
import signal
import subprocess

import pytest

import harness

DIRECTORY = harness.BUILD / "tests" / "fake_cuda"
JOB = DIRECTORY / "job"
CUPTI = DIRECTORY / "libcupti.so.13"
INJECTION = harness.BUILD / "libgtrace-inject.so"
# What cuptiGetVersion() gives in each release whose records differ from those before.
CUDA_12_VERSIONS = {"12.1": 18, "12.4": 22, "12.8": 26, "12.9": 28}


def slow(*values):
    """A case that only `make check-full` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def require():
    harness.require(
        JOB.exists(), "the stand-in for CUDA needs CUPTI's headers: scripts/find-cupti --fetch"
    )


def environment(**settings):
    """The caller's, less anything that would lead the job to a real CUDA or to another tool."""
    require()
    steering = ("CUDA_INJECTION", "NVTX_INJECTION", "GTRACE_CUPTI", "FAKE_", "LD_LIBRARY_PATH")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(steering)}
    settings.setdefault("LD_LIBRARY_PATH", DIRECTORY)
    return kept | {name: str(value) for name, value in settings.items()}


def with_device(name):
    """A wrapper under which /dev has nothing but a file of that name."""
    return harness.own_mounts(f'mount -t tmpfs none /dev; : >/dev/{name}; exec "$@"')


def record(steps, flags="", wrapper=(), status=0, **settings):
    command = [*flags.split(), "--", *wrapper, JOB, *steps.split()]
    return harness.record(*command, status=status, env=environment(**settings))


@contextlib.contextmanager
def recording(steps, output="gtrace.sqlite"):
    """A recorder in the background, whose job has reached its first `wait` step."""
    command = [harness.GTRACE, "record", "-o", output, "--", JOB, *steps.split()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, env=environment(), **pipes) as recorder:
        try:
            assert recorder.stdout.readline() == "waiting\n"
            yield recorder
        finally:
            recorder.kill()


def resume(recorder):
    """Lets the job go on from a `wait` step, and returns the next line that it prints."""
    print(file=recorder.stdin, flush=True)
    return recorder.stdout.readline()


def record_with_pause(steps):
    """Records a job that has two `wait` steps, with the recorder stopped from one to the other."""
    with recording(steps) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        assert resume(recorder) == "waiting\n"
        recorder.send_signal(signal.SIGCONT)
        assert resume(recorder) == ""
        assert recorder.wait() == 0
    return harness.Trace("gtrace.sqlite")


def problems(trace):
    """The GPU side's diagnostics, by code."""
    prefixes = ("gpu-", "cuda-", "cupti-", "nvtx-", "injection-", "no-cuda")
    return {code: n for code, n in trace.diagnostics().items() if code.startswith(prefixes)}


def message(trace, code):
    return trace.value("SELECT message FROM diagnostics WHERE code = ?", code)


def count(trace, rows):
    return trace.value(f"SELECT count(*) FROM {rows}")
