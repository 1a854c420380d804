"""What only a real GPU can say about CUPTI. A question fails if it finds no answer, or one that
breaks an assumption of gtrace's."""

from __future__ import annotations

import shutil
import sys
from collections import Counter
from pathlib import Path

from bench import Bench, Failure, expect
from checks import Figures, check_kernel_count, spread
from testimony import Kind, Testimony

MS = 1_000_000
SECOND = 1000 * MS

# Offsets in CUPTI's records.
CALL_CORRELATION = 32
COPY_CORRELATION = 44
COPY_RUNTIME_CORRELATION = 48
KERNEL_END = 24
KERNEL_CONTEXT = 44
KERNEL_STREAM = 48
CONTEXT_ID = 4
STREAM_ID = 8

CALL_WORKLOAD = """import ctypes, sys
sys.exit(ctypes.CDLL(sys.argv[1]).workload_run(b"burst", ctypes.c_long(100)))"""


def witnessed_streams(bench: Bench) -> Testimony:
    """Three questions share this run."""
    folder = bench.folder / "fixtures" / "streams"
    if not folder.exists():
        bench.witness("streams", bench.workload("streams", 5))
    return Testimony(folder)


def fixtures(bench: Bench) -> Figures:
    """Saves real buffers, with their strings, CUPTI's version and readings of its clock."""
    folder, claims = bench.witness("graphs", bench.workload("graphs", 3))
    graphs, streams = Testimony(folder), witnessed_streams(bench)
    expect("kernel records", len(graphs.of_kind(Kind.KERNEL)), claims["kernels"])
    return {
        "cupti_version": streams.lines["version"][0][0],
        "records_by_kind": Counter(record.kind for record in graphs.records + streams.records),
        "bracket_ns": spread([after - before for before, _, after, _ in streams.lines["clock"]]),
    }


def exit_flush(bench: Bench) -> Figures:
    """Do the kernels of a job's last moment arrive, whether it is C or Python that exits?"""
    jobs = {
        "c": bench.workload("burst", 100),
        "python": [sys.executable, "-c", CALL_WORKLOAD, bench.library],
    }
    figures = {}
    for language, job in jobs.items():
        recording = bench.record(f"exit-{language}", job)
        check_kernel_count(recording)
        figures[f"kernels_from_{language}"] = recording.claims["kernels"]
    return figures


