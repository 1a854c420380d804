"""Threads' lives told step by step, for tests of `gtrace why` that need exact figures.

GPU figures in them are made up. Durations are in ms.
"""

import json

import harness
from harness import MS
from timeline import WAKE_SOURCES, libc

ETIMEDOUT = 110


def ns(ms):
    return round(ms * MS)


class Story:
    """One thread. Each step follows the last, and `end()` writes them."""

    def __init__(self, timeline, thread, start=0):
        self.timeline, self.thread, self.id = timeline, thread, thread.id
        self.start = self.now = ns(start)
        self.steps = []

    def state(self, name, ms, **columns):
        self.steps.append((name, ns(ms), columns))
        self.now += ns(ms)
        return self

    def runs(self, ms, *frames):
        if frames:
            self.timeline.samples(self.thread, int(ms), self.timeline.stack(*frames), self.now)
        return self.state("running", ms)

    def waits(self, ms, call, *frames, by=None, source="task", state="sleeping", **columns):
        """With no waker, an interrupt ends it."""
        stack = self.timeline.stack(*frames or (libc(call), f"in_{call}"))
        self.timeline.kept(self.thread, call, [(self.now, ns(ms))], stack=stack, **columns)
        source = "hardirq" if source == "task" and not by else source
        return self.state(state, ms, waker_id=by and by.id, wake_source=WAKE_SOURCES.index(source),
                          off_cpu_ns=0)

    def sleeps(self, ms):
        return self.waits(ms, "clock_nanosleep")

    def locks(self, ms, by, futex=64, function="pthread_mutex_lock"):
        return self.waits(ms, "futex", by=by, futex=futex, function=function,
                          ret=0 if by else -ETIMEDOUT)

    def calls_cuda(self, ms, name):
        self.call_id = self.timeline.cuda_call(self.thread, name, self.now, ns(ms))
        return self.runs(ms)

    def launches(self, ms, delay=0, name="kernel", gpu=1, call="cudaLaunchKernel", **columns):
        """The call takes 10 us, and the work starts `delay` after it."""
        self.calls_cuda(0.01, call)
        self.timeline.db.execute("INSERT OR IGNORE INTO gpu (id) VALUES (?)", (gpu,))
        self.timeline.gpu_op(self.thread, name, self.now + ns(delay), ns(ms), self.call_id, gpu=gpu,
                             **columns)
        return self

    def end(self):
        self.timeline.states(self.thread, self.start, *self.steps)
        return self


def cast(timeline, *names):
    """A process for each name, with pids from 100."""
    return [Story(timeline, timeline.process(100 + n, name)) for n, name in enumerate(names)]


def threads(timeline, *names):
    """One process, with tids from 100."""
    main = timeline.process(100, names[0])
    others = [timeline.thread(main, 101 + n, name) for n, name in enumerate(names[1:])]
    return [Story(timeline, thread) for thread in (main, *others)]


def subjects(*arguments):
    answers = json.loads(harness.gtrace("why", "--format", "json", *arguments).stdout)["subjects"]
    for answer in answers:
        assert sum(harness.pick(answer["causes"], "ns")) == answer["total_ns"]
    return answers


def why(*arguments):
    (subject,) = subjects(*arguments)
    return subject


def blame(subject):
    """Each cause's time in ms and its culprit, the largest first."""
    return [(cause["cause"], cause["ns"] / MS, cause["comm"]) for cause in subject["causes"]]
