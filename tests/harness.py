"""Running gtrace and reading what it wrote."""

import json
import os
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("GTRACE_BUILD", "build")
GTRACE = BUILD / "gtrace"
TIMEOUT_S = 120
MS = 1_000_000

CAP_SYS_ADMIN = 21
CAP_PERFMON = 38
CAP_BPF = 39


def require(available, reason):
    """Skips a test that cannot run here. In CI nothing may be missing, so it fails instead."""
    if available:
        return
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def has_capability(number):
    status = Path("/proc/self/status").read_text()
    return bool(int(status.split("CapEff:")[1].split()[0], 16) >> number & 1)


def can_record():
    privileged = has_capability(CAP_BPF) and has_capability(CAP_PERFMON)
    return privileged and Path("/sys/kernel/btf/vmlinux").exists()


def workload(name):
    return BUILD / "tests" / "workloads" / name


def run(*command, status=0, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    options.setdefault("text", True)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [str(word) for word in command], capture_output=True, timeout=TIMEOUT_S, **options
    )
    assert status is None or result.returncode == status, result.stderr
    return result


def gtrace(*arguments, **options):
    return run(GTRACE, *arguments, **options)


def record(*arguments, **options):
    """Records into gtrace.sqlite. The trace's `run` holds the output of gtrace and the job."""
    result = gtrace("record", *arguments, **options)
    trace = Trace("gtrace.sqlite")
    trace.run = result
    return trace


def report(name, *arguments):
    """The rows of one report."""
    return json.loads(gtrace("report", name, "--format", "json", *arguments).stdout)[name]


def wait_for(condition, what):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)


class Trace:
    """A timeline, read as any SQL client would."""

    def __init__(self, path):
        self.db = sqlite3.connect(f"{Path(path).resolve().as_uri()}?mode=ro", uri=True)

    def rows(self, sql, *parameters):
        return self.db.execute(sql, parameters).fetchall()

    def column(self, sql, *parameters):
        return [value for (value,) in self.rows(sql, *parameters)]

    def value(self, sql, *parameters):
        (value,) = self.column(sql, *parameters)
        return value

    def meta(self, key):
        return self.value("SELECT value FROM meta WHERE key = ?", key)

    def diagnostics(self):
        """The summed count of each diagnostic code; None where it has no count."""
        return dict(self.rows("SELECT code, sum(count) FROM diagnostics GROUP BY code"))
