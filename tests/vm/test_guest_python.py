"""Python frames on older kernels, from each program that takes stacks."""

import encodings
import os
import sys
from pathlib import Path

import pytest

from python.stacks import python_frames

# The interpreter that runs the tests, and the least that it needs in order to start.
CODECS = [Path(encodings.__file__).with_name(f"{n}.py") for n in ("__init__", "aliases", "utf_8")]
FILES = {str(path): path for path in (sys.executable, os.__file__, *CODECS)}

JOB = """\
import _thread, posix, time
def hang(): time.sleep(600)
def hog():
    while True: pass
def nap(): time.sleep(0.3)
time.sleep(1)
_thread.start_new_thread(hang, ())
_thread.start_new_thread(hog, ())
for _ in range(5): nap()
posix._exit(0)
"""
SCRIPT = f"cat > job.py <<END\n{JOB}END\ngtrace record -- {sys.executable} -I -S job.py"


@pytest.mark.in_guest(SCRIPT, files=FILES)
def test_python_frames(guest):
    trace = guest.trace()

    def chains(sql):
        stacks = (python_frames(trace, stack_id) for stack_id in trace.column(sql))
        return [[(function, line) for function, _, line in stack] for stack in stacks]

    nap = [("nap", 5), ("<module>", 9)]
    sleeps = chains("SELECT stack_id FROM syscalls WHERE name LIKE '%sleep' ORDER BY end_ns")
    assert sleeps[1:] == [nap] * 5 + [[("hang", 2)]]
    assert [("hog", 4)] in chains("SELECT stack_id FROM samples")
    assert nap in chains("SELECT stack_id FROM syscalls WHERE function = 'GIL'")
    assert trace.column("SELECT label FROM threads WHERE label NOT NULL ORDER BY 1") == [
        "hang",
        "hog",
    ]


COLLECTING_JOB = """\
import _thread, gc, posix, time
class Cycle:
    def __del__(self): time.sleep(600)
def collect():
    cycle = Cycle(); cycle.me = cycle; del cycle
    gc.collect()
time.sleep(1)
_thread.start_new_thread(collect, ())
for _ in range(5): time.sleep(0.3)
posix._exit(0)
"""


@pytest.mark.slow
@pytest.mark.in_guest(SCRIPT.replace(JOB, COLLECTING_JOB), files=FILES)
def test_garbage_collector(guest):
    trace = guest.trace()
    sleeps = trace.column("SELECT stack_id FROM syscalls WHERE name LIKE '%sleep' ORDER BY end_ns")
    innermost = [python_frames(trace, stack_id)[0][0] for stack_id in sleeps[1:]]
    assert innermost == ["<module>"] * 5 + ["[garbage collector]"]
