"""Running make, and judging a gtrace that it has installed or packed."""

import os
import re
import subprocess

from fake_cuda import stand_in
from harness import BUILD, ROOT, Trace, gtrace

BUILD_TIMEOUT_S = 900
GPU_STEPS = "paced-kernels=10"


def make(*arguments, status=0, cwd=None):
    """As from a shell, with nothing of the make that runs the tests."""
    inherited = ("BUILD", "MAKEFLAGS", "MAKELEVEL", "PREFIX", "DESTDIR")
    result = subprocess.run(
        ["make", *arguments],
        cwd=cwd,
        env={name: value for name, value in os.environ.items() if name not in inherited},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=BUILD_TIMEOUT_S,
    )
    assert result.returncode == status, result.stderr
    return result


def make_here(*arguments, **options):
    """Uses the build that is under test, named as its dependency files name it."""
    return make(f"BUILD={os.environ.get('GTRACE_BUILD', 'build')}", *arguments, cwd=ROOT, **options)


def version():
    return gtrace("--version").stdout.split()[1]


def tarball():
    return BUILD / f"gtrace-{version()}-linux-{os.uname().machine}.tar.gz"


def check_installation(findings, prefix):
    """Given what its `doctor` said, and its recording of the stand-in's job with GPU_STEPS."""
    injection = re.search(r"^ok +injection +(.*)", findings, re.MULTILINE)
    assert injection and injection[1] == f"{prefix}/lib/gtrace/libgtrace-inject.so", findings
    assert re.search(r"^ok +cupti ", findings, re.MULTILINE), findings

    trace = Trace("gtrace.sqlite")
    assert stand_in.problems(trace) == {}
    assert stand_in.count(trace, "gpu_ops JOIN cuda_calls USING (call_id)") == 10
    assert trace.calls("execve") == (1, 0)
    assert stand_in.count(trace, "stack_frames WHERE function = 'main'") > 0