def launch_to_start(bench: Bench) -> Figures:
    """How long after its launch does a kernel seem to start, as minutes pass and the GPU idles?
    Below zero is an error of CUPTI's clocks. It takes the time that is left, up to two minutes."""
    seconds = min(120, 0.43 * bench.seconds, bench.seconds_left() - 10)
    recording = bench.record("pauses", bench.workload("pauses", 1000 * max(seconds, 1)))
    check_kernel_count(recording)
    launches = recording.rows(
        """SELECT c.start_ns, k.start_ns - c.start_ns FROM gpu_ops k
           JOIN cuda_calls c USING (call_id) WHERE k.name = 'timed' ORDER BY 1"""
    )
    delays = [delay for _, delay in launches]
    pairs = zip(launches, launches[1:])
    after_idling = [delay for (last, _), (start, delay) in pairs if start - last > 200 * MS]
    quarter = max(len(delays) // 4, 1)
    return {
        "seconds": round((launches[-1][0] - launches[0][0]) / SECOND),
        "launches": len(delays),
        "negative": sum(delay < 0 for delay in delays),
        "delay_ns": spread(delays),
        "first_quarter_ns": spread(delays[:quarter]),
        "last_quarter_ns": spread(delays[-quarter:]),
        "after_idling_ns": spread(after_idling),
    }


def judge_flushing(folder: Path, claims: Figures) -> Figures:
    testimony = Testimony(folder)
    start, end = claims["load_start_ns"], claims["load_end_ns"]
    kernels = testimony.of_kind(Kind.KERNEL)
    expect("kernel records", len(kernels), claims["kernels"])
    arrivals = sorted({start, end, *(k.returned_ns for k in kernels if k.returned_ns < end)})
    silence = max(later - earlier for earlier, later in zip(arrivals, arrivals[1:]))
    _, cupti_ns, monotonic_ns, _ = testimony.lines["clock"][0]
    ages = [k.returned_ns - monotonic_ns + cupti_ns - testimony.u64(k, KERNEL_END) for k in kernels]
    figures = {
        "longest_silence_ns": silence,
        "kernel_end_to_delivery_ns": spread(ages),
        "flush_ns": spread([until - since for since, until, _ in testimony.lines["flush"]]),
    }
    if silence > 2 * SECOND:
        raise Failure(f"a busy job that is killed would lose seconds of kernels: {figures}")
    return figures


def flush_under_load(bench: Bench) -> Figures:
    """Does a flush of finished buffers deliver while the GPU never rests, and at what cost?
    A flush's time includes the witness's writing."""
    folder, claims = bench.witness("load", bench.workload("load", 1000 * bench.seconds / 60))
    figures = judge_flushing(folder, claims)
    shutil.rmtree(folder)
    return figures


def nested_calls(bench: Bench) -> Figures:
    """Does a runtime call also leave a driver record, and which call do a copy's two ids name?"""
    testimony = witnessed_streams(bench)
    runtime, driver = (
        {testimony.u32(call, CALL_CORRELATION): call.name for call in testimony.of_kind(kind)}
        for kind in (Kind.RUNTIME, Kind.DRIVER)
    )
    copies = testimony.of_kind(Kind.MEMCPY)
    if not runtime or not copies:
        raise Failure("there are no runtime calls, or no copies")

    def named_by(offset: int) -> Counter[str]:
        names = {**driver, **runtime, 0: "unset"}
        return Counter(names.get(testimony.u32(copy, offset), "no call") for copy in copies)

    return {
        "runtime_calls": len(runtime),
        "sharing_an_id": Counter(f"{runtime[id]} > {driver[id]}" for id in runtime if id in driver),
        "driver_calls_alone": Counter(driver[id] for id in driver if id not in runtime),
        "copy_correlation_names": named_by(COPY_CORRELATION),
        "copy_runtime_correlation_names": named_by(COPY_RUNTIME_CORRELATION),
    }


def resource_records(bench: Bench) -> Figures:
    """Are devices, contexts and streams all described, if they are asked for inside cuInit?"""
    testimony = witnessed_streams(bench)
    devices = [device.name for device in testimony.of_kind(Kind.DEVICE)]
    if not devices:
        raise Failure("no device was described, so GPUs have no UUID")

    def undescribed(kind: Kind, own_offset: int, kernel_offset: int) -> list[int]:
        used = {testimony.u32(kernel, kernel_offset) for kernel in testimony.of_kind(Kind.KERNEL)}
        return sorted(used - {testimony.u32(one, own_offset) for one in testimony.of_kind(kind)})

    return {
        "devices": devices,
        "refused_kinds": {kind: result for kind, result in testimony.lines["enable"] if result},
        "undescribed_contexts": undescribed(Kind.CONTEXT, CONTEXT_ID, KERNEL_CONTEXT),
        "undescribed_streams": undescribed(Kind.STREAM, STREAM_ID, KERNEL_STREAM),
    }


def describe_phases(folder: Path, phases: dict[str, list[int]]) -> Figures:
    testimony = Testimony(folder)
    kernels, clocks = testimony.of_kind(Kind.KERNEL), testimony.lines["clock"]
    return {
        phase: {
            "kernels_delivered": sum(start <= kernel.returned_ns < end for kernel in kernels),
            "cupti_minus_wall_ns": spread(
                [cupti - wall for time, cupti, _, wall in clocks if start <= time < end]
            ),
        }
        for phase, (start, end) in phases.items()
    }


def torch_profiler(bench: Bench) -> Figures:
    """What does torch.profiler do to an injection's buffers and to CUPTI's clock? The job must
    survive gtrace, and a trace that lacks kernels must say so."""
    job = bench.torch_job("profiler")
    folder, claims = bench.witness("torch-profiler", job)
    recording = bench.record("torch-profiler", job)
    figures = describe_phases(folder, claims["phases"])
    kernels = recording.value("SELECT count(*) FROM gpu_ops WHERE name GLOB '*spin_kernel*'")
    codes = recording.rows(
        "SELECT DISTINCT code FROM diagnostics WHERE code GLOB 'cupti-*' OR code GLOB 'gpu-*'"
    )
    figures["under_gtrace"] = {
        "kernels": kernels,
        "seen_by_torch": recording.claims["seen_by_torch"],
        "diagnostics": [code for (code,) in codes],
    }
    if kernels != len(claims["phases"]) * claims["kernels_each"] and not codes:
        raise Failure(f"kernels are missing, and the trace does not say so: {figures}")
    return figures


def exported_functions(bench: Bench) -> Figures:
    """Do the runtime's launches and its look-ups of kernels enter the driver's exported functions?
    None stands for a function that this driver lacks."""
    return bench.claims(bench.workload("tripwires", 10))["entered"]
