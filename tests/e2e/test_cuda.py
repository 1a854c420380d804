"""CUDA programs on the stand-in: what they did is in the trace, on one clock with all else."""

import shutil
from pathlib import Path

import pytest

import harness
from fake_cuda import stand_in
from fake_cuda.stand_in import count, problems, record
from harness import MS

pytestmark = pytest.mark.usefixtures("bpf")

SECOND = 1000 * MS
THREADS = 4
KERNELS = 400


def test_every_operation_is_joined_to_its_call():
    trace = record("every-operation")
    operations = trace.rows(
        """SELECT o.kind, o.name, o.bytes, o.end_ns > o.start_ns, c.name, c.api, g.uuid
        FROM gpu_ops o JOIN cuda_calls c USING (call_id) JOIN gpus g USING (gpu_id)
        WHERE c.tid = o.pid ORDER BY o.start_ns"""
    )
    first = "GPU-a0a1a2a3-a4a5-a6a7-a8a9-aaabacadaeaf"
    second = "GPU-b0b1b2b3-b4b5-b6b7-b8b9-babbbcbdbebf"
    assert operations == [
        ("memcpy", "memcpy Host-to-Device", 4096, 1, "cudaMemcpyAsync", "runtime", first),
        ("memset", "memset", 512, 1, "cudaMemsetAsync", "runtime", first),
        ("kernel", "void scale<float>(float*, int)", None, 1, "cudaLaunchKernel", "runtime", first),
        ("memcpy", "memcpy Peer-to-Peer", 1 << 20, 1, "cuMemcpyPeerAsync", "driver", first),
        ("memcpy", "memcpy Device-to-Host", 64, 1, "cudaMemcpyAsync", "runtime", first),
        ("kernel", "triton_add", None, 1, "cuLaunchKernel", "driver", second),
    ]
    assert trace.column("SELECT name FROM gpus") == ["Stand-in GPU"] * 2
    assert count(trace, "cuda_calls") == 18
    assert count(trace, "cuda_calls WHERE name = 'cuMemcpyHtoDAsync_v2'") == 1
    assert trace.rows("SELECT name, ret FROM cuda_calls WHERE ret") == [("cudaSetDevice", 101)]
    assert problems(trace) == {}


@pytest.mark.parametrize("version", [None, 18, *map(stand_in.slow, (22, 26, 28))])
def test_every_detail_is_read_from_each_releases_records(version):
    cuda_12 = {
        "FAKE_CUPTI_VERSION": version,
        "GTRACE_CUPTI": stand_in.DIRECTORY / "cuda12/libcupti.so.12",
    }
    settings = cuda_12 if version else {}
    trace = record("every-operation every-resource", "--cuda-allocations", **settings)
    assert trace.rows(
        """SELECT grid_x, grid_y, grid_z, block_x, block_y, block_z, registers, static_shared_bytes,
            dynamic_shared_bytes, graph_id FROM gpu_ops WHERE name = 'triton_add'"""
    ) == [(7, 6, 5, 32, 4, 2, 40, 256, 1024, None)]
    assert trace.rows(
        "SELECT source_memory, destination_memory FROM gpu_ops WHERE bytes ORDER BY start_ns"
    ) == [("pageable", "device"), (None, "managed"), ("device", "device"), ("device", "pinned")]
    assert trace.rows(
        "SELECT memory_bytes, multiprocessors, compute_major, compute_minor FROM gpus"
    ) == [(16 << 30, 4, 8, 6)] * 2
    assert trace.rows(
        """SELECT substr(uuid, 5, 1), stream, priority, kind
        FROM gpu_streams JOIN gpus USING (gpu_id) ORDER BY stream"""
    ) == [
        ("a", 1, 0, "null"),
        ("b", 2, 0, "null"),
        ("a", 3, 0, "default"),
        ("b", 4, -2, "non-blocking"),
    ]
    assert trace.rows(
        """SELECT s.kind, s.stream, s.event, substr(uuid, 5, 1), c.name FROM gpu_syncs s
        JOIN cuda_calls c USING (call_id) JOIN gpus USING (gpu_id) ORDER BY s.start_ns"""
    ) == [
        ("stream", 3, None, "a", "cudaStreamSynchronize"),
        ("context", None, None, "b", "cudaDeviceSynchronize"),
    ]
    assert trace.rows("SELECT name, tid = pid FROM gpu_overheads") == [("lazy function loading", 1)]
    assert trace.rows(
        """SELECT operation, memory, bytes, name
        FROM gpu_allocations JOIN cuda_calls USING (call_id) ORDER BY time_ns"""
    ) == [
        ("allocate", "device", 1 << 20, "cuMemAlloc_v2"),
        ("release", "device", 1 << 20, "cuMemFree_v2"),
    ]
    assert problems(trace) == {}


