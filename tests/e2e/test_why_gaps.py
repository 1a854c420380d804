"""What `gtrace why` counts as a GPU's idle time, on timelines with exact, made-up figures."""

import pytest

from harness import MS, pick
from stories import blame, cast, subjects, why

PAGEABLE, PINNED, DEVICE = 1, 2, 3
STREAM_WAITS_FOR_EVENT = 2
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"


@pytest.fixture
def main(timeline):
    return cast(timeline, "main")[0]


def notes(subject):
    return pick(subject["notes"], "code", "count")


def test_a_gap_is_the_launchers_time_then_its_call_then_the_delay(main):
    main.launches(10).sleeps(30).launches(10, delay=0.02).sleeps(500).end()
    gpu = why()
    assert (gpu["window_ns"], gpu["total_ns"]) == (40_030_000, 20_030_000)
    assert blame(gpu) == [("sleep", 20, "main"), ("launch-latency", 0.03, "main")]
    assert pick(gpu["causes"], "worst_start_ns", "worst_end_ns")[0] == (10_010_000, 30_010_000)


def test_time_cuts_a_gap_and_leaves_the_others_out(main):
    for _ in range(5):
        main.launches(10).sleeps(29.99)
    main.end()
    gpu = why("--time", "45ms,75ms")
    assert (gpu["window_ns"], gpu["causes"][0]["count"]) == (30 * MS, 2)
    assert blame(gpu)[0] == ("sleep", 19.99, "main")
    assert why("--time", "1s,2s")["causes"] == []


def test_another_processs_work_is_no_gap(timeline):
    first, second = cast(timeline, "first", "second")
    first.launches(10).sleeps(30).launches(10).end()
    second.sleeps(5).launches(26).end()
    gpu = why()
    assert (gpu["total_ns"], gpu["healthy"]) == (0, True)


@pytest.mark.parametrize("end, ms", [({"unfinished": 1}, 90), ({"exit_status": 137}, 90),
                                     ({"exit_status": 0}, 0)])
def test_the_last_gap_counts_unless_the_job_came_to_its_own_end(timeline, main, end, ms):
    main.launches(10).sleeps(100).end()
    for column, value in end.items():
        timeline.db.execute(f"UPDATE process SET end_ns = ?, {column} = ?", (main.now, value))
    assert blame(why()) == [("sleep", ms, "main")][:ms]


def test_time_after_a_launch_that_never_completed_is_unknown(timeline, main):
    main.launches(10).sleeps(30).calls_cuda(0.01, "cudaLaunchKernel").sleeps(100).end()
    timeline.diagnostic("warning", "gpu-unfinished", "hung", main.thread, start=30_010_000,
                        end=main.now)
    assert blame(why()) == [("unknown", 100.01, None), ("sleep", 20, "main")]


def test_a_thread_is_named_for_as_long_as_it_waits_for_missing_work(timeline, main):
    main.launches(10).sleeps(40).runs(70, "cudaStreamSynchronize", "step").sleeps(1).end()
    timeline.diagnostic("warning", "gpu-tail-missing", "held", main.thread, start=10_010_000,
                        end=main.now)
    (unknown,) = why()["causes"]
    assert unknown["cause"] == "unknown"
    assert [(who["comm"], who["ns"] / MS) for who in unknown["culprits"]] == [
        ("main", 70), (None, 31)
    ]


def test_records_lost_at_no_known_time_put_every_gap_in_doubt(timeline, main):
    main.launches(10).sleeps(30).launches(10).end()
    timeline.diagnostic("warning", "cupti-lost", "lost", main.thread, count=3)
    assert blame(why()) == [("unknown", 20.01, None)]


def test_gaps_within_the_clock_error_are_unknown(timeline, main):
    main.launches(10).sleeps(10.99).launches(10).sleeps(30).launches(1).end()
    timeline.db.execute("UPDATE gpu SET causality_error_ns = ?", (2 * MS,))
    assert blame(why())[:2] == [("sleep", 20, "main"), ("unknown", 1, None)]


