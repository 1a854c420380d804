"""Checks that a tracer saw all that its job did."""

import math
import re
import subprocess

from harness import Trace

SAMPLE_HZ = 199
THINNED_MAX = 0.01  # too small a share of the stacks to move a figure


def kept_calls(trace, condition="1"):
    return int(trace.value(f"SELECT total(count) FROM syscall_totals WHERE kept AND {condition}"))


class Audit:
    """Collects `faults`, which void gtrace's figure, and `notes`, which do not.

    A rival that drops events only looks the cheaper for it, so that is a note.
    """

    def __init__(self, thinned_max=THINNED_MAX):
        self.thinned_max = thinned_max
        self.faults, self.notes = [], []

    def expect(self, what, found, least, most=None):
        if not least <= found <= (least if most is None else most):
            self.faults.append(f"the trace has {found:,} {what}, for the job's {least:,}")

    def trace(self, run):
        """Checks what holds of every recording, and returns the trace."""
        trace = Trace(run.output)
        diagnostics = trace.diagnostics()
        for code, count in diagnostics.items():
            if code.endswith("-lost"):
                self.faults.append(f"`{code}` {count:,}")
        if thinned := diagnostics.get("stacks-thinned"):
            kept = kept_calls(trace)
            remarks = self.faults if thinned > self.thinned_max * kept else self.notes
            remarks.append(f"`stacks-thinned` {thinned:,}, with {kept:,} calls kept")

        switches, cpu_ns = (
            sum(step.get(key, 0) for step in run.steps) for key in ("switches", "cpu_ns")
        )
        seen = trace.value("SELECT coalesce(sum(switches), 0) FROM thread_totals")
        unreported = diagnostics.get("state-contradiction", 0)  # some hosts skip hooks
        self.expect("switches", seen + unreported, switches, math.inf)
        # Sampling is statistical, so this catches only a rate that was cut.
        due = int(cpu_ns * SAMPLE_HZ / 1e9)
        if due >= 40 and (samples := trace.value("SELECT count(*) FROM samples")) < due / 2:
            self.expect("samples", samples, due)
        return trace

    def calls_on(self, trace, pattern, *counts):
        """The busiest files whose paths are like `pattern` had exactly these numbers of I/Os."""
        found = trace.column(
            """SELECT sum(count) FROM syscall_totals WHERE path LIKE ?
               AND name IN ('read', 'pread64', 'write') GROUP BY path ORDER BY 1 DESC""", pattern
        )
        for index, count in enumerate(counts):
            self.expect(f"calls on {pattern}", found[index] if found[index:] else 0, count)

    def rival(self, run, calls):
        if run.tracer == "perf":
            stats = subprocess.run(
                ["perf", "report", "--stats", "-i", run.output], capture_output=True, text=True
            ).stdout
            seen = re.findall(r"sys_exit stats:\s+SAMPLE events:\s+(\d+)", stats)
        else:
            seen = re.findall(r"@calls\[\d+\]: count (\d+)", run.output.read_text())
        if (total := sum(map(int, seen))) < calls:
            self.notes.append(f"{run.tracer} saw only {total:,} of {calls:,} calls in a round")

    def loop(self, run, kind, count):
        """Checks a finished run of `job reads` or `job pipe`."""
        pattern, counts = ("pipe:%", [2 * count] * 2) if kind == "pipe" else ("/dev/zero", [count])
        if run.tracer == "gtrace":
            self.calls_on(self.trace(run), pattern, *counts)
        elif run.tracer in ("perf", "bpftrace"):
            self.rival(run, sum(counts))

    def remarks(self, *notes):
        """As keywords for a Figure."""
        return {"faults": self.faults, "notes": [*notes, *self.notes]}
