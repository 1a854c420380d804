"""Comparing recorded stacks with those that scenes.py saw for itself."""

import json
import os
from collections import defaultdict
from pathlib import Path

SCENES = Path(__file__).with_name("scenes.py")
HANDSHAKES = SCENES.with_name("handshakes.py")
SLEEPS = "name IN ('clock_nanosleep', 'pselect6', 'select')"


def with_handshakes():
    """An environment in which any script can import handshakes.py."""
    return os.environ | {"PYTHONPATH": str(HANDSHAKES.parent)}


def witnessed(directory="."):
    """For each tid, the stack of each of its sleeps."""
    stacks = defaultdict(list)
    for line in Path(directory, "witnessed").read_text().splitlines():
        tid, frames = json.loads(line)
        stacks[tid].append([tuple(frame) for frame in frames])
    assert stacks
    return stacks


def python_frames(trace, stack_id):
    return trace.rows(
        """SELECT function, file, line FROM stack_frames
           WHERE stack_id = ? AND kind = 'python' ORDER BY depth""",
        stack_id,
    )


def user_frames(trace, stack_id):
    return trace.rows(
        """SELECT kind, function FROM stack_frames
           WHERE stack_id = ? AND kind != 'kernel' ORDER BY depth""",
        stack_id,
    )


def sleeps(trace):
    """The tid and the stack_id of each sleep, in order."""
    return trace.rows(f"SELECT tid, stack_id FROM syscalls WHERE {SLEEPS} ORDER BY start_ns")


def recorded(trace):
    """What witnessed() should be."""
    stacks = defaultdict(list)
    for tid, stack_id in sleeps(trace):
        stacks[tid].append(python_frames(trace, stack_id))
    return stacks
