"""What many events cost in disk, memory and waiting. One large recording serves most rows."""

import functools
import math
import os
import re
import shutil
import subprocess
import threading
from collections import defaultdict
from pathlib import Path

from counts import Audit, kept_calls
from harness import GTRACE, Trace
from tracers import JOB, Run, time_commands
from verdicts import Figure, Target

EVENTS = 10_000_000
KEEP_ALL = ("--min-duration", "0")  # as perf does
SLOW_ROUNDS = 3
FLAT_OUT = 0.9  # of a core
MB = 1e6
MAPPING_AND_RSS = re.compile(r"^(\w+-.*)$(?s:.*?)^Rss: +(\d+)", re.M)
UNDER_256_MB = Target("under 256 MB", 256)


class MemoryWatch(threading.Thread):
    """The peak of a process's resident memory, less its BPF rings, until it exits."""

    def __init__(self, process):
        super().__init__(daemon=True)
        self.smaps = Path(f"/proc/{process.pid}/smaps")
        self.peak = 0
        self.done = threading.Event()
        self.start()

    def run(self):
        while not self.done.is_set():
            try:
                mappings = MAPPING_AND_RSS.findall(self.smaps.read_text())
            except OSError:
                return
            kilobytes = sum(int(size) for line, size in mappings if "bpf-map" not in line)
            self.peak = max(self.peak, kilobytes * 1024)
            self.done.wait(0.1)


class Recording:
    """Pipe round trips with every call kept. The spool and the trace stay for other rows."""

    def __init__(self, trips):
        self.trips = trips
        # These figures are per stored event, or against perf, which takes no stacks.
        self.audit = Audit(thinned_max=math.inf)
        self.spool, self.trace = Path(f"{trips}.spool"), Path(f"{trips}.sqlite")
        with Run("gtrace", JOB, "pipe", trips, flags=KEEP_ALL) as run:
            watch = MemoryWatch(run.process)
            step = run.step()
            with open(f"{run.output}.spool", "rb") as spool, open(self.spool, "wb") as copy:
                run.finish()
                shutil.copyfileobj(spool, copy)
            watch.done.set()
            self.audit.loop(run, "pipe", trips)
            run.output.rename(self.trace)
        self.peak = watch.peak
        self.events = Trace(self.trace).meta("events")
        self.recorder_ns = step["tracer_cpu_ns"] / self.events
        self.size = f"{self.events / 1e6:.3g} M events"
        self.audit.expect("kept calls", kept_calls(Trace(self.trace)), 4 * trips, math.inf)

    @functools.cached_property
    def perf_data(self):
        """perf's file of the same job."""
        with Run("perf", JOB, "pipe", self.trips) as run:
            run.step()
            run.finish()
            self.audit.loop(run, "pipe", self.trips)
            return run.output.rename(f"{self.trips}.data")

    def convert(self):
        """Returns the seconds and the peak memory of an import."""
        shutil.copy(self.spool, "again.sqlite.spool")
        measured = time_commands([GTRACE, "import", "again.sqlite.spool"])
        self.audit.expect("events", Trace("again.sqlite").meta("events"), self.events)
        os.remove("again.sqlite")
        return measured


@functools.cache
def recording(events):
    trial = Recording(5000)
    return Recording(max(1, events * trial.trips // trial.events))


def storm(plan):
    with Run("gtrace", JOB, "storm", plan.size(10_000), flags=KEEP_ALL) as run:
        step = run.step()
        run.finish()
        trace = Trace(run.output)
        kept = kept_calls(trace, "name = 'read' AND path = '/dev/zero'")
        lost = max(step["count"] - kept, trace.meta("lost_events"))
        recorder_ns = step["tracer_cpu_ns"] / trace.meta("events")
        notes = [f"{step['count']:,} calls, {step['cpu_ns'] / step['count']:.0f} ns each",
                 f"the recorder took {recorder_ns:.0f} ns an event"]
        notes += [f"`{code}` {count:,}" for code, count in trace.diagnostics().items()
                  if code.endswith(("-lost", "-thinned"))]
    what = f"Lost in {step['wall_ns'] / 1e9:.3g} s of reads flat out, `--min-duration 0`"
    share = step["cpu_ns"] / step["wall_ns"]
    yield Figure(what, "events", {"gtrace": [lost]}, [Target("none", 0)], is_timed=False,
                 notes=[f"the job had {share:.0%} of a core", *notes], was_eased=share < FLAT_OUT)


def spool(plan):
    large = recording(plan.size(EVENTS))
    note = f"the recorder took {large.recorder_ns:.0f} ns an event"
    sizes = {"gtrace": [large.spool.stat().st_size / large.events]}
    yield Figure("Spool size, per event", "B", sizes, [Target("at most 8 B", 8)],
                 is_timed=False, **large.audit.remarks(note))


def sqlite(plan):
    large = recording(plan.size(EVENTS))
    sizes = {name: [path.stat().st_size / MB]
             for name, path in (("gtrace", large.trace), ("perf", large.perf_data))}
    yield Figure(f"Finished file, {large.size}", "MB", sizes,
                 [Target("1/2 of perf", 1 / 2, "perf")], is_timed=False, **large.audit.remarks())


def convert(plan):
    large = recording(plan.size(EVENTS))
    rates = [large.events / 1e6 / large.convert()[0] for _ in plan.turns(["gtrace"], SLOW_ROUNDS)]
    yield Figure("Spool to SQLite", "M events/s", {"gtrace": rates},
                 [Target("at least 1.5", 1.5, is_minimum=True)], **large.audit.remarks())


def peak_memory(large, *targets):
    return Figure(f"Peak memory, rings aside, {large.size}", "MB", {"gtrace": [large.peak / MB]},
                  [UNDER_256_MB, *targets], is_timed=False, **large.audit.remarks())


def memory(plan):
    yield peak_memory(recording(plan.size(EVENTS)))


def memory_100m(plan):
    smaller = recording(plan.size(EVENTS))
    same = Target(f"within 10% of that at {smaller.size}", 1.1 * smaller.peak / MB)
    yield peak_memory(recording(plan.size(10 * EVENTS)), same)


def report_names():
    usage = subprocess.run([GTRACE, "report", "--help"], capture_output=True, text=True).stdout
    return re.findall(r"^  ([a-z][a-z-]*)  +[A-Z]", usage, re.M)


def report(plan):
    large = recording(plan.size(EVENTS))
    commands = {name: [GTRACE, "report", "-i", large.trace, name] for name in report_names()}
    commands["overview"] = [GTRACE, "report", "-i", large.trace]
    once = {name: time_commands(command)[0] for name, command in commands.items()}
    slowest = sorted(once, key=once.get, reverse=True)
    rivals = {"gtrace": commands[slowest[0]],
              "perf": ["perf", "report", "--stdio", "--sort=comm,dso,sym", "-i", large.perf_data]}
    times = defaultdict(list)
    for tracer in plan.turns(tuple(rivals), SLOW_ROUNDS):
        times[tracer].append(time_commands(rivals[tracer])[0])
    note = "slowest of all: " + ", ".join(f"{name} {once[name]:.2f} s" for name in slowest[:4])
    yield Figure(f"The slowest report, {large.size}", "s", times,
                 [Target("under 1 s", 1), Target("1/10 of perf", 1 / 10, "perf")],
                 **large.audit.remarks(note))
