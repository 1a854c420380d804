"""The short form of `make soak`."""

import shutil
import sys

import pytest

from harness import ROOT, in_pid_namespace, require


@pytest.mark.slow
def test_half_a_minute_of_storm(bpf, monkeypatch):
    require(shutil.which("stress-ng"), "the soak needs stress-ng")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    script = f"exec {sys.executable} {ROOT}/tests/soak/soak.py 30 soak"
    result = in_pid_namespace(script, status=None)
    assert result.returncode == 0, result.stdout + result.stderr
