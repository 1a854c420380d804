"""What many events cost in disk, memory and waiting. A few large recordings serve all rows."""

import functools
import math
import os
import re
import shutil
import subprocess
import threading
from collections import defaultdict
from pathlib import Path

import rows_gpu
from counts import Audit, kept_calls
from fake_cuda import stand_in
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
    """A job's `count` repeats, recorded. The spool and the trace stay for other rows."""

    kind, program, flags, remark = None, JOB, KEEP_ALL, ""
    trial_count = 5000

    def __init__(self, count):
        self.count = count
        # These figures are per stored event, or against perf, which takes no stacks.
        self.audit = Audit(thinned_max=math.inf)
        name = f"{type(self).__name__}{count}"
        self.spool, self.trace = Path(f"{name}.spool"), Path(f"{name}.sqlite")
        job = (self.program, self.kind, count)
        with Run("gtrace", *job, flags=self.flags, env=self.environment()) as run:
            watch = MemoryWatch(run.process)
            step = run.step()
            with open(f"{run.output}.spool", "rb") as spool, open(self.spool, "wb") as copy:
                run.finish()
                shutil.copyfileobj(spool, copy)
            watch.done.set()
            self.check(run, step)
            run.output.rename(self.trace)
        self.peak = watch.peak
        self.events = Trace(self.trace).meta("events")
        self.recorder_ns = step["tracer_cpu_ns"] / self.events
        self.size = f"{self.events / 1e6:.3g} M events{self.remark}"

    def environment(self):
        return None

    def convert(self):
        """Returns the seconds and the peak memory of an import."""
        shutil.copy(self.spool, "again.sqlite.spool")
        measured = time_commands([GTRACE, "import", "again.sqlite.spool"])
        self.audit.expect("events", Trace("again.sqlite").meta("events"), self.events)
        os.remove("again.sqlite")
        return measured


class Training(Recording):
    """Launches in NVTX ranges, on the stand-in for CUDA."""

    kind, program, flags, remark = "train", rows_gpu.JOB, (), " of shuffled launches (stand-in)"
    trial_count = 5
    questions = ("--function=pass_through_layers", "--range=step", "--range=linear")

    def environment(self):
        return rows_gpu.environment()

    def check(self, run, step):
        trace = self.audit.trace(run)
        launches = "gpu_ops WHERE call_id NOT NULL"
        self.audit.expect("launches", stand_in.count(trace, launches), step["count"])
        self.audit.expect("ranges", stand_in.count(trace, "nvtx_ranges"), step["ranges"])


class OrderedTraining(Training):
    """CUPTI promises no order, so a real one lies between this and the other."""

    remark = " of ordered launches (stand-in)"

    def environment(self):
        return rows_gpu.environment(FAKE_CUPTI_IN_ORDER=1)


class Turns(Recording):
    """Two threads that wait for each other on a condition variable, with every call kept."""

    kind, remark = "turns", " of lock waits"

    def check(self, run, _):
        waits = stand_in.count(self.audit.trace(run), "syscalls WHERE futex NOT NULL")
        self.audit.expect("waits", waits, self.count, math.inf)


class RoundTrips(Recording):
    """Through pipes, with every call kept."""

    kind = "pipe"
    questions = ("--function=pass_bytes",)

    def check(self, run, _):
        self.audit.loop(run, "pipe", self.count)
        self.audit.expect("kept calls", kept_calls(Trace(run.output)), 4 * self.count, math.inf)

    @functools.cached_property
    def perf_data(self):
        """perf's file of the same job."""
        with Run("perf", JOB, "pipe", self.count) as run:
            run.step()
            run.finish()
            self.audit.loop(run, "pipe", self.count)
            return run.output.rename(f"{self.count}.data")


