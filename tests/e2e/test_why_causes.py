"""How `gtrace why` tells one cause from its nearest neighbour, on timelines with exact figures."""

import pytest

from harness import MS
from stories import Story, blame, cast, threads, why
from timeline import Frame, interpreter, kernel, libc, python

EINTR, EAGAIN = 4, 11
AT_MEMORY_LIMIT = 1
IN_PYTHON = interpreter(), python("step", "/job/a.py", 7)


@pytest.fixture
def main(timeline):
    return cast(timeline, "main")[0]


def causes():
    return blame(why("--pid", 100))


def test_running_is_not_all_computing(timeline, main):
    timeline.insert("memory_stall", thread_id=main.id, start_ns=0, duration_ns=5 * MS,
                    kind=AT_MEMORY_LIMIT)
    timeline.kept(main.thread, "read", [(5 * MS, 4 * MS)], path="/data/cached")
    timeline.kept(main.thread, "read", [(9 * MS, 3 * MS)], path="/dev/urandom")
    main.runs(12).runs(2, kernel("handle_mm_fault"), "fill").state("stopped", 1).end()
    assert causes() == [("memory-pressure", 5, "main"), ("file-io", 4, "main"), ("cpu", 3, "main"),
                        ("page-fault", 2, "main"), ("stopped", 1, "main")]


@pytest.mark.parametrize("ms, cause", [(3, "tracer"), (10, "cpu-contention")])
def test_the_recorder_is_blamed_for_a_short_wait_behind_it(timeline, main, ms, cause):
    main.state("runnable", ms, behind_id=timeline.process(7, "gtrace", traced=False).id).end()
    assert causes() == [(cause, ms, "gtrace")]


@pytest.mark.parametrize("ppid, advice", [(100, "more busy threads"), (1, "neighbour")])
def test_in_a_whole_system_only_kin_are_the_same_job(timeline, main, ppid, advice):
    timeline.meta(scope="all")
    main.state("runnable", 10, behind_id=timeline.process(200, "rival", ppid=ppid).id).end()
    assert advice in why("--pid", 100)["causes"][0]["advice"]


@pytest.mark.parametrize("call, ppid, runs_on, is_followed", [
    pytest.param("poll", 100, 1, True, id="a-child-exits"),
    pytest.param("poll", 100, 50, False, id="a-child-signals"),
    pytest.param("poll", 1, 1, False, id="a-stranger-signals"),
    pytest.param("pause", 1, 1, True, id="it-was-waited-for"),
])
def test_which_signals_answer_a_wait(timeline, main, call, ppid, runs_on, is_followed):
    sender = Story(timeline, timeline.process(200, "sender", ppid=ppid)).runs(10 + runs_on).end()
    main.waits(10, call, by=sender, ret=-EINTR).end()
    assert causes() == [("cpu", 10, "sender") if is_followed else ("unknown", 10, "main")]


def test_a_lock_in_the_kernel_has_a_holder(timeline):
    main, holder = threads(timeline, "main", "holder")
    main.waits(10, "mmap", kernel("rwsem_down_write_slowpath"), "grow", by=holder,
               state="blocked").end()
    holder.runs(11).end()
    assert causes() == [("lock", 10, "holder")]


@pytest.mark.parametrize("company, cause", [(threads, "lock"), (cast, "cpu")])
def test_a_python_lock_that_another_process_releases_is_a_signal(timeline, company, cause):
    main, other = company(timeline, "main", "other")
    main.waits(10, "futex", libc("sem_wait"), interpreter("PyThread_acquire_lock"), *IN_PYTHON,
               by=other, function="sem_wait").end()
    other.runs(11).end()
    assert causes() == [(cause, 10, "other")]


def test_of_two_threads_in_native_code_neither_is_said_to_hold_the_gil(timeline):
    main, *others = threads(timeline, "main", "first", "second")
    main.locks(5, None, function="GIL").end()
    for other in others:
        other.runs(6, Frame("sgemm", "/lib/libblas.so"), *IN_PYTHON).end()
    assert causes() == [("gil", 5, "main")]


@pytest.mark.parametrize("ret, caller, cause", [
    (1, "fetch", "network"), (-EAGAIN, "fetch", "sleep"), (1, "gloo::allreduce", "collective"),
])
def test_a_wait_on_a_socket(main, ret, caller, cause):
    main.waits(10, "recvfrom", libc("recv"), caller, path="tcp:10.0.0.1:80", ret=ret).end()
    assert causes() == [(cause, 10, "main")]


def test_a_long_launch_is_more_than_latency(main):
    main.launches(1).runs(1).calls_cuda(5, "cudaLaunchKernel").launches(1).end()
    assert blame(why()) == [("cuda-api", 5, "main"), ("launch-latency", 0.01, "main")]


def test_a_sync_that_hardly_waited_is_not_blamed_for_the_work_after_it(main):
    main.launches(10).runs(10).calls_cuda(0.02, "cudaStreamSynchronize").runs(0.5).launches(1).end()
    assert blame(why())[:2] == [("cpu", 0.5, "main"), ("gpu-sync", 0.02, "main")]
