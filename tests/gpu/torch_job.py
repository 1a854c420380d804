"""usage: torch_job.py steps|profiler

PyTorch jobs that print, as JSON, what they did. With no GPU in PyTorch, they print {}.
"""

from __future__ import annotations

import json
import sys
import time

import torch

STEPS = 20
SPINS = 50
# Of the GPU's clock, for torch.cuda._sleep().
CYCLES = 2_000_000


def steps() -> dict:
    """Training steps, each with one kernel of its own between two events."""
    model = torch.nn.Linear(256, 256).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.ones(64, 256, device="cuda")
    timings = []
    for _ in range(STEPS):
        with torch.cuda.nvtx.range("step"):
            model(batch).sum().backward()
            optimizer.step()
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            # The first spin keeps the GPU busy while the timed one is queued.
            torch.cuda._sleep(5 * CYCLES)
            start.record()
            torch.cuda._sleep(CYCLES)
            end.record()
            timings.append((start, end))
    torch.cuda.synchronize()
    return {"steps": STEPS, "event_ns": [start.elapsed_time(end) * 1e6 for start, end in timings]}


def spin_for_a_while() -> list[int]:
    """Returns when it began and ended, which leaves time for several flushes."""
    start = time.monotonic_ns()
    for _ in range(SPINS):
        torch.cuda._sleep(CYCLES // 10)
    torch.cuda.synchronize()
    time.sleep(0.5)
    return [start, time.monotonic_ns()]


def profiler() -> dict:
    """The same kernels before, under and after torch.profiler."""
    phases = {"before": spin_for_a_while()}
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        phases["during"] = spin_for_a_while()
    phases["after"] = spin_for_a_while()
    seen = sum("spin_kernel" in event.name for event in profile.events())
    return {"phases": phases, "kernels_each": SPINS, "seen_by_torch": seen}


if __name__ == "__main__":
    job = {"steps": steps, "profiler": profiler}[sys.argv[1]]
    print(json.dumps(job() if torch.cuda.is_available() else {}))