def test_allocations_are_recorded_only_on_request():
    trace = record("every-resource")
    assert (count(trace, "gpu_allocations"), count(trace, "gpu_overheads")) == (0, 1)


def test_graph_nodes_share_their_launch_and_kernels_without_one_are_kept():
    trace = record("graph=50 orphan-kernels=5")
    assert trace.rows(
        """SELECT o.name, c.name, graph_id, count(*), count(DISTINCT graph_node_id),
            count(DISTINCT call_id)
        FROM gpu_ops o LEFT JOIN cuda_calls c USING (call_id) GROUP BY 1, 2, 3"""
    ) == [("node", "cuGraphLaunch", 50, 50, 50, 1), ("orphan", None, None, 5, 0, 0)]
    nodes = trace.rows("SELECT start_ns, end_ns FROM gpu_ops WHERE graph_id ORDER BY 1")
    gaps = [abs(start - end) for (_, end), (start, _) in zip(nodes, nodes[1:])]
    assert max(gaps) <= trace.meta("clock_bracket_error_ns")
    assert problems(trace) == {"gpu-unmatched": 5}


def test_gpu_times_skewed_against_calls_are_measured_and_left_as_they_are():
    trace = record("kernels=1 sleep=50 paced-kernels=20", FAKE_CUPTI_SKEW_NS=-2 * MS)
    early = trace.column(
        "SELECT c.start_ns - o.start_ns FROM gpu_ops o JOIN cuda_calls c USING (call_id)"
    )
    assert len(early) == 21
    assert MS < max(early) == trace.meta("clock_causality_error_ns") <= 2 * MS
    assert problems(trace) == {"gpu-causality": sum(ns > 0 for ns in early)}


def record_across(steps, **settings):
    """Each step of the clock is (flushes before it, ns). The job stays for two flushes more."""
    flushes = steps[-1][0] + 2 if steps else 0
    return record(
        f"threads={THREADS} paced-kernels={KERNELS} until-flushes={flushes}",
        FAKE_CUPTI_STEPS=",".join(f"{after}:{size}" for after, size in steps),
        **settings,
    )


def paced_kernels(trace):
    """Each kernel, its launch, and the range around both, which never saw CUPTI's clock."""
    assert count(trace, "gpu_ops") == count(trace, "nvtx_ranges") == THREADS * KERNELS
    rows = trace.rows(
        """WITH kernel AS (
            SELECT o.*, c.thread_id, c.start_ns AS launch_ns,
                row_number() OVER (PARTITION BY c.tid ORDER BY c.correlation_id) AS number
            FROM gpu_ops o JOIN cuda_calls c USING (call_id)
            WHERE o.name = 'tid ' || c.tid AND c.name = 'cudaLaunchKernel'
        ), range AS (
            SELECT *, row_number() OVER (PARTITION BY tid ORDER BY start_ns) AS number
            FROM nvtx_ranges
        )
        SELECT r.start_ns, k.launch_ns, k.start_ns, k.end_ns, r.end_ns
        FROM kernel k JOIN range r USING (thread_id, number)"""
    )
    assert len(rows) == THREADS * KERNELS
    assert all(launch < start for _, launch, start, _, _ in rows)
    assert trace.meta("clock_causality_error_ns") == 0
    return rows


def misplacement(row):
    """How far a launch or its kernel lies outside the range that enclosed both."""
    push, launch, _, end, pop = row
    return max(push - launch, end - pop, 0)


@pytest.mark.parametrize(
    "drift_ppm, steps",
    [
        pytest.param(0, [], id="offset"),
        pytest.param(-400, [], id="drift"),
        pytest.param(800, [(2, 5 * SECOND)], id="forward"),
        pytest.param(100, [(2, -3 * SECOND)], id="backward"),
        pytest.param(-50, [(0, -3600 * SECOND), (3, 7200 * SECOND)], id="both"),
    ],
)
def test_every_kernel_follows_its_launch_on_its_thread(drift_ppm, steps):
    trace = record_across(
        steps, FAKE_CUPTI_OFFSET_NS=-86400 * SECOND, FAKE_CUPTI_DRIFT_PPM=drift_ppm
    )
    rows = paced_kernels(trace)
    # Between a step and the nearest reading, drift is extrapolated: to 10 ppm once it is known.
    unknown_ppm = abs(drift_ppm) if steps and steps[0][0] == 0 else 10
    unfollowed = unknown_ppm * SECOND // 10**6 if steps else 0
    assert max(map(misplacement, rows)) <= trace.meta("clock_bracket_error_ns") + unfollowed
    assert problems(trace) == ({"gpu-clock-step": len(steps)} if steps else {})


