"""Running gtrace and reading what it wrote."""

import contextlib
import json
import os
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from python import handshakes

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("GTRACE_BUILD", "build")
GTRACE = BUILD / "gtrace"
TIMEOUT_S = 120
MS = 1_000_000

CAP_SYS_ADMIN = 21
CAP_SYS_TIME = 25
CAP_PERFMON = 38
CAP_BPF = 39


def require(available, reason):
    """Skips a test that cannot run here. In CI nothing may be missing, so it fails instead."""
    if available:
        return
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def skip_without_a_disk():
    if run("stat", "-f", "-c", "%T", ".").stdout.strip() in ("tmpfs", "ramfs"):
        pytest.skip("a file in memory is never read from a disk")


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


def pick(rows, *keys):
    """Of each row, one value or a tuple of several."""
    return [tuple(row[key] for key in keys) if keys[1:] else row[keys[0]] for row in rows]


def wait_for(condition, what):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)


def wait_for_state(pid, letter):
    wait_for(lambda: handshakes.status(pid)[1] == letter, f"state {letter}")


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

    def calls(self, name):
        """How often a syscall was made, and how often it failed."""
        sql = "SELECT total(count), total(errors) FROM syscall_totals WHERE name = ?"
        return tuple(int(number) for number in self.rows(sql, name)[0])

    def unreported(self):
        """Events that the kernel ran no hook for, up to two a wait. Some hosts do that."""
        counts = self.diagnostics()
        count = counts.get("state-contradiction", 0) + counts.get("state-inferred", 0)
        assert count <= 6 + self.value("SELECT count(*) FROM thread_states") // 25
        return count

    def check_nothing_lost(self):
        """Asserts that no event was lost, and that each unknown stretch is accounted for."""
        assert self.meta("lost_events") == 0
        unknown = self.value("SELECT count(*) FROM thread_states WHERE state = 'unknown'")
        assert unknown <= min(self.unreported(), self.diagnostics().get("state-contradiction", 0))

    def check_states(self):
        """Asserts that each traced thread's states tile its lifetime, and match its totals."""
        assert self.value("SELECT count(*) FROM thread_states") > 0
        assert not self.rows(
            """SELECT * FROM (SELECT thread_id, start_ns, lag(end_ns) OVER (
                   PARTITION BY thread_id ORDER BY start_ns) AS previous FROM thread_states)
               WHERE start_ns != previous"""
        )
        lifetimes = self.rows(
            """SELECT thread_id, start_ns, end_ns, end_ns - start_ns FROM threads
               WHERE traced AND end_ns IS NOT start_ns ORDER BY 1"""
        )
        assert lifetimes == self.rows(
            """SELECT thread_id, min(start_ns), max(end_ns), running_ns + runnable_ns + sleeping_ns
                   + blocked_ns + stopped_ns + unknown_ns
               FROM thread_states JOIN thread_totals USING (thread_id) GROUP BY 1 ORDER BY 1"""
        )


@contextlib.contextmanager
def background(*command, **options):
    """A process with pipes for its stdio. It is killed at the end if it is still there."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([str(word) for word in command], text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_recording(path="gtrace.sqlite"):
    """Returns once the spool holds more than its header, so the recording has begun."""
    spool = Path(f"{path}.spool")
    wait_for(lambda: spool.exists() and spool.stat().st_size > 20, "the recording to begin")


def own_mounts(script):
    """The command line of a shell script whose mounts nobody else sees. What follows is its $@."""
    require(has_capability(CAP_SYS_ADMIN), "mounting needs CAP_SYS_ADMIN")
    return "unshare", "--mount", "sh", "-ec", script, "sh"


def in_pid_namespace(script, **options):
    """Runs a shell script as pid 1, so that `record -a` sees only what the script starts."""
    require(has_capability(CAP_SYS_ADMIN), "a PID namespace needs CAP_SYS_ADMIN")
    return run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-ec", script, **options)
