"""usage: soak.py SECONDS DIRECTORY

Runs a plain `record -a` and a flight recorder side by side over one storm of forks and threads, and
checks that their memory stays flat, that the flight recorder's disk does, and that each accounts
for every one of a known number of calls. It records everything in its PID namespace.
"""

import math
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from flight import calls_in_window
from harness import GTRACE, Trace, run, wait_for_recording, workload

MB = 1 << 20
WINDOW_MAX_S = 30
# A flight recorder keeps the names that it has heard for 10 s.
WARM_UP_S = 12
MEMORY_GROWTH_MAX = 8 * MB
# The storm's own pace varies with what else the machine is doing.
DISK_GROWTH_MAX = 2.5
# How much longer than planned the storm may go on for slow dumps.
OVERTIME_MAX = 3
STORM = "--fork 1 --pthread 1 --pthread-max 64 --vfork 1 --quiet".split()


class Sample(NamedTuple):
    plain_memory: int
    flight_memory: int
    plain_disk: int
    flight_disk: int
    flight_descriptors: int


def anonymous_memory(process):
    """Leaves out the rings, whose size is fixed, and mapped files."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) << 10


def size_of(path):
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def is_dumping(flight):
    threads = run("ps", "-L", "-o", "comm=", "-p", flight.pid).stdout.split()
    return "gtrace-dump" in threads


def take_sample(plain, flight):
    return Sample(
        anonymous_memory(plain),
        anonymous_memory(flight),
        size_of(Path("plain.sqlite.spool")),
        sum(size_of(path) for path in Path("flight.sqlite.spool.d").iterdir()),
        len(os.listdir(f"/proc/{flight.pid}/fd")),
    )


def start_recorder(name, *flags):
    recorder = subprocess.Popen([GTRACE, "record", "-a", "-o", f"{name}.sqlite", *flags])
    wait_for_recording(f"{name}.sqlite")
    return recorder


def start_load(*command, **options):
    """On one CPU, so that the machine stays of use, and first there, so that its pace is steady."""
    steadily = ["taskset", "-c", str(max(os.sched_getaffinity(0))), "nice", "-n", "-10"]
    return subprocess.Popen([*steadily, *command], **options)


def run_storm(seconds, window):
    """Returns a sample for each second, those between dumps, and the number of calls made.

    Dumps yield to other work, and can take most of a short storm, so their seconds are made up for.
    """
    plain = start_recorder("plain")
    flight = start_recorder("flight", "--last", f"{window}s")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    storm = start_load("stress-ng", *STORM, "--timeout", "0")
    counter = start_load(workload("steady_calls"), **pipes)
    samples, between_dumps = [], []
    while len(between_dumps) < seconds:
        assert len(samples) < OVERTIME_MAX * seconds, "the dumps do not end"
        time.sleep(1)
        samples.append(take_sample(plain, flight))
        if not is_dumping(flight):
            between_dumps.append(samples[-1])
        if len(samples) in (seconds // 4, seconds // 2):
            flight.send_signal(signal.SIGUSR2)
    calls = int(counter.communicate()[0])
    storm.send_signal(signal.SIGINT)
    storm.wait()
    for recorder in (plain, flight):
        recorder.send_signal(signal.SIGINT)
    assert plain.wait() == 0 and flight.wait() == 0
    return samples, between_dumps, calls


def check(holds, text):
    print("ok  " if holds else "FAIL", text)
    return holds


def fifths(samples):
    fifth = len(samples) // 5
    return [Sample(*zip(*samples[i * fifth:(i + 1) * fifth])) for i in range(5)]


def print_levels(samples):
    print("medians by fifth, and the peak:")
    for field in Sample._fields:
        unit = 1 if field == "flight_descriptors" else MB
        medians = [statistics.median(getattr(part, field)) / unit for part in fifths(samples)]
        peak = max(getattr(sample, field) for sample in samples) / unit
        print(f"  {field:20}", *(f"{value:8.1f}" for value in (*medians, peak)))


def check_growth(samples):
    """Compares the first fifth that comes after the warm-up with the last.

    A leak raises the least of each, which an expiry that is under way does not.
    """
    parts = fifths(samples)
    warm = parts[math.ceil(WARM_UP_S / (len(samples) // 5))]
    early, late = (Sample(*map(min, part)) for part in (warm, parts[-1]))
    return [
        check(late.plain_memory <= early.plain_memory + MEMORY_GROWTH_MAX, "plain: flat memory"),
        check(late.flight_memory <= early.flight_memory + MEMORY_GROWTH_MAX, "flight: flat memory"),
        check(late.flight_disk <= early.flight_disk * DISK_GROWTH_MAX, "flight: flat disk"),
        check(late.flight_descriptors <= early.flight_descriptors + 32, "flight: flat descriptors"),
    ]


def check_calls(path, least, most):
    """A loss is of a call of any name, so with losses the known count only gives bounds."""
    trace = Trace(path)
    own = "name = 'getppid' AND process_id IN (SELECT process_id FROM processes WHERE comm = ?)"
    kept = trace.value(f"SELECT count(*) FROM syscalls WHERE {own}", "steady_calls")
    counted = trace.value(f"SELECT sum(count) FROM syscall_totals WHERE {own}", "steady_calls")
    lost = trace.diagnostics().get("syscall-counts-lost", 0)
    threads = trace.value("SELECT count(*) FROM threads WHERE traced")
    nameless = trace.value("SELECT count(*) FROM threads WHERE traced AND comm IS NULL")
    made = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    return check(
        least <= counted + lost and counted <= most and not nameless,
        f"{path}: {kept:,} kept + {counted - kept:,} below the threshold + {lost:,} lost,"
        f" of {made} made; {threads:,} threads, {nameless} nameless;"
        f" {trace.meta('events'):,} events, {trace.meta('lost_events'):,} lost,"
        f" in {trace.meta('duration_ns') / 1e9:.1f} s and {size_of(path) / MB:.0f} MB",
    )


def main():
    seconds = int(sys.argv[1])
    assert seconds >= 30, "a soak takes at least 30 seconds"
    assert os.getpid() == 1, "run it in a PID namespace of its own, as `make soak` does"
    os.makedirs(sys.argv[2])
    os.chdir(sys.argv[2])
    samples, between_dumps, calls = run_storm(seconds, min(seconds // 10, WINDOW_MAX_S))
    print_levels(samples)
    windows = sorted(Path().glob("flight*.sqlite"))
    results = [
        *check_growth(between_dumps),
        check_calls(Path("plain.sqlite"), calls, calls),
        check(len(windows) == 3, "flight: two dumps and the last window"),
        *(check_calls(path, *calls_in_window(Trace(path))) for path in windows),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