@pytest.mark.parametrize("step", [20 * MS, -20 * MS])
def test_a_step_shorter_than_the_flush_period_misplaces_only_what_is_reported(step):
    trace = record_across([(1, step)])
    bracket = trace.meta("clock_bracket_error_ns")
    errors = [misplacement(row) - bracket for row in paced_kernels(trace)]
    found = problems(trace)
    assert found.pop("gpu-clock-step") == 1
    assert sum(error > 0 for error in errors) <= found.pop("gpu-clock-doubt", 0)
    assert max(errors) <= abs(step)
    assert found == {}


def test_many_full_buffers_from_many_threads():
    trace = record("threads=4 kernels=10000")
    launches = "gpu_ops JOIN cuda_calls c USING (call_id) GROUP BY c.thread_id"
    assert trace.column(f"SELECT count(DISTINCT call_id) FROM {launches}") == [10000] * 4
    assert problems(trace) == {}


def kernels_by_process(trace):
    return trace.column("SELECT count(call_id) FROM gpu_ops GROUP BY process_id ORDER BY 1")


def test_workers_forked_before_cuda_starts_share_the_gpus():
    trace = record("ranges=1 fork=1 kernels=10 raw-fork=1 kernels=20 kernels=5")
    assert kernels_by_process(trace) == [5, 10, 20]
    assert count(trace, "gpus") == 2
    assert problems(trace) == {}


def test_a_child_leaves_its_parents_cupti_alone():
    trace = record("kernels=10 fork=2 init ranges=3 kernels=10")
    assert trace.run.stdout == "cuInit 3\n"
    assert kernels_by_process(trace) == [20]
    assert problems(trace) == {"cupti-inherited": None}
    child = trace.value("SELECT pid FROM diagnostics WHERE code = 'cupti-inherited'")
    assert trace.column("SELECT pid FROM nvtx_ranges") == [child] * 3


@pytest.mark.parametrize(
    "ending, status, kernels",
    [("_exit=7", 7, 100), ("raise=9", 137, 100), ("exec kernels=20", 0, 120)],
)
def test_what_was_flushed_outlives_an_image_that_skips_its_exit_handlers(ending, status, kernels):
    trace = record(f"kernels=100 sleep=1000 {ending}", status=status)
    assert kernels_by_process(trace) == [kernels]
    assert problems(trace) == {"gpu-tail-missing": None}
    flushed = trace.value("SELECT start_ns FROM diagnostics WHERE code = 'gpu-tail-missing'")
    assert flushed > trace.value("SELECT min(end_ns) FROM gpu_ops")


def test_the_missing_tail_includes_what_a_hung_kernel_holds_back():
    trace = record("kernels=100 long-kernel=20000 sleep=1500 _exit")
    assert count(trace, "gpu_ops") <= 100
    missing = trace.value(
        "SELECT end_ns - start_ns FROM diagnostics WHERE code = 'gpu-tail-missing'"
    )
    assert missing >= 1_500_000_000


def test_a_kernel_still_running_at_exit_is_counted_and_holds_back_nothing():
    trace = record("kernels=10 long-kernel=60000")
    assert count(trace, "gpu_ops") == 10
    assert problems(trace) == {"gpu-zero-time": 1, "gpu-unfinished": 1}


def test_a_delay_keeps_the_devices_and_open_ranges_from_before_it():
    trace = record(
        "every-point start=1 push=1 push=2 pop kernels=10 sleep=2000 kernels=20 pop end", "-D 1s"
    )
    assert kernels_by_process(trace) == [20]
    assert count(trace, "gpus WHERE uuid IS NOT NULL") == 2
    ranges = trace.rows("SELECT name, start_ns, unfinished FROM nvtx_ranges ORDER BY name")
    assert ranges == [("phase 1", 0, 2), ("step 1", 0, 2)]
    assert count(trace, "gpu_streams WHERE gpu_id IS NOT NULL") == 2
    assert count(trace, "threads WHERE label = 'trainer'") == 1
    assert problems(trace) == {}


def test_the_python_environments_own_cupti_comes_first():
    wheel = Path("env/lib/python3.13/site-packages/nvidia/cu13/lib").resolve()
    wheel.mkdir(parents=True)
    shutil.copy(stand_in.CUPTI, wheel)
    Path("env/bin").mkdir()
    Path("env/bin/python").symlink_to(stand_in.JOB)
    trace = harness.record("env/bin/python", "kernels=3", env=stand_in.environment())
    assert count(trace, "gpu_ops") == 3
    opened = "SELECT DISTINCT path FROM syscall_totals WHERE path GLOB '*/libcupti*'"
    assert trace.column(opened) == [f"{wheel}/libcupti.so.13"]
