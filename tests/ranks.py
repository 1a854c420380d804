"""The files of a job's ranks, written row by row. GPU figures in them are made up."""

import shutil
import sqlite3

from harness import Trace, gtrace
from stories import Story, ns
from timeline import Timeline

WALL = 1_800_000_000 * 10**9
STEPS = 12


def recording(path, host, start=0, **meta):
    """`start` is in ms on the host's wall clock."""
    timeline = Timeline(path)
    timeline.meta(host=host, start_wall_ns=WALL + ns(start), **meta)
    return timeline


def train(path, rank, compute, slowest, start=0, steps=STEPS):
    """Each step has `compute` ms on the CPU, and an all-reduce that ends 1 ms after the slowest's.

    Steps are of unlike lengths, as real ones are.
    """
    host = f"node{rank}"
    timeline = recording(path, host, start)
    story = Story(timeline, timeline.process(100, "trainer", host=host, rank=rank))
    story.launches(1).runs(1)
    for step in range(steps):
        wait = slowest - compute + 1
        story.runs(compute + step * step % 7, "prepare", "main")
        story.launches(wait, name="ncclDevKernel_AllReduce")
        story.calls_cuda(wait, "cudaStreamSynchronize")
    story.end()
    timeline.db.execute("UPDATE process SET start_ns = 0, end_ns = ?", (story.now,))
    timeline.db.execute("UPDATE gpu SET host = ?, uuid = ?", (host, f"GPU-{rank}"))
    timeline.meta(duration_ns=story.now)
    return timeline


def copies_of(path, count):
    """As if as many hosts had done the same at the same time."""
    names = [f"rank{rank}.sqlite" for rank in range(count)]
    for rank, name in enumerate(names):
        with sqlite3.connect(shutil.copy(path, name)) as db:
            db.executescript(f"""
                PRAGMA synchronous = OFF;
                REPLACE INTO property VALUES ('host', 'node{rank}');
                UPDATE process SET host = 'node{rank}', rank = {rank};
                UPDATE gpu SET host = 'node{rank}', uuid = uuid || '-{rank}'""")
        db.close()
    return names


def merge(*arguments):
    """Merges into gtrace.sqlite. The trace's `run` holds what gtrace said."""
    result = gtrace("merge", *arguments)
    trace = Trace("gtrace.sqlite")
    trace.run = result
    return trace
