"""python_scenes.py collector LIBCUDA | slow-function: stalls that need Python and nothing more."""

import ctypes
import gc
import sys
import time

import ledger
from ledger import Plant, less_queue

STEPS = 10
KERNEL_NS = 2_000_000


class Kernel(ctypes.Structure):
    _fields_ = [("name", ctypes.c_void_p), ("duration", ctypes.c_int64)]


class Gpu:
    def __init__(self, path):
        self.driver = ctypes.CDLL(path)
        self.driver.fake_idle_at.restype = ctypes.c_int64
        # The stand-in reads the name at exit, when Python has freed its own strings.
        self.driver.strdup.restype = ctypes.c_void_p
        self.kernel = Kernel(self.driver.strdup(b"train_step"), KERNEL_NS)

    def launch(self):
        shape = [1] * 6
        assert not self.driver.cuLaunchKernel(ctypes.byref(self.kernel), *shape, 0, *[None] * 3)
        ledger.count_from = self.driver.fake_idle_at(None)


def tidy_up():
    with Plant("gc"):
        gc.collect()


def collector(library):
    gc.disable()
    samples = [[number] for number in range(400_000)]
    gpu = Gpu(library)
    gpu.launch()
    for _ in range(STEPS):
        with less_queue("gc"):
            tidy_up()
        gpu.launch()
    assert samples and not gpu.driver.cuCtxSynchronize()


def fetch():
    with Plant("sleep"):
        time.sleep(0.015)


def compute():
    with Plant("cpu"):
        sum(range(2_000_000))


def slow_function():
    for _ in range(2 * STEPS):
        with less_queue("sleep"):
            fetch()
        with less_queue("cpu"):
            compute()


if __name__ == "__main__":
    ledger.raise_priority()
    ledger.take_role("trainer")
    {"collector": collector, "slow-function": slow_function}[sys.argv[1]](*sys.argv[2:])
    ledger.print_stalls()
