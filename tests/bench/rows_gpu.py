"""What the injection costs, on the stand-in for CUDA. These are no GPU's figures."""

import statistics

from counts import Audit
from fake_cuda import stand_in
from tracers import NotRun, Run
from verdicts import Figure, Target

JOB = stand_in.DIRECTORY / "bench_job"


def environment(**settings):
    if not JOB.exists():
        raise NotRun("the stand-in needs CUPTI's headers: scripts/find-cupti --fetch")
    return stand_in.environment(**settings)


def take_steps(plan, kind, bursts, views):
    """The steps after a first, which loads the injection and touches its rings' pages."""
    audit = Audit()
    with Run("gtrace", JOB, kind, plan.size(bursts), env=environment()) as run:
        count = sum(run.step()["count"] for _ in range(1 + plan.rounds))
        run.finish()
        trace = audit.trace(run)
        for view in views:
            audit.expect(view, stand_in.count(trace, view), count)
    return run.steps[1:], audit


def nvtx(plan):
    steps, audit = take_steps(plan, "ranges", 40, ["nvtx_ranges"])
    times = {name: [step[key] / step["count"] for step in steps]
             for name, key in (("gtrace", "range_ns"), ("floor", "clock_ns"))}
    yield Figure("An NVTX push and pop (stand-in)", "ns", times,
                 [Target("2x the floor", 2, "floor")],
                 **audit.remarks("the floor is two clock reads"))


def cupti(plan):
    views = ["gpu_ops", "cuda_calls WHERE api = 'runtime'", "cuda_calls WHERE api = 'driver'"]
    steps, audit = take_steps(plan, "kernels", 10, views)
    records = steps[0]["count"] * len(views)
    times = [step["injection_ns"] / records for step in steps]
    recorder = statistics.median(step["tracer_cpu_ns"] / records for step in steps)
    if not all(times):
        audit.faults.append("no thread of the injection's did the work")
    yield Figure("The injection's thread, per CUPTI record (stand-in)", "ns", {"gtrace": times},
                 [Target("under 100 ns", 100)],
                 **audit.remarks(f"the recorder took {recorder:.0f} ns a record"))
