"""Imports of traces from real GPUs give the figures that were worked out without gtrace."""

import functools
import json
import os
import sqlite3
from pathlib import Path

import pytest

import real_traces
from harness import GTRACE, Trace, background, gtrace, report, run
from real_traces import A100, ALL, GAUSSIAN, GRAPH, NSYS, POWER_ITERATION, RANKS, TRANSFORMER

US = 1000

COUNTED = {
    "kernels": "gpu_ops WHERE kind = 'kernel'",
    "copies": "gpu_ops WHERE kind = 'memcpy'",
    "memsets": "gpu_ops WHERE kind = 'memset'",
    "graphs": "gpu_ops WHERE kind = 'graph'",
    "unmatched": "gpu_ops WHERE call_id IS NULL",
    "calls": "cuda_calls",
    "syncs": "gpu_syncs",
    "ranges": "nvtx_ranges",
    "os_calls": "syscalls WHERE function = name",
    "os_frames": "syscalls JOIN stack_frames USING (stack_id)",
    "samples": "samples",
    "sample_frames": "samples JOIN stack_frames USING (stack_id)",
}

# The source's rows, less those that are not events: its OS runtime markers and NVTX domains.
COUNTS = {
    POWER_ITERATION: dict(
        kernels=3689, calls=7417, copies=89, syncs=90, ranges=787 - 1, os_calls=1428 - 1,
        os_frames=273, samples=893, sample_frames=7051),
    GAUSSIAN: dict(
        kernels=8190, calls=16393, copies=6, syncs=8190, os_calls=1713 - 3, os_frames=2143,
        samples=1245, sample_frames=12733),
    TRANSFORMER: dict(
        kernels=17032, calls=20436, copies=272, memsets=1510, syncs=169, ranges=32 - 1,
        samples=5895, sample_frames=14478),
    GRAPH: dict(
        kernels=3, calls=33, copies=1, syncs=2, graphs=2, os_calls=654 - 3, os_frames=2208),
    A100: dict(
        kernels=6080, copies=1390, memsets=277, calls=33924, ranges=25185 + 360, unmatched=872),
    RANKS[0]: dict(kernels=1154, copies=40, memsets=10, calls=1204, ranges=2329 + 73),
    RANKS[1]: dict(kernels=1104, copies=40, memsets=10, calls=1154, ranges=2302 + 65),
}

FIGURES = "percent total_ns count avg_ns median_ns min_ns max_ns stddev_ns".split()
TOP_ROWS = {
    POWER_ITERATION: """
    kernels gemv2T_kernel_val 95.0 1074732935 432 2487807.7 2484200.0 2404201 2591941 33111.6
    kernels splitKreduce_kernel 4.5 50969237 432 117984.3 117389.0 111453 124189 2547.6
    cuda-api cudaMemcpyAsync 97.5 1033980289 89 11617756.1 1880100.0 34112 24277236 11955522.7
    cuda-api cudaLaunchKernel 1.3 13343157 1994 6691.7 5978.0 3585 42831 3895.7
    osrt poll 99.1 1802558590 18 100142143.9 100139681.5 100128836 100185866 12857.3
    osrt write 0.6 10713545 1100 9739.6 8315.0 4417 26022 3665.2""",
    GAUSSIAN: """
    kernels Fan2 97.9 765645556 4095 186970.8 126240.0 41439 671358 157524.3
    kernels Fan1 2.1 16116945 4095 3935.8 4161.0 2208 5056 625.5
    cuda-api cudaThreadSynchronize 79.3 804457862 8190 98224.4 26905.0 1297 674045 144205.8
    cuda-api cudaMalloc 11.0 111570555 3 37190185.0 109484.0 96451 111364620 64236945.4
    osrt poll 51.6 1168257767 21 55631322.2 38684111.0 4861 165295404 52863805.4
    osrt pthread_cond_timedwait 44.2 1000552066 2 500276033 500276033 500249607 500302459 37372""",
    TRANSFORMER: """
    kernels ampere_sgemm_128x64_tn 30.0 520854197 1275 408513.1 174623.0 170943 2257938 311828.9
    kernels vectorized_elementwise_kernel 20.1 348497336 5922 58847.9 24448.0 895 331102 72303.8
    cuda-api cudaDeviceSynchronize 45.6 812547560 15 54169837.3 40360691 6716418 106560650 33714694
    cuda-api cudaLaunchKernel 41.3 735172450 16842 43651.1 6410.5 2620 107485307 1221100.5""",
    GRAPH: """
    kernels add_one 100.0 3840 3 1280.0 1344.0 1056 1440 199.8
    cuda-api cudaMalloc 20.5 73669 2 36834.5 36834.5 5230 68439 44695.5
    cuda-api cudaLaunchKernel 18.8 67866 4 16966.5 9431.0 3079 45925 19956.8
    osrt poll 77.7 360243209 19 18960168.9 10054309.0 248130 194744325 43188284.2
    osrt ioctl 21.8 100865818 454 222171.4 6662.5 1119 12621679 800953.4""",
}


