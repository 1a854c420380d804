"""Whether a trace holds what its job did. Each check returns its figures, or raises Failure."""

from __future__ import annotations

import statistics
from typing import Any, Dict, Sequence

from bench import Bench, Failure, Recording, expect

Figures = Dict[str, Any]

# Events also count the GPU's way from each of them to the kernel, which is some microseconds.
EVENT_SLACK_NS = 25_000
EVENT_SLACK_SHARE = 0.02
OVERHEAD_LAUNCHES = 20_000


def spread(values: Sequence[float]) -> Figures:
    if not values:
        raise Failure("nothing was measured")
    ordered = sorted(values)
    shares = {"min": 0, "p1": 0.01, "median": 0.5, "p99": 0.99, "max": 1}
    return {name: round(ordered[round(at * (len(ordered) - 1))]) for name, at in shares.items()}


def check_whole(recording: Recording) -> None:
    """A small clock error is not a loss, and has an experiment of its own."""
    problems = recording.rows(
        """SELECT DISTINCT code FROM diagnostics
           WHERE severity != 'info' AND code != 'gpu-causality'
           AND (code GLOB 'gpu-*' OR code GLOB 'cu*' OR code GLOB 'injection-*')"""
    )
    expect("diagnostics", [code for (code,) in problems], [])
    unmatched = recording.value("SELECT count(*) FROM gpu_ops WHERE call_id IS NULL")
    expect("operations with no launch", unmatched, 0)


def check_kernel_count(recording: Recording) -> None:
    check_whole(recording)
    kernels = recording.value("SELECT count(*) FROM gpu_ops WHERE kind = 'kernel'")
    expect("kernels", kernels, recording.claims["kernels"])


def launches_of(recording: Recording, name: str) -> list[tuple[int, int]]:
    """For each launch in order, its kernels of this name: how many, and first start to last end."""
    return recording.rows(
        """SELECT count(*), max(k.end_ns) - min(k.start_ns)
           FROM gpu_ops k JOIN cuda_calls c USING (call_id)
           WHERE k.name GLOB ? GROUP BY call_id ORDER BY c.start_ns""",
        name,
    )


def compare_with_events(traced_ns: Sequence[int], event_ns: Sequence[float]) -> Figures:
    """Nine in ten must agree: the rest may be first launches, or have had the GPU taken away."""
    expect("timed launches", len(traced_ns), len(event_ns))
    excess = [event - traced for traced, event in zip(traced_ns, event_ns)]
    figures = {"launches": len(excess), "event_minus_trace_ns": spread(excess)}
    agreeing = sum(
        abs(difference) <= EVENT_SLACK_NS + EVENT_SLACK_SHARE * event
        for difference, event in zip(excess, event_ns)
    )
    if agreeing < 0.9 * len(excess):
        raise Failure(f"only {agreeing} durations agree with CUDA's events: {figures}")
    return figures


def judge_streams(recording: Recording) -> Figures:
    claims = recording.claims
    check_kernel_count(recording)
    for kind, count in (("memcpy", claims["copies"]), ("memset", claims["memsets"])):
        sql = "SELECT bytes, count(*) FROM gpu_ops WHERE kind = ? GROUP BY 1"
        sizes = recording.rows(sql, kind)
        expect(f"{kind} sizes and counts", sizes, [(claims["bytes_each"], count)])
    streams = recording.value("SELECT count(DISTINCT stream) FROM gpu_ops")
    expect("streams", streams, claims["streams"])
    traced = [ns for _, ns in launches_of(recording, "timed")]
    return compare_with_events(traced, claims["event_ns"])


def judge_graphs(recording: Recording) -> Figures:
    check_kernel_count(recording)
    launches = launches_of(recording, "timed")
    sizes = {count for count, _ in launches}
    expect("kernels in a launch", sizes, {recording.claims["kernels_per_launch"]})
    return compare_with_events([ns for _, ns in launches], recording.claims["event_ns"])


def judge_torch(recording: Recording) -> Figures:
    steps = recording.claims["steps"]
    check_whole(recording)
    expect("ranges", recording.value("SELECT count(*) FROM nvtx_ranges WHERE name = 'step'"), steps)
    spins = [ns for _, ns in launches_of(recording, "*spin_kernel*")]
    expect("spinning kernels", len(spins), 2 * steps)
    threads = recording.value(
        "SELECT count(DISTINCT thread_id) FROM gpu_ops JOIN cuda_calls USING (call_id)"
    )
    expect("launching threads, the backward pass's included", threads, 2)
    return compare_with_events(spins[1::2], recording.claims["event_ns"])


def streams(bench: Bench) -> Figures:
    return judge_streams(bench.record("streams", bench.workload("streams", 25)))


def graphs(bench: Bench) -> Figures:
    return judge_graphs(bench.record("graphs", bench.workload("graphs", 30)))


def pytorch(bench: Bench) -> Figures:
    return judge_torch(bench.record("pytorch", bench.torch_job("steps")))


def overhead(bench: Bench) -> Figures:
    """Measured, not judged. Bare and traced runs take turns, and the traces must be whole."""
    job = bench.workload("burst", OVERHEAD_LAUNCHES)
    bare, traced = [], []
    for turn in range(3):
        bare.append(bench.claims(job)["elapsed_ns"] / OVERHEAD_LAUNCHES)
        recording = bench.record(f"overhead-{turn}", job)
        check_kernel_count(recording)
        traced.append(recording.claims["elapsed_ns"] / OVERHEAD_LAUNCHES)
    return {
        "bare_ns_per_launch": [round(ns) for ns in bare],
        "traced_ns_per_launch": [round(ns) for ns in traced],
        "added_ns_per_launch": round(statistics.median(traced) - statistics.median(bare)),
    }
