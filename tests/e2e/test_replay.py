"""Real GPUs' kernels, played through the stand-in for CUPTI, come out of a recording unchanged."""

import json
import sqlite3
from pathlib import Path

import pytest

import real_traces
from fake_cuda import stand_in
from harness import record

DRIFT_PPM = 400


def nsys_kernels(content):
    Path("original").write_bytes(content)
    return sqlite3.connect("original").execute(
        """SELECT start, end - start, streamId, value
           FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = demangledName""").fetchall()


def pytorch_kernels(content):
    return [
        (int(e["ts"]) * 1000, int(e["dur"]) * 1000, e["args"]["stream"], e["name"])
        for e in json.loads(content)["traceEvents"] if e.get("cat") == "kernel"
    ]


@pytest.mark.parametrize("name, read, drift_ppm", [
    (real_traces.POWER_ITERATION, nsys_kernels, DRIFT_PPM),
    (real_traces.RANKS[0], pytorch_kernels, -DRIFT_PPM),
])
def test_a_replay_has_the_kernel_summary_of_the_import(bpf, name, read, drift_ppm):
    kernels = sorted(read(real_traces.unpacked(name)))
    script = "".join(f"{start - kernels[0][0]} {ns} {stream} {kernel}\n"
                     for start, ns, stream, kernel in kernels)
    trace = record(stand_in.DIRECTORY / "replay", input=script, env=stand_in.environment(
        FAKE_CUPTI_OFFSET_NS=-86400 * 10**9, FAKE_CUPTI_DRIFT_PPM=drift_ppm))
    assert stand_in.problems(trace) == {}

    expected = real_traces.summary("kernels", real_traces.path(name))
    recorded = real_traces.summary("kernels", "gtrace.sqlite")
    assert recorded.keys() == expected.keys()
    # Each end of a kernel is rounded twice. Drift that was not removed would be ten times `error`.
    rounding_ns, error = 2, DRIFT_PPM / 10 / 10**6
    for kernel, (count, total, *spread) in expected.items():
        longest = spread[real_traces.SUMMARY.index("max_ns") - 2]
        assert recorded[kernel][0] == count
        assert abs(recorded[kernel][1] - total) <= count * rounding_ns + total * error
        assert recorded[kernel][2:] == pytest.approx(spread, abs=rounding_ns + longest * error)
