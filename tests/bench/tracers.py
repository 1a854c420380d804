"""Running a job under each tracer, in the current directory."""

import contextlib
import json
import os
import select
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, GTRACE

PROGRAMS = BUILD / "tests" / "bench"
JOB = "./job"  # a link, because bpftrace splits its command at spaces
EVERY = ("bare", "floor", "gtrace", "perf", "bpftrace")
PERF_EVENTS = "sched:sched_switch,sched:sched_waking,raw_syscalls:sys_enter,raw_syscalls:sys_exit"
# gtrace's size of buffer, and none of the work that only makes perf slow to start and stop.
PERF_FLAGS = ("-m", "8M", "--no-buildid", "--no-bpf-event")
BPFTRACE_PROGRAM = """
tracepoint:raw_syscalls:sys_enter /pid == cpid/ { @start[tid] = nsecs; }
tracepoint:raw_syscalls:sys_exit /pid == cpid && @start[tid]/ {
    @calls[args->id] = stats(nsecs - @start[tid]);
}
tracepoint:sched:sched_switch /pid == cpid/ { @switches = count(); }
tracepoint:sched:sched_waking /pid == cpid/ { @wakes = count(); }
"""


class NotRun(Exception):
    """A row cannot be measured, for the reason given."""


@dataclass(frozen=True)
class Plan:
    rounds: int
    scale: float

    def size(self, full):
        return max(1, round(full * self.scale))

    def turns(self, tracers, most=None):
        """Each tracer once a round, and each round begun by another."""
        for number in range(min(self.rounds, most or self.rounds)):
            first = number % len(tracers)
            yield from tracers[first:] + tracers[:first]


def command_line(tracer, job, output, flags=None):
    if flags is None:
        flags = PERF_FLAGS if tracer == "perf" else ()
    job = [str(word) for word in job]
    return {
        "bare": job,
        "floor": [PROGRAMS / "floor", *job],
        "gtrace": [GTRACE, "record", "-o", output, *flags, "--", *job],
        "perf": ["perf", "record", "-o", output, "-e", PERF_EVENTS, *flags, "--", *job],
        "bpftrace": ["bpftrace", "-o", output, "-e", BPFTRACE_PROGRAM, "-c", " ".join(job)],
    }[tracer]


def time_commands(*commands):
    """Runs them at once. Returns the seconds until the last ended, and the largest peak RSS."""
    with tempfile.TemporaryFile("w+", dir=".") as log:
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": log}
        start = time.monotonic()
        processes = [subprocess.Popen(command, **quiet) for command in commands]
        endings = [os.wait4(process.pid, 0) for process in processes]
        seconds = time.monotonic() - start
        if any(status for _, status, _ in endings):
            log.seek(0)
            raise NotRun(f"{Path(commands[0][0]).name} failed: {log.read()}")
    return seconds, max(usage.ru_maxrss for _, _, usage in endings) * 1024


class Run(contextlib.AbstractContextManager):
    """A job that speaks as steps.h describes. Its tracer's output lasts until the `with` ends."""

    def __init__(self, tracer, *job, flags=None, wrapper=(), env=None):
        self.tracer = tracer
        self.directory = Path(tempfile.mkdtemp(dir="."))
        self.output = self.directory / "output"
        self.steps = []
        with open(self.directory / "log", "w") as log:
            self.process = subprocess.Popen(
                [*wrapper, *command_line(tracer, job, self.output, flags)], text=True, env=env,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log,
            )
        self.pid = int(self.read_line())

    def __exit__(self, *_):
        with self.process:
            self.process.kill()
        shutil.rmtree(self.directory)

    def failure(self):
        return NotRun(f"the {self.tracer} run failed: {(self.directory / 'log').read_text()}")

    def read_line(self):
        line = self.process.stdout.readline()
        if not line:
            raise self.failure()
        return line

    def begin_step(self):
        print(file=self.process.stdin, flush=True)

    def end_step(self):
        self.steps.append(json.loads(self.read_line()))
        return self.steps[-1]

    def step(self):
        self.begin_step()
        return self.end_step()

    def finish(self):
        self.process.stdin.close()
        if self.process.wait():
            raise self.failure()

    def finish_timed(self):
        """Returns the seconds from the job's exit to the tracer's."""
        with open(os.pidfd_open(self.pid)) as job:
            self.process.stdin.close()
            select.select([job], [], [])
        start = time.monotonic()
        self.finish()
        return time.monotonic() - start


def step_together(runs):
    for run in runs:
        run.begin_step()
    return [run.end_step() for run in runs]