@pytest.fixture(scope="module")
def trace_of(tmp_path_factory):
    @functools.cache
    def import_once(name):
        output = tmp_path_factory.mktemp("imported") / "trace"
        trace = real_traces.imported(real_traces.path(name), output)
        trace.path = output
        return trace

    return import_once


def original(name):
    Path("original").write_bytes(real_traces.unpacked(name))
    return sqlite3.connect("original")


@pytest.mark.parametrize("name", ALL)
def test_rows_span_and_busy_time(trace_of, name):
    trace = trace_of(name)
    counts = {what: trace.value(f"SELECT count(*) FROM {rows}") for what, rows in COUNTED.items()}
    assert counts == dict.fromkeys(COUNTED, 0) | COUNTS[name]
    assert real_traces.span_and_busy(trace) == real_traces.SPAN_AND_BUSY[name]


@pytest.mark.parametrize("name", NSYS)
def test_top_rows_of_each_summary(trace_of, name):
    lines = [line.split() for line in TOP_ROWS[name].strip().splitlines()]
    for title in {line[0] for line in lines}:
        expected = [line[1:] for line in lines if line[0] == title]
        rows = report(title, "-i", trace_of(name).path, "--names", "base")[:len(expected)]
        assert [row["name"] for row in rows] == [line[0] for line in expected]
        for row, line in zip(rows, expected):
            figures = [float(figure) for figure in line[1:]]
            assert [row[key] for key in FIGURES] == pytest.approx(figures, rel=0, abs=0.0501)


@pytest.mark.parametrize("name", NSYS)
def test_base_names_are_the_sources_short_names(trace_of, name):
    rows = report("kernels", "-i", trace_of(name).path, "--names", "base")
    assert {row["name"]: row["total_ns"] for row in rows} == dict(original(name).execute(
        """SELECT value, sum(end - start) FROM CUPTI_ACTIVITY_KIND_KERNEL
           JOIN StringIds ON id = shortName GROUP BY 1"""))


@pytest.mark.parametrize("name, switches", [
    (POWER_ITERATION, 430), (GAUSSIAN, 554), (TRANSFORMER, 6068),
])
def test_threads_run_when_the_source_says_so_and_are_otherwise_unknown(trace_of, name, switches):
    trace = trace_of(name)
    source = original(name)
    assert source.execute("SELECT count(*) FROM SCHED_EVENTS").fetchone() == (switches,)
    assert set(trace.column("SELECT state FROM thread_states")) == {"running", "unknown"}
    assert trace.rows(
        "SELECT tid, start_ns, end_ns FROM thread_states WHERE state = 'running' ORDER BY 1, 2"
    ) == source.execute(
        """SELECT globalTid & 0xffffff, start, stop FROM (
               SELECT *, lead(start) OVER spells AS stop, lead(isSchedIn) OVER spells AS again
               FROM SCHED_EVENTS WINDOW spells AS (PARTITION BY globalTid ORDER BY start, rowid))
           WHERE isSchedIn AND NOT again AND stop > start ORDER BY 1, 2"""
    ).fetchall()


@pytest.mark.parametrize("name", ALL)
def test_no_false_warning_and_a_reason_for_each_empty_table(trace_of, name):
    trace = trace_of(name)
    trace.check_states()
    warnings = trace.column("SELECT code FROM diagnostics WHERE severity != 'info'")
    assert warnings == (["gpu-unmatched"] if name == A100 else [])
    assert trace.meta("complete") == 1 and trace.meta("source_file") == name
    reasons = {
        "samples": "samples-unavailable", "syscalls": "syscalls-unavailable",
        "nvtx_ranges": "nvtx-unavailable", "stack_frames": "stacks-unavailable",
        "thread_states WHERE state = 'running'": "states-unavailable",
    }
    for rows, code in reasons.items():
        assert (code in trace.diagnostics()) == (not trace.rows(f"SELECT 1 FROM {rows} LIMIT 1"))
    overview = gtrace("report", "-i", trace.path).stdout
    assert f"imported from {trace.meta('source')}" in overview and "GPU kernels" in overview
    assert ("Processes, by time" in overview) == ("states-unavailable" not in trace.diagnostics())


