"""Length and size cost time in proportion, and no memory. `make check-long` passes five minutes."""

import os
import re
import time
from pathlib import Path

import pytest

from fake_cuda import stand_in
from harness import GTRACE, Trace, background, run, workload

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.slow]

SECONDS = int(os.environ.get("GTRACE_LONG_SECONDS", 8))
MB = 10**6


def private_memory(pid):
    """The rings are shared and of a fixed size, but become resident only as they fill."""
    return 1024 * int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_a_long_recording_has_flat_memory_and_events_to_its_end():
    command = GTRACE, "record", "--", stand_in.JOB, "train=1"
    with background(*command, env=stand_in.environment()) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        time.sleep(SECONDS / 4)
        early = private_memory(recorder.pid)
        time.sleep(SECONDS * 3 / 4)
        late = private_memory(recorder.pid)
        recorder.communicate()
    print(f"\nthe recorder had {early / MB:.1f} MB, then {late / MB:.1f} MB")
    assert recorder.returncode == 0 and late < early + 4 * MB

    trace = Trace("gtrace.sqlite")
    trace.check_states()
    assert trace.meta("duration_ns") > SECONDS * 1e9 and trace.meta("lost_events") == 0
    assert stand_in.count(trace, "gpu_ops WHERE call_id") == stand_in.count(trace, "nvtx_ranges")
    for view in "syscalls", "gpu_ops", "nvtx_ranges":
        quarters = f"SELECT DISTINCT 4 * start_ns / {trace.meta('duration_ns') + 1} FROM {view}"
        assert set(trace.column(quarters)) == {0, 1, 2, 3}, view


def cost_of_converting(scale):
    """Seconds of CPU for each event, and the peak of memory."""
    job = f"""ln gtrace.sqlite.spool {scale}.spool; {workload('call_storm')} 2 {20_000 * scale}
              for i in $(seq {scale}); do {stand_in.JOB} kernels=20000 ranges=5000; done"""
    run(GTRACE, "record", "--min-duration", 0, "sh", "-ec", job, env=stand_in.environment())
    # A child of this process would start with its peak.
    usage = run("time", "-f", "%U %S %M", GTRACE, "import", f"{scale}.spool").stderr.split()[-3:]
    user, system, kib = map(float, usage)
    events = Trace(str(scale)).meta("events")
    print(f"\n{events} events: {user + system:.2f} s, {kib * 1024 / MB:.0f} MB")
    assert events > 50_000 * scale
    return (user + system) / events, kib * 1024


def test_ten_times_the_events_convert_in_linear_time_and_bounded_memory():
    small, _ = cost_of_converting(1)
    large, memory = cost_of_converting(10)
    assert large < 2 * small and memory < 128 * MB