@functools.cache
def recording(events, shape):
    trial = shape(shape.trial_count)
    return shape(max(1, events * trial.count // trial.events))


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


def spool(plan, shape=RoundTrips):
    large = recording(plan.size(EVENTS), shape)
    note = f"the recorder took {large.recorder_ns:.0f} ns an event"
    sizes = {"gtrace": [large.spool.stat().st_size / large.events]}
    yield Figure(f"Spool size, per event, {large.size}", "B", sizes, [Target("at most 8 B", 8)],
                 is_timed=False, **large.audit.remarks(note))


def sqlite(plan):
    large = recording(plan.size(EVENTS), RoundTrips)
    sizes = {name: [path.stat().st_size / MB]
             for name, path in (("gtrace", large.trace), ("perf", large.perf_data))}
    yield Figure(f"Finished file, {large.size}", "MB", sizes,
                 [Target("1/2 of perf", 1 / 2, "perf")], is_timed=False, **large.audit.remarks())


def convert(plan, shape=RoundTrips):
    large = recording(plan.size(EVENTS), shape)
    rates = [large.events / 1e6 / large.convert()[0] for _ in plan.turns(["gtrace"], SLOW_ROUNDS)]
    yield Figure(f"Spool to SQLite, {large.size}", "M events/s", {"gtrace": rates},
                 [Target("at least 1.5", 1.5, is_minimum=True)], **large.audit.remarks())


def peak_memory(large, *targets):
    return Figure(f"Peak memory, rings aside, {large.size}", "MB", {"gtrace": [large.peak / MB]},
                  [UNDER_256_MB, *targets], is_timed=False, **large.audit.remarks())


def memory(plan, shape=RoundTrips):
    yield peak_memory(recording(plan.size(EVENTS), shape))


def memory_100m(plan):
    smaller = recording(plan.size(EVENTS), RoundTrips)
    same = Target(f"within 10% of that at {smaller.size}", 1.1 * smaller.peak / MB)
    yield peak_memory(recording(plan.size(10 * EVENTS), RoundTrips), same)


def report_names():
    usage = subprocess.run([GTRACE, "report", "--help"], capture_output=True, text=True).stdout
    return re.findall(r"^  ([a-z][a-z-]*)  +[A-Z]", usage, re.M)


def slowest_of(commands):
    """Runs each once. Returns the slowest, and a note of the first four."""
    once = {name: time_commands(command)[0] for name, command in commands.items()}
    names = sorted(once, key=once.get, reverse=True)
    note = "slowest of all: " + ", ".join(f"{name} {once[name]:.2f} s" for name in names[:4])
    return commands[names[0]], note


def time_in_turns(plan, rivals):
    times = defaultdict(list)
    for tracer in plan.turns(tuple(rivals), SLOW_ROUNDS):
        times[tracer].append(time_commands(rivals[tracer])[0])
    return times


def report(plan, shape=RoundTrips):
    large = recording(plan.size(EVENTS), shape)
    overview = [GTRACE, "report", "-i", large.trace]
    commands = {name: [*overview, name] for name in report_names()}
    slowest, note = slowest_of(commands | {"overview": overview})
    rivals, targets = {"gtrace": slowest}, [Target("under 1 s", 1)]
    if shape is RoundTrips:
        rivals["perf"] = ["perf", "report", "--stdio", "--sort=comm,dso,sym", "-i", large.perf_data]
        targets.append(Target("1/10 of perf", 1 / 10, "perf"))
    yield Figure(f"The slowest report, {large.size}", "s", time_in_turns(plan, rivals), targets,
                 **large.audit.remarks(note))


def why(plan, shape=RoundTrips):
    large = recording(plan.size(EVENTS), shape)
    plain = [GTRACE, "why", "-i", large.trace]
    commands = {f"`{flag}`": [*plain, flag] for flag in ("--time=1ms,", *shape.questions)}
    slowest, note = slowest_of(commands | {"no flag": plain})
    yield Figure(f"The slowest `gtrace why`, {large.size}", "s",
                 time_in_turns(plan, {"gtrace": slowest}), [Target("under 5 s", 5)],
                 **large.audit.remarks(note))


def launches(plan):
    for row in (spool, convert, memory, report, why):
        yield from row(plan, Training)
    for row in (spool, convert):
        yield from row(plan, OrderedTraining)


def locks(plan):
    yield from report(plan, Turns)
