"""What tracing costs the job, its neighbours and the machine."""

import contextlib
import os
import statistics
from collections import defaultdict
from pathlib import Path

from counts import Audit
from harness import BUILD, ROOT, Trace
from tracers import EVERY, JOB, PERF_FLAGS, NotRun, Run, command_line, step_together, time_commands
from verdicts import Figure, Target, added, percent_slower

READS = 500_000
ROUND_TRIPS = 50_000
RANKS = 8
SOURCE_FILES = 16
IMAGES = 4096
# bpftrace's filter does not follow a job's children.
FOLLOW_CHILDREN = ("bare", "floor", "gtrace", "perf")
AT_MOST_TWO_PERCENT = [Target("at most 2%", 2)]


def added_time(what, times, audit, targets):
    bare = f"{statistics.median(times['bare']):.0f} ns with no tracer"
    return Figure(what, "ns", added(times), targets, **audit.remarks(bare))


def time_loops(plan, kind, count, ranks=1, most_rounds=None):
    times, audit = defaultdict(list), Audit()
    for tracer in plan.turns(EVERY, most_rounds):
        with contextlib.ExitStack() as stack:
            runs = [stack.enter_context(Run(tracer, JOB, kind, count)) for _ in range(ranks)]
            times[tracer].append(statistics.mean(s["cpu_ns"] for s in step_together(runs)) / count)
            for run in runs:
                run.finish()
                audit.loop(run, kind, count)
    return times, audit


def syscall(plan):
    targets = [Target("1/5 of perf", 1 / 5, "perf"), Target("1.5x the floor", 1.5, "floor")]
    times, audit = time_loops(plan, "reads", plan.size(READS))
    yield added_time("Added to a 1-byte read", times, audit, targets)


def pipe(plan):
    targets = [Target("1/4 of perf", 1 / 4, "perf")]
    times, audit = time_loops(plan, "pipe", plan.size(ROUND_TRIPS))
    yield added_time("Added to a pipe round trip", times, audit, targets)


def untraced(plan):
    times, audit, count = defaultdict(list), Audit(), plan.size(2 * READS)
    for tracer in plan.turns(EVERY):
        with Run(tracer, JOB, "reads", 1) as idle, Run("bare", JOB, "reads", count) as bystander:
            times[tracer].append(bystander.step()["cpu_ns"] / count)
            idle.step()  # shows that the hooks were in place
            idle.finish()
            audit.loop(idle, "reads", 1)
    targets = [Target("1.15x the floor", 1.15, "floor")]
    yield added_time("Added to an untraced process's read", times, audit, targets)


def slowdown(plan, what, job, check):
    times, audit = defaultdict(list), Audit()
    for tracer in plan.turns(FOLLOW_CHILDREN, most=5):
        with Run(tracer, *job) as run:
            times[tracer].append(run.step()["wall_ns"])
            run.finish()
            if tracer == "gtrace":
                check(audit, run)
    bare = f"{statistics.median(times['bare']) / 1e9:.1f} s with no tracer"
    return Figure(what, "%", percent_slower(times), AT_MOST_TWO_PERCENT, **audit.remarks(bare))


def compile_sources(plan):
    jobs = max(1, len(os.sched_getaffinity(0)) - 1)
    sources = sorted(ROOT.glob("correlate/*.c"))[:plan.size(SOURCE_FILES)] * jobs
    Path("sources").write_text("\0".join(map(str, sources)))
    job = [JOB, "run", "xargs", "-0", "-a", "sources", "-n1", f"-P{jobs}", "gcc", "-c", "-O2", "-g",
           "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{BUILD}/generated", "-o", os.devnull]

    def check(audit, run):
        compilers = audit.trace(run).value("SELECT count(*) FROM processes WHERE comm = 'cc1' "
                                           "AND traced")
        audit.expect("compilers", compilers, len(sources))

    yield slowdown(plan, f"Slowdown of gcc on {len(sources)} files", job, check)


def loader_job(plan, seconds):
    prefix = BUILD / "pythons" / "pytorch"
    if not (prefix / "fetched").exists():
        raise NotRun("needs the PyTorch of scripts/fetch-pythons")
    script = Path(__file__).with_name("loader_job.py")
    return [prefix / "bin" / "python", script, "images", plan.size(IMAGES), seconds]


def check_loader(audit, run):
    trace = audit.trace(run)
    audit.calls_on(trace, "%/images", run.steps[0]["count"] + 1)  # one write fills the file
    if not trace.value("SELECT EXISTS (SELECT 1 FROM stack_frames WHERE kind = 'python')"):
        audit.faults.append("the trace has no Python frames")


def pytorch(plan):
    yield slowdown(plan, "Slowdown of a PyTorch DataLoader job", loader_job(plan, 0), check_loader)


def wait(plan):
    audit = Audit()
    with Run("gtrace", *loader_job(plan, 60 * plan.scale)) as run:
        what = f"Wait after {run.step()['wall_ns'] / 1e9:.0f} s of that job"
        seconds = run.finish_timed()
        check_loader(audit, run)
        remarks = audit.remarks(f"{Trace(run.output).meta('events'):,} events")
    yield Figure(what, "s", {"gtrace": [seconds]}, [Target("under 2 s", 2)], **remarks)


def quiet(plan):
    """Each recorder has a PID namespace, which is its quiet machine."""
    namespace = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
    modes = {"`-a`": ["-a"], "`-a --last 2s`": ["-a", "--last", "2s"]}
    job = (JOB, "sleep", plan.size(3000))
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(Run("gtrace", *job, flags=flags, wrapper=namespace))
                for flags in modes.values()]
        for _ in range(1 + plan.rounds):  # the first fills the window
            step_together(runs)
        for mode, run in zip(modes, runs):
            shares = [100 * step["tracer_cpu_ns"] / step["wall_ns"] for step in run.steps[1:]]
            run.steps.clear()  # most were before the window
            run.finish()
            audit = Audit()
            audit.expect("sleeps", audit.trace(run).calls("clock_nanosleep")[0], 1, 1 + plan.rounds)
            yield Figure(f"Recorder's share of a core when quiet, {mode}", "%", {"gtrace": shares},
                         [Target("under 0.5%", 0.5)], **audit.remarks())


def time_true(plan, ranks, most_rounds=None):
    times, audit = defaultdict(list), Audit()
    flags = {"gtrace": (), "perf": (), "lean perf": PERF_FLAGS[2:]}
    for name in plan.turns(tuple(flags), most_rounds):
        outputs = [Path(f"true{rank}") for rank in range(ranks)]
        commands = [command_line(name.split()[-1], ["true"], path, flags[name]) for path in outputs]
        times[name].append(1000 * time_commands(*commands)[0])
        for path in outputs:
            if name == "gtrace":
                audit.expect("exits", Trace(path).calls("exit_group")[0], 1)
            path.unlink()
    lean = statistics.median(times.pop("lean perf"))
    return times, audit.remarks(f"perf takes {lean:.0f} ms with `{' '.join(flags['lean perf'])}`")


def startup(plan):
    times, remarks = time_true(plan, 1)
    yield Figure("`record -- true`", "ms", times, [Target("1/3 of perf", 1 / 3, "perf")], **remarks)


def eight(plan):
    times, audit = time_loops(plan, "reads", plan.size(READS / 10), RANKS, most_rounds=3)
    yield added_time("Added to a read, with eight recorders of a job each", times, audit, [])
    times, remarks = time_true(plan, RANKS, most_rounds=3)
    yield Figure("Eight of `record -- true` at once", "ms", times, **remarks)
