"""SIGKILL at seeded random moments. `make check-kills` does it 200 times."""

import array
import contextlib
import ctypes
import os
import platform
import random
import re
import signal
import time
from pathlib import Path

import pytest

from harness import (
    CAP_SYS_ADMIN, GTRACE, MS, Trace, background, gtrace, has_capability, report, require, wait_for,
    workload,
)

RUNS = int(os.environ.get("GTRACE_KILLS", 5))
# When, and whom. Seed N takes the Nth, going round.
PLANS = [
    ("recording", "recorder"), ("converting", "recorder"), ("recording", "both"),
    ("recording", "job"), ("starting", "recorder"), ("converting", "recorder"),
    ("recording", "recorder"), ("converting", "recorder"), ("recording", "both"),
    ("recording", "recorder"),
]
SPOOL = Path("gtrace.sqlite.spool")
SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
BPF_PROG_GET_FD_BY_ID = 13


def read_or_nothing(path):
    """Things under /proc come and go."""
    with contextlib.suppress(OSError):
        return os.readlink(path) if path.is_symlink() else path.read_text(errors="replace")
    return ""


def held_by(pid, directory, pattern):
    entries = []
    with contextlib.suppress(OSError):
        entries = list(Path(f"/proc/{pid}/{directory}").iterdir())
    return set(re.findall(pattern, "\n".join(map(read_or_nothing, entries))))


def is_converting(pid):
    return len(held_by(pid, "fd", re.escape(os.getcwd()) + "/.+")) > 1


def is_loaded(program):
    request = ctypes.create_string_buffer(array.array("I", [int(program), 0, 0]).tobytes(), 12)
    fd = ctypes.CDLL(None).syscall(SYS_BPF, BPF_PROG_GET_FD_BY_ID, request, len(request))
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def open_sockets():
    return {line.split()[6] for line in Path("/proc/net/unix").read_text().splitlines()}


def living_members(session):
    states = (read_or_nothing(path / "stat").rpartition(")")[2].split()
              for path in Path("/proc").glob("[0-9]*"))
    return [state for state in states if state and state[3] == str(session) and state[0] != "Z"]


def kept_from_cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1])


class Run:
    """One recording of `heartbeat`, up to the kill."""

    def __init__(self, recorder, chance, phase):
        self.recorder = recorder
        self.job = None if phase == "starting" else int(recorder.stdout.readline())
        self.delay = chance.uniform(0, {"starting": 0.5, "recording": 2, "converting": 0.15}[phase])
        if phase == "converting":
            self.note_what_is_held()
            recorder.stdin.close()
            assert recorder.stdout.read() == "finished\n"
            wait_for(lambda: is_converting(recorder.pid) or not SPOOL.exists(), "the conversion")
        time.sleep(max(self.delay - 1, 0))
        before = kept_from_cpu_ns(recorder.pid)
        time.sleep(min(self.delay, 1))
        if phase != "converting":
            self.note_what_is_held()
        # On a busy machine, the recorder is not blamed for the time that it had no CPU.
        self.excused_ns = kept_from_cpu_ns(recorder.pid) - before

    def note_what_is_held(self):
        self.programs = held_by(self.recorder.pid, "fdinfo", r"prog_id:\s+(\d+)")
        self.sockets = held_by(self.recorder.pid, "fd", r"socket:\[(\d+)")
        if self.job:
            assert any(map(is_loaded, self.programs)) and self.sockets & open_sockets()

    def kill(self, victim):
        self.killed_at = time.monotonic_ns()
        if victim == "both":
            os.killpg(self.recorder.pid, signal.SIGKILL)
        else:
            os.kill(self.job if victim == "job" else self.recorder.pid, signal.SIGKILL)
        return self.recorder.wait()

    def check_nothing_is_left(self):
        wait_for(lambda: not living_members(self.recorder.pid), "its processes to end")
        wait_for(lambda: not any(map(is_loaded, self.programs)), "its BPF programs to go")
        assert not self.sockets & open_sockets()
        assert not os.listdir("temporary")


def missing_ns(run, beats):
    """From the first beat that the trace lacks, by the job's own clock, to the kill."""
    seen = sum(row["count"] for row in report("syscalls") if row["name"] == "pwrite64")
    assert seen <= len(beats) + 1, "a beat that is killed half-way leaves no reading"
    return max(run.killed_at - beats[seen], 0) if seen < len(beats) else 0


@pytest.mark.parametrize("seed", range(RUNS))
def test_a_kill_costs_at_most_the_last_second_and_leaves_nothing_behind(bpf, seed):
    require(has_capability(CAP_SYS_ADMIN), "looking for BPF programs needs CAP_SYS_ADMIN")
    chance = random.Random(seed)
    phase, victim = PLANS[seed % len(PLANS)]
    # By default the beats are only counted, and counters take the longest to reach the spool.
    flags = ["--min-duration", 0 if phase == "converting" else chance.choice(["10us", "1s"])]
    calls = 60_000 if phase == "converting" else 0
    Path("temporary").mkdir()
    Path("beats").touch()
    with background(GTRACE, "record", *flags, workload("heartbeat"), calls, start_new_session=True,
                    env=os.environ | {"TMPDIR": os.path.abspath("temporary")}) as recorder:
        run = Run(recorder, chance, phase)
        status = run.kill(victim)
        if (phase, victim) == ("recording", "recorder"):
            recorder.stdin.close()
            assert recorder.stdout.read() == "finished\n", "the job must not notice"
    run.check_nothing_is_left()

    beats = array.array("q", Path("beats").read_bytes())
    if phase == "starting" and not beats and (not SPOOL.exists() or SPOOL.stat().st_size <= 20):
        assert set(os.listdir()) <= {"beats", "temporary", SPOOL.name}
        print(f"\nkill: {phase} {victim}, before the recording began")
        return
    missing = missing_ns(run, beats)
    says_cut_short = "cut short" in gtrace("report").stdout
    was_converted = not SPOOL.exists()
    left = sorted(set(os.listdir()) - {"beats", "temporary"})
    if not was_converted:
        gtrace("import", SPOOL)
    trace = Trace("gtrace.sqlite")
    print(f"\nkill: {phase} {victim}, complete {trace.meta('complete')}, left {left},"
          f" {missing // MS} ms missing, {run.excused_ns // MS} ms excused")
    assert missing <= 1000 * MS + run.excused_ns
    assert says_cut_short != trace.meta("complete")
    assert not missing or says_cut_short
    assert phase != "converting" or not says_cut_short
    if phase == "recording":
        assert (status, says_cut_short) == ((137, False) if victim == "job" else (-9, True))
    assert set(left) <= {SPOOL.name, "gtrace.sqlite"}
    assert set(os.listdir()) <= {"beats", "temporary", "gtrace.sqlite", "gtrace.sqlite.old"}
