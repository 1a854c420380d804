"""usage: handshakes.py [PID]

Waits for a recorded job to use in place of a sleep that would usually be long enough. As a program,
it waits until that process has gone to sleep, and then for the recorder.
"""

import os
import select
import sys


def status(task):
    """The name, state and parent of a task, given as a path below /proc. One that is gone is X."""
    try:
        with open(f"/proc/{task}/stat") as file:
            head, _, tail = file.read().rpartition(") ")
    except (FileNotFoundError, ProcessLookupError):
        return None, "X", 0
    state, parent = tail.split()[:2]
    return head.partition("(")[2], state, int(parent)


def pause():
    """By a call that the tests do not take for one of the job's own sleeps."""
    select.poll().poll(1)


def wait_until_asleep(task):
    """Reading gives up the GIL, so a thread that wants only that is not found asleep."""
    while status(task)[1] not in "SZX":
        pause()


def recorder():
    """The nearest gtrace above this process, or 0."""
    pid = status("self")[2]
    while pid and status(pid)[0] != "gtrace":
        pid = status(pid)[2]
    return pid


def wait_for_recorder():
    """Until it knows this interpreter, and whatever was mapped earlier.

    Mapping an interpreter wakes the thread that names stacks, which sleeps once it has caught up.
    """
    pid = recorder()
    while pid and ("gtrace-stacks", "S") not in (
        status(f"{pid}/task/{tid}")[:2] for tid in os.listdir(f"/proc/{pid}/task")
    ):
        pause()


if __name__ == "__main__":
    for task in sys.argv[1:]:
        wait_until_asleep(task)
    wait_for_recorder()
