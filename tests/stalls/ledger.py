"""What ledger.h is to the scenes in C: a scene's own account of what it planted."""

import contextlib
import json
import os
import sys
import threading
import time

count_from = 0  # nothing before this time is booked
_stalls = {}


def raise_priority():
    """Puts this thread and its children ahead of the machine's other work, if that is allowed."""
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))


def _print(**fields):
    # One write, since several processes share the descriptor.
    os.write(sys.stdout.fileno(), json.dumps(fields).encode() + b"\n")


def take_role(name, tid=None):
    _print(role=name, pid=os.getpid(), tid=tid or threading.get_native_id())


def _place(frame):
    """The line after the caller's."""
    code = frame.f_code
    function = getattr(code, "co_qualname", code.co_name)
    tid = threading.get_native_id()
    return {"pid": os.getpid(), "tid": tid, "function": function, "line": frame.f_lineno + 1}


class Plant:
    """Books the time of a `with` block of one line."""

    def __init__(self, name):
        self.entry = _stalls.setdefault(name, {"stall": name, "ns": 0, "queued_ns": 0})
        self.entry.update(_place(sys._getframe(1)))

    def __enter__(self):
        self.start = time.monotonic_ns()

    def __exit__(self, *_):
        self.entry["ns"] += max(0, time.monotonic_ns() - max(self.start, count_from))


def _queued_ns():
    """By the kernel's own account, if it keeps one."""
    with contextlib.suppress(FileNotFoundError), open("/proc/thread-self/schedstat", "rb") as file:
        return int(file.read().split()[1])
    return 0


@contextlib.contextmanager
def less_queue(name):
    """Books apart what this thread waits for a CPU meanwhile.

    It goes around the call of the function with the Plant, whose own time it would add to.
    """
    start = _queued_ns()
    yield
    queued = _queued_ns() - start
    _stalls[name]["ns"] -= queued
    _stalls[name]["queued_ns"] += queued


def print_stalls():
    for entry in _stalls.values():
        _print(**entry)
