"""What it takes to hand a trace on: as a page, and joined with those of other ranks."""

import os
import shutil
from pathlib import Path

import browser
from fake_cuda import stand_in
from harness import GTRACE, Trace
from ranks import copies_of
from rows_volume import EVENTS, MB, SLOW_ROUNDS, UNDER_256_MB, RoundTrips, Training, recording
from tracers import NotRun, time_commands
from verdicts import Figure, Target

RANK_EVENTS = 100_000
FEW, MANY = 16, 64
FIRST_FRAME = "await new Promise(requestAnimationFrame), performance.now() / 1000"


def seconds_to_open(chromium, page):
    chromium.open(page)
    chromium.wait_until("!!viewer && byId('status').hidden")
    return chromium.evaluate(FIRST_FRAME)


def view(plan):
    if not all(map(shutil.which, ("chromium", "chromedriver"))):
        raise NotRun("needs chromium and chromedriver on PATH")
    large = recording(plan.size(EVENTS), RoundTrips)
    page = Path("page.html")
    seconds, _ = time_commands([GTRACE, "view", "-i", large.trace, "-o", page])
    with browser.started(Path.cwd()) as chromium:
        times = [seconds_to_open(chromium, page) for _ in plan.turns(["gtrace"])]
        large.audit.expect("errors in the page", len(chromium.errors()), 0)
    yield Figure(f"The page, {large.size}", "MB", {"gtrace": [page.stat().st_size / MB]},
                 [Target("under 30 MB", 30)], is_timed=False,
                 **large.audit.remarks(f"making the page took {seconds:.0f} s"))
    yield Figure("Opening that page", "s", {"gtrace": times}, [Target("under 3 s", 3)],
                 **large.audit.remarks())


def merge(plan):
    rank = recording(plan.size(RANK_EVENTS), Training)
    kernels = stand_in.count(Trace(rank.trace), "gpu_ops")
    files = copies_of(rank.trace, MANY)
    seconds, peak = {FEW: [], MANY: []}, 0
    for count in plan.turns((FEW, MANY), SLOW_ROUNDS):
        took, memory = time_commands([GTRACE, "merge", "-o", "merged.sqlite", *files[:count]])
        seconds[count].append(took)
        peak = max(peak, memory)
        merged = stand_in.count(Trace("merged.sqlite"), "gpu_ops")
        rank.audit.expect("merged kernels", merged, count * kernels)
        os.remove("merged.sqlite")
    growth = [many / MANY / (few / FEW) for few, many in zip(seconds[FEW], seconds[MANY])]
    note = f"{MANY} files of {rank.size} took {min(seconds[MANY]):.0f} s at best"
    yield Figure(f"Merging {MANY} files: time for each, against {FEW}", "x", {"gtrace": growth},
                 [Target("linear, within 25%", 1.25)], **rank.audit.remarks(note))
    yield Figure(f"Peak memory of merging {MANY} files", "MB", {"gtrace": [peak / MB]},
                 [UNDER_256_MB], is_timed=False, **rank.audit.remarks())
