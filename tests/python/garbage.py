"""usage: garbage.py SCENE

Programs in which one thread collects garbage and another does not.
"""

import gc
import json
import os
import sys
import threading
import time
import zlib

from handshakes import wait_for_recorder

CPU_S_PER_PHASE = 0.25
HEAP = []


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(10_000))


def bystand(done):
    """With the GIL, without it, and asleep."""
    data = os.urandom(100_000)
    while not done.is_set():
        compute(0.002)
        zlib.compress(data)
        time.sleep(0.001)


def beside_bystander(work):
    done = threading.Event()
    thread = threading.Thread(target=bystand, args=(done,))
    thread.start()
    work()
    done.set()
    thread.join()


def automatic():
    HEAP.extend([] for _ in range(50_000))


def explicit():
    gc.collect()
    compute(0.01)


def shares():
    """Prints the share of each phase's CPU time that gc.callbacks saw."""
    collecting = 0
    seen = {}

    def measure(phase, _):
        nonlocal collecting
        collecting += time.thread_time() * (1 if phase == "stop" else -1)

    def work():
        for phase in (automatic, explicit):
            start, before = time.thread_time(), collecting
            while time.thread_time() - start < CPU_S_PER_PHASE:
                phase()
            seen[phase.__name__] = (collecting - before) / (time.thread_time() - start)

    gc.callbacks.append(measure)
    beside_bystander(work)
    print(json.dumps(seen), flush=True)
    os._exit(0)


class Cycle:
    def __init__(self, finalize):
        self.cycle = self
        self.finalize = finalize

    def __del__(self):
        self.finalize()


def collect(finalize):
    gc.disable()
    Cycle(finalize)
    gc.collect()


def slow_down_collections():
    """So that a sample falls before the first finalizer."""
    HEAP.extend([] for _ in range(200_000))


def linger():
    time.sleep(0.05)
    compute(0.05)


def finalizer():
    """Three threads collect in turn, and each lets the bystander have the GIL meanwhile."""

    def work():
        slow_down_collections()
        for _ in range(2):
            thread = threading.Thread(target=collect, args=(linger,))
            thread.start()
            thread.join()
        collect(linger)

    beside_bystander(work)


def brief():
    """The bystander often has the GIL before any stack has shown the collection."""

    def work():
        gc.freeze()
        for _ in range(40):
            collect(lambda: time.sleep(0.005))
            compute(0.001)

    beside_bystander(work)


def fork():
    """The child is left with the flag set for good, and without the thread that set it."""
    entered, forked = threading.Event(), threading.Event()

    def hold():
        entered.set()
        forked.wait()

    slow_down_collections()
    threading.Thread(target=collect, args=(hold,)).start()
    entered.wait()
    if not os.fork():
        compute(0.1)
        os._exit(0)
    forked.set()
    os.wait()


if __name__ == "__main__":
    wait_for_recorder()
    globals()[sys.argv[1]]()
