"""NVTX ranges, pushed through NVIDIA's own headers, with neither a driver nor CUPTI in use."""

import pytest

import harness
from fake_cuda.stand_in import count, problems, record, record_with_pause

pytestmark = pytest.mark.usefixtures("bpf")

NOTHING_MISSED = {"no-cuda": None}


def ranges_by_thread(trace):
    return trace.column("SELECT count(*) FROM nvtx_ranges WHERE NOT unfinished GROUP BY thread_id")


def assert_ranges_lie_within_their_threads(trace):
    inside = """nvtx_ranges r JOIN threads t USING (thread_id)
        WHERE t.start_ns < r.start_ns AND r.end_ns < t.end_ns"""
    assert count(trace, inside) == count(trace, "nvtx_ranges") > 0


def test_every_way_to_push():
    trace = record("every-range")
    assert trace.rows("SELECT domain, depth, name FROM nvtx_ranges ORDER BY start_ns") == [
        (None, 0, "narrow \\xff"),
        (None, 1, "wide \u00e9\u20ac\U0001f680"),
        ("NCCL", 0, "sum"),
        (None, 2, "ex"),
        (None, 3, "ex wide"),
        ("\u03b4", 0, "\u03a3"),
        ("NCCL", 1, ""),
    ]
    ends = trace.column("SELECT depth FROM nvtx_ranges ORDER BY end_ns")
    assert ends == [3, 2, 1, 0, 1, 0, 0]
    assert problems(trace) == NOTHING_MISSED


def test_threads_never_give_two_ranges_one_id():
    trace = record("threads=3 started-ranges=2500")
    assert ranges_by_thread(trace) == [2500] * 3
    assert count(trace, "nvtx_ranges WHERE end_thread_id = thread_id") == 7500


def test_every_way_to_mark_to_start_and_to_name_a_thread():
    trace = record("every-point start=1")
    names = [(None, "narrow"), (None, "wide \u20ac"), (None, "ex"), ("NCCL", "sum")]
    assert trace.rows("SELECT domain, name FROM nvtx_marks ORDER BY time_ns") == names
    ranges = trace.rows(
        """SELECT domain, name, starter.label, ender.label FROM nvtx_ranges r
        JOIN threads starter USING (thread_id)
        LEFT JOIN threads ender ON ender.thread_id = end_thread_id
        WHERE style = 'start-end' ORDER BY r.start_ns"""
    )
    assert [row[:2] for row in ranges] == [*names, (None, "phase 1")]
    assert [row[2:] for row in ranges[:4]] == [("trainer", "h\xe9lper"), *[("trainer",) * 2] * 3]
    assert trace.column("SELECT name FROM nvtx_ranges WHERE unfinished") == ["phase 1"]
    assert problems(trace) == NOTHING_MISSED


def test_thousands_of_threads_come_and_go():
    trace = record("successive-threads=2000 ranges=3")
    assert ranges_by_thread(trace) == [3] * 2000
    assert problems(trace) == NOTHING_MISSED


def test_more_threads_at_once_than_there_are_rings():
    trace = record("threads=200 ranges=100")
    assert ranges_by_thread(trace) == [100] * 200
    assert_ranges_lie_within_their_threads(trace)
    assert problems(trace) == NOTHING_MISSED


def test_a_range_that_is_never_popped_ends_with_its_process():
    trace = record("push=1 push=2 push=3 pop sleep=50 _exit=3", status=3)
    ranges = trace.rows(
        """SELECT r.name, r.unfinished, r.end_ns = t.end_ns
        FROM nvtx_ranges r JOIN threads t USING (thread_id) ORDER BY r.depth"""
    )
    assert ranges == [("step 1", 1, 1), ("step 2", 1, 1), ("step 3", 0, 0)]


@pytest.mark.parametrize("fork", ["fork", "raw-fork"])
def test_a_child_has_its_own_channel_and_cannot_close_its_parents_range(fork):
    trace = record(f"push=1 {fork}=3 ranges=4 pop ranges=2 ranges=3 pop")
    ranges = "SELECT depth, count(*) FROM nvtx_ranges GROUP BY process_id, depth"
    assert trace.rows(ranges) == [(0, 1), (1, 3), (0, 2), (1, 4)]
    assert_ranges_lie_within_their_threads(trace)
    assert problems(trace) == NOTHING_MISSED | {"nvtx-unpaired": 1}


def test_a_job_in_its_own_pid_and_time_namespaces():
    harness.require(harness.has_capability(harness.CAP_SYS_ADMIN), "namespaces need CAP_SYS_ADMIN")
    harness.require(harness.has_capability(harness.CAP_SYS_TIME), "a clock offset needs root")
    unshare = "unshare --pid --time --monotonic 5000 --fork".split()
    trace = record("threads=3 paced-kernels=10", wrapper=unshare)
    assert ranges_by_thread(trace) == [10] * 3
    assert_ranges_lie_within_their_threads(trace)
    launched = """gpu_ops o JOIN cuda_calls c USING (call_id) JOIN threads t USING (thread_id)
        WHERE t.start_ns < o.start_ns AND o.end_ns < t.end_ns"""
    assert count(trace, launched) == 30


def test_a_full_ring_counts_exactly_and_pairs_no_strangers():
    pairs = 100_000
    trace = record_with_pause(f"push=1 wait ranges={pairs} pop push=2 wait sleep=1000 pop")
    found = problems(trace)
    # The pop of step 1 and the push of step 2 are lost, and what is left must not make a range.
    assert count(trace, "nvtx_ranges WHERE name != 'range'") == 0
    # The ring may also fill between a push and its pop. Two strangers count as one broken range.
    unpaired_events = found["nvtx-unpaired"] + 1
    assert 2 * count(trace, "nvtx_ranges") + found["nvtx-lost"] + unpaired_events == 2 * pairs + 4


def test_ranges_from_a_signal_handler_are_kept_or_counted():
    trace = record("interrupted-ranges=5000")
    handled = int(trace.run.stdout)
    lost = problems(trace).get("nvtx-lost", 0)
    assert count(trace, "nvtx_ranges WHERE name = 'range'") == 5000
    assert 2 * count(trace, "nvtx_ranges WHERE name = 'handler'") + lost == 2 * handled > 0