def test_work_with_no_recorded_launch_leaves_its_gap_unknown(timeline, main):
    main.launches(10).sleeps(100).end()
    timeline.gpu_op(main.thread, "orphan", 30_010_000, MS)
    assert blame(why()) == [("unknown", 20, None)]


@pytest.mark.parametrize("stream, cause", [(7, "stream-wait"), (8, "unknown")])
def test_only_an_event_explains_queued_work_that_does_not_start(timeline, main, stream, cause):
    main.launches(10).runs(1)
    timeline.insert("gpu_sync", process_id=main.thread.process_id, stream=stream,
                    kind=STREAM_WAITS_FOR_EVENT, start_ns=main.now, duration_ns=1)
    main.launches(10, delay=28.99).end()
    assert blame(why()) == [(cause, 20, "main")]


@pytest.mark.parametrize("host_ms, causes", [
    (0.5, [("gpu-sync", 0.53, "main")]),
    (20, [("cpu", 20, "main"), ("gpu-sync", 0.02, "main"), ("launch-latency", 0.01, "main")]),
])
def test_a_sync_is_blamed_only_for_work_that_the_queue_would_have_hidden(main, host_ms, causes):
    main.launches(10).calls_cuda(10.02, "cudaStreamSynchronize").runs(host_ms).launches(1).end()
    gpu = why()
    assert blame(gpu) == causes
    assert notes(gpu) == [("needless-sync", 1)][:host_ms < 1]


def test_a_sync_for_a_result_is_not_needless(main):
    main.launches(1, call="cudaMemcpyAsync", kind="memcpy", destination_memory=PINNED)
    main.calls_cuda(1.02, "cudaStreamSynchronize").launches(1).end()
    gpu = why()
    assert (blame(gpu), notes(gpu)) == ([("gpu-sync", 0.03, "main")], [])


def test_staging_pageable_memory_is_time_in_the_call(timeline, main):
    main.launches(1).runs(1).calls_cuda(9, "cudaMemcpy").end()
    timeline.gpu_op(main.thread, "copy", main.now - MS, MS, main.call_id, "memcpy",
                    source_memory=PAGEABLE, destination_memory=DEVICE)
    gpu = why()
    assert (blame(gpu), notes(gpu)) == ([("cuda-api", 8, "main")], [("pageable-copy", 1)])
    assert "pinned" in gpu["causes"][0]["advice"]


@pytest.mark.parametrize("launches, stretches", [(10, []), (50, [("launch-bound", 1)])])
def test_many_kernels_shorter_than_their_launches_are_launch_bound(main, launches, stretches):
    for _ in range(launches):
        main.launches(0.002).runs(0.005)
    main.end()
    assert notes(why()) == stretches


def test_every_early_rank_waits_for_the_last(timeline):
    ranks = cast(timeline, "early", "middle", "late")
    timeline.db.execute("UPDATE process SET rank = pid - 100")
    for gpu, (rank, delay) in enumerate(zip(ranks, (1, 11, 31))):
        rank.launches(1, gpu=gpu).sleeps(delay).launches(36 - delay, name=ALL_REDUCE, gpu=gpu).end()
    early, middle, late = subjects()
    assert blame(early)[0] == ("collective", 30, "late")
    assert blame(middle)[:2] == [("collective", 20, "late"), ("sleep", 10, "middle")]
    assert blame(late)[0] == ("sleep", 30, "late")
    assert "collective" not in pick(late["causes"], "cause")
    assert early["causes"][0]["detail"].startswith("rank 2 was late")


def test_collectives_that_do_not_end_together_are_work(timeline):
    first, second = cast(timeline, "first", "second")
    first.launches(30, name=ALL_REDUCE, gpu=0).end()
    second.sleeps(20).launches(30, name=ALL_REDUCE, gpu=1).end()
    assert pick(subjects(), "total_ns") == [0, 0]