def test_details_of_an_nsys_export(trace_of):
    trace = trace_of(POWER_ITERATION)
    assert trace.rows("SELECT uuid, name, multiprocessors FROM gpus") == [
        ("GPU-5c9a5380-d76d-414b-3975-82bcaebbab73", "Tesla T4", 40)
    ]
    assert trace.meta("start_wall_ns") == 1754324972242076786
    assert trace.meta("source_version") == "2025.3.1.90"
    # It was sampled every 2 ms.
    assert trace.meta("sample_hz") == pytest.approx(500, rel=0.03)
    assert trace.rows("SELECT domain, count(name) FROM nvtx_ranges GROUP BY 1") == [
        (None, 221), ("CCCL", 565)
    ]
    assert trace.value("SELECT depth FROM nvtx_ranges WHERE name = 'Step 190 to 200'") == 1
    assert set(trace.rows(
        "SELECT kind, name FROM gpu_syncs JOIN cuda_calls USING (call_id)"
        " WHERE name GLOB '*Stream*'"
    )) == {("stream", "cudaStreamSynchronize")}
    assert trace.value(
        "SELECT count(*) FROM gpu_ops k JOIN cuda_calls c USING (call_id)"
        " WHERE kind = 'kernel' AND k.start_ns < c.end_ns") == 46


def test_only_what_the_job_used_is_taken_from_the_host(trace_of):
    assert trace_of(GAUSSIAN).value("SELECT count(*) FROM gpus") == 1
    assert trace_of(GRAPH).column("SELECT pid FROM processes") == [945961]
    assert b"kthreadd" not in trace_of(GRAPH).path.read_bytes()


def test_details_of_pytorch_traces(trace_of):
    trace = trace_of(A100)
    assert trace.column("SELECT name FROM gpus") == ["NVIDIA A100-SXM4-80GB"]
    assert trace.value("SELECT count(DISTINCT stream) FROM gpu_ops") == 6
    assert trace.value("SELECT count(*) FROM gpu_ops WHERE name GLOB 'nccl*'") == 80
    assert trace.rows(
        "SELECT count(DISTINCT call_id), count(*) FROM gpu_ops JOIN cuda_calls c USING (call_id)"
        " WHERE c.name = 'cudaGraphLaunch'") == [(70, 345)]
    for rank, name in enumerate(RANKS):
        assert trace_of(name).rows("SELECT rank, comm FROM processes") == [(rank, "python3.8")]


def cost_of_import(source):
    with background(GTRACE, "import", source, "-o", "large.sqlite") as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


def write_repeated(path, document, times):
    """One trace after another, each with later times and correlation ids."""
    with open(path, "w") as output:
        separator = '{"traceEvents": ['
        for _ in range(times):
            for event in document["traceEvents"]:
                event["ts"] += 2_000_000
                if "correlation" in event.get("args", ()):
                    event["args"]["correlation"] += 10_000_000
            output.write(separator + json.dumps(document["traceEvents"], indent=1)[1:-1])
            separator = ","
        output.write("]}")


@pytest.mark.slow
def test_ten_times_the_largest_trace_takes_linear_time_and_little_memory():
    sample = real_traces.unpacked(A100)
    write_repeated("one.json", json.loads(sample), 1)
    write_repeated("ten.json", json.loads(sample), 10)
    assert os.path.getsize("ten.json") >= 10 * len(sample)
    one = min(cost_of_import("one.json") for _ in range(3))
    ten = min(cost_of_import("ten.json") for _ in range(2))
    assert ten / one < 15
    # A child's peak RSS would include this process's own, so the limit is enforced instead.
    run("prlimit", f"--as={256 * 10**6}", GTRACE, "import", "ten.json", "-o", "large.sqlite")
    assert Trace("large.sqlite").value("SELECT count(call_id) FROM gpu_ops") == 10 * (7747 - 872)
