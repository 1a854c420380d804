"""pytorch_scenes.py SCENE: a training loop that waits, in `next_batch` or in `reduce_gradients`."""

import atexit
import multiprocessing.util
import os
import queue
import sys
import threading
import time

import torch
import torch.distributed

import ledger
from ledger import Plant

STEPS = 20
WARM_UP = 2  # batches, so that each worker has started
BATCH = 4
WIDTH = 64


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return (WARM_UP + STEPS) * BATCH


class Sleeping(Samples):
    def __getitem__(self, index):
        with Plant("sleep"):
            time.sleep(0.02)
        return torch.ones(WIDTH)


class Busy(Samples):
    def __getitem__(self, index):
        checksum = 0
        with Plant("cpu"):
            for byte in range(300_000): checksum ^= byte  # noqa: E701
        return torch.ones(WIDTH)


class Uneven(Samples):
    """Batches are delivered in order, so the fast worker's wake the trainer in vain."""

    def __getitem__(self, index):
        if torch.utils.data.get_worker_info().id == 0:
            with Plant("sleep"):
                time.sleep(0.02)
        else:
            # By the clock, or a slow CPU would make it no faster than the other.
            end = time.monotonic() + 0.005
            while time.monotonic() < end:
                pass
        return torch.ones(WIDTH)


class Instant(Samples):
    def __getitem__(self, index):
        return torch.ones(WIDTH)


def start_worker(number):
    ledger.take_role(f"worker {number}")
    # A forked worker skips atexit.
    multiprocessing.util.Finalize(None, ledger.print_stalls, exitpriority=0)


def load(samples, workers):
    loader = torch.utils.data.DataLoader(
        samples,
        BATCH,
        num_workers=workers,
        worker_init_fn=start_worker,
        multiprocessing_context="fork",
    )
    return iter(loader)


def next_batch(batches):
    with Plant("wait"):
        return next(batches)


def train(batches, after_warm_up=lambda: None):
    model = torch.nn.Linear(WIDTH, WIDTH)
    for _ in range(WARM_UP):
        model(next(batches)).sum().backward()
    after_warm_up()
    for _ in range(STEPS):
        model(next_batch(batches)).sum().backward()


def relayed(batches):
    """Through a thread and a queue, as pin_memory does where there is a GPU."""
    ready = queue.Queue(maxsize=2)

    def relay():
        ledger.take_role("relay")
        for batch in batches:
            ready.put(batch.clone())

    threading.Thread(target=relay).start()
    while True:
        yield ready.get()


def hog(done):
    ledger.take_role("hog")
    with Plant("gil"):
        while not done: pass  # noqa: E701


def gil_hog():
    done = []
    train(load(Instant(), 1), threading.Thread(target=hog, args=(done,)).start)
    done.append(True)


def spinning_pool():
    """After each operator, the idle thread of OpenMP's pool spins through the wait for a batch."""
    batches = load(Sleeping(), 2)
    torch.set_num_threads(2)
    older = set(os.listdir("/proc/self/task"))
    matrix = torch.ones(256, 256)
    (pool_thread,) = set(os.listdir("/proc/self/task")) - older
    ledger.take_role("pool", int(pool_thread))
    for _ in range(STEPS):
        next_batch(batches)
        matrix.exp()


def load_slowly():
    with Plant("sleep"):
        time.sleep(0.05)


def reduce_gradients(gradients, stall):
    with Plant(stall):
        torch.distributed.all_reduce(gradients)


def late_rank():
    """Under torchrun."""
    torch.distributed.init_process_group("gloo")
    late = torch.distributed.get_rank() == 1
    ledger.take_role("late" if late else "early")
    gradients = torch.ones(WIDTH)
    torch.distributed.all_reduce(gradients)
    for _ in range(STEPS):
        if late:
            load_slowly()
        reduce_gradients(gradients, "last-to-arrive" if late else "wait")
    torch.distributed.destroy_process_group()


SCENES = {
    "sleeping": lambda: train(load(Sleeping(), 2)),
    "busy": lambda: train(load(Busy(), 1)),
    "uneven": lambda: train(load(Uneven(), 2)),
    "relay": lambda: train(relayed(load(Sleeping(), 2))),
    "gil-hog": gil_hog,
    "spinning-pool": spinning_pool,
    "late-rank": late_rank,
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    ledger.raise_priority()
    ledger.take_role("trainer")
    atexit.register(ledger.print_stalls)
    SCENES[sys.argv[1]]()
