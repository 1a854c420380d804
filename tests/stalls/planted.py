"""Recording a scene, and holding what `gtrace why` says against the scene's own account."""

import contextlib
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

import harness
from fake_cuda import stand_in

SOURCES = Path(__file__).parent
PROGRAM = stand_in.DIRECTORY / "stalls"
TOLERANCE = 0.1
# So much of a wait for a CPU belongs to the wait before it, as in correlate/why/piece.c.
USUAL_WAKING_NS, IDLE_WAKING_NS = 50_000, 2_000_000
CAUSES = """cpu gc spin cpu-contention throttled lock gil file-io page-fault memory-pressure network
    sleep stopped cuda-api gpu-sync launch-latency stream-wait collective tracer unknown""".split()


class Scene:
    """A trace, and the ledger that its job printed: who played each role, and each stall."""

    def __init__(self, output, path="gtrace.sqlite"):
        self.path = Path(path).resolve()
        self.trace = harness.Trace(path)
        lines = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
        self.entries = [SimpleNamespace(**line) for line in lines]
        self.roles = {entry.role: entry for entry in self.entries if hasattr(entry, "role")}

    def stalls(self, name):
        return [entry for entry in self.entries if getattr(entry, "stall", None) == name]

    def stall(self, name):
        (entry,) = self.stalls(name)
        return entry

    def less_queue(self, name, waiter=None):
        """Takes from a stall's whole time what its thread, or one that polls, waited for a CPU.

        The job cannot know that: the scheduler's account lacks the way of a wake-up from one CPU
        to another, which on a busy host adds up over thousands of waits.
        """
        stall, reached = self.stall(name), 0
        stall.ns += stall.queued_ns
        for start, end in self.trace.rows(
            """SELECT start_ns, end_ns FROM thread_states
               WHERE tid IN (?, ?) AND state = 'runnable'
                   AND end_ns - start_ns > iif(behind_thread_id, ?, ?)
                   AND start_ns > (SELECT min(start_ns) FROM gpu_ops)
                   AND end_ns < (SELECT max(end_ns) FROM gpu_ops) ORDER BY start_ns""",
            stall.tid, waiter and self.roles[waiter].tid, USUAL_WAKING_NS, IDLE_WAKING_NS,
        ):
            stall.ns -= max(0, end - max(start, reached))
            reached = max(reached, end)
        return stall

    def text(self, *arguments):
        return harness.gtrace("why", "-i", self.path, *arguments).stdout

    def subjects(self, *arguments):
        subjects = json.loads(self.text("--format", "json", *arguments))["subjects"]
        print(self.text(*arguments), *self.entries, sep="\n")  # shown if the test fails
        for subject in subjects:
            self.check_contract(subject)
        return subjects

    def why(self, *arguments):
        (subject,) = self.subjects(*arguments)
        return subject

    def check_contract(self, subject):
        """What holds of every answer, whatever was planted."""
        times = harness.pick(subject["causes"], "ns")
        assert times == sorted(times, reverse=True)
        assert sum(times) == subject["total_ns"]
        # Several threads may be in a function or a range at once.
        if subject["kind"] in ("gpu", "thread"):
            assert subject["total_ns"] <= subject["window_ns"]
        first, last = 0, int(self.trace.meta("duration_ns"))
        if subject["kind"] == "gpu":
            first = self.trace.value("SELECT min(start_ns) FROM gpu_ops")
            if self.trace.meta("stop_reason") == "job-exited":
                last = self.trace.value("SELECT max(end_ns) FROM gpu_ops")
            assert subject["window_ns"] <= last - first
        for cause in subject["causes"]:
            assert cause["cause"] in CAUSES and cause["count"] > 0
            assert first <= cause["worst_start_ns"] < cause["worst_end_ns"] <= last


def record(*command, flags=(), **options):
    return Scene(harness.record(*flags, "--", *command, **options).run.stdout)


def on_loopback_alone():
    """The start of a command line, for launchers that would listen on every interface."""
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    allowed = harness.run(*unshare, "true", status=None).returncode == 0
    harness.require(allowed, "a network namespace needs root, or user namespaces")
    return [*unshare, "sh", "-ec", 'busybox ip link set lo up; exec "$@"', "sh"]


def play(*words, flags=()):
    return record(PROGRAM, *words, flags=flags, env=stand_in.environment())


@contextlib.contextmanager
def outsider(name):
    """A scene that runs outside the recording. Gives its process, which listens on `port`."""
    with harness.background(PROGRAM, "--no-gpu", name, env=stand_in.environment()) as process:
        process.port = int(process.stdout.readline())
        yield process


def about(ns):
    return pytest.approx(ns, rel=TOLERANCE)


def time_of(subject, name):
    return sum(cause["ns"] for cause in subject["causes"] if cause["cause"] == name)


def time_of_threads(subject, tids, name=None):
    """What these threads are blamed for, whether or not they lead a cause."""
    causes = [cause for cause in subject["causes"] if name in (None, cause["cause"])]
    return sum(one["ns"] for cause in causes for one in cause["culprits"] if one["tid"] in tids)


def top(subject, name):
    cause = subject["causes"][0]
    assert cause["cause"] == name
    assert cause["advice"] and "\n" not in cause["advice"]
    return cause


def check_culprit(cause, thread):
    assert (cause["pid"], cause["tid"]) == (thread.pid, thread.tid)


def check_place(cause, stall):
    """The stack has the line that planted the stall, and the site is that line."""
    place = (stall.function, stall.line)
    assert place in harness.pick(cause["stack"], "function", "line")
    assert (cause["site"]["function"], cause["site"]["line"]) == place
    assert Path(cause["site"]["file"]).name in {path.name for path in SOURCES.rglob("*")}


def check_chain(cause, scene, *roles):
    assert harness.pick(cause["chain"], "tid") == [scene.roles[role].tid for role in roles]


def check_stall(subject, scene, name, *chain):
    """The stall is on top, with its time, its thread, its line and the roles that lead to it."""
    stall, cause = scene.stall(name), top(subject, name)
    check_culprit(cause, stall)
    assert cause["ns"] == about(stall.ns)
    assert time_of_threads(subject, [stall.tid], name) == about(stall.ns)
    check_place(cause, stall)
    check_chain(cause, scene, *chain)
    return cause


def check_two_stalls(subject, scene, **chains):
    """They are the first two causes, in whichever order the scene itself measured."""
    causes = {cause["cause"]: cause for cause in subject["causes"][:2]}
    assert causes.keys() == chains.keys()
    return [check_stall({"causes": [causes[name]]}, scene, name, *chains[name]) for name in chains]


def check_monitor_is_spared(subject, scene):
    blame = time_of_threads(subject, [scene.roles["monitor"].tid])
    assert blame <= scene.stall("join").ns * (1 + TOLERANCE)


def check_late_rank(subject, scene):
    """Rank 1 sleeps while rank 0, the subject, waits in a collective."""
    cause = top(subject, "collective")
    check_culprit(cause, scene.roles["late"])
    check_place(cause, scene.stall("sleep"))
    ends = cause["chain"][0]["tid"], cause["chain"][-1]["tid"]
    assert ends == (scene.roles["early"].tid, scene.roles["late"].tid)
    assert (cause["root_cause"], cause["rank"]) == ("sleep", 1)
    return cause
