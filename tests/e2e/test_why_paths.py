"""The rules by which `gtrace why` follows a thread's waits, on timelines with exact figures."""

import pytest

from harness import MS, pick
from stories import Story, blame, cast, threads, why
from timeline import Frame, interpreter, kernel, libc, python


def test_the_path_stays_with_the_slow_worker_through_the_fast_ones_delivery(timeline):
    main, slow, fast = cast(timeline, "main", "slow", "fast")
    main.waits(30, "poll", by=fast, ret=1).runs(1).waits(49, "poll", by=slow, ret=1).end()
    slow.sleeps(79).runs(2).end()
    fast.runs(31).end()
    assert blame(why("--pid", 100)) == [("sleep", 78, "slow"), ("cpu", 2, "slow")]


def test_a_last_message_from_a_watchdog_does_not_make_it_the_cause_of_all_before(timeline):
    main, loader, watchdog = cast(timeline, "main", "loader", "watchdog")
    for _ in range(9):
        main.waits(10, "read", by=loader)
    main.waits(10, "read", by=watchdog).end()
    loader.runs(110).end()
    watchdog.sleeps(99).runs(2).end()
    assert blame(why("--pid", 100)) == [("cpu", 91, "loader"), ("sleep", 9, "watchdog")]


@pytest.mark.parametrize("call, columns, cause", [
    ("futex", {"function": "pthread_mutex_lock", "futex": 8}, "lock"),
    ("read", {"path": "pipe:[3]"}, "file-io"),
    ("ioctl", {}, "unknown"),
])
def test_who_kills_a_hung_job_is_not_the_cause_of_the_hang(timeline, call, columns, cause):
    main, killer = cast(timeline, "main", "timeout")
    main.waits(50, call, by=killer, ret=None, **columns).end()
    killer.sleeps(49).runs(2).end()
    assert blame(why("--pid", 100)) == [(cause, 50, "main")]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_python_lock_that_is_never_released_is_a_lock(timeline, is_killed):
    main, killer = cast(timeline, "main", "timeout")
    stack = libc("sem_wait"), interpreter("PyThread_acquire_lock"), python("step", "/job/a.py", 7)
    main.waits(50, "futex", *stack, by=killer if is_killed else None, ret=None,
               source="task" if is_killed else None, function="sem_wait").end()
    killer.sleeps(49).runs(2).end()
    timeline.db.execute("UPDATE thread SET unfinished = ?", (not is_killed,))
    assert blame(why("--pid", 100)) == [("lock", 50, "main")]


@pytest.mark.parametrize("children, cause", [(1, ("cpu", 50, "child")), (2, ("unknown", 50, "sh"))])
def test_a_wrapper_that_is_still_waiting_leads_to_its_only_child(timeline, children, cause):
    (shell,) = cast(timeline, "sh")
    shell.waits(50, "wait4", source=None, ret=None).end()
    for n in range(children):
        Story(timeline, timeline.process(200 + n, "child", ppid=100)).runs(50).end()
    timeline.db.execute("UPDATE thread SET unfinished = 1")
    assert blame(why("--pid", 100)) == [cause]


@pytest.mark.parametrize("call, earlier, cause", [
    ("wait4", "clock_nanosleep", ("cpu", 49, "child")),
    ("rt_sigsuspend", None, ("cpu", 49, "child")),
    ("rt_sigsuspend", "clock_nanosleep", ("unknown", 49, "timeout")),
    ("read", None, ("unknown", 49, "timeout")),
])
def test_a_wrapper_whose_time_ran_out_was_waiting_for_its_child(timeline, call, earlier, cause):
    (wrapper,) = cast(timeline, "timeout")
    wrapper.runs(2)
    if earlier:
        wrapper.waits(1, earlier)
    wrapper.waits(50, call, ret=None).runs(1).end()
    child = Story(timeline, timeline.process(200, "child", ppid=100), 1).runs(53).end()
    timeline.db.execute("UPDATE thread SET creator_id = ? WHERE id = ?", (wrapper.id, child.id))
    assert blame(why("--pid", 100, "--time", "3ms,52ms")) == [cause]


def hangs(story, ms, call, path="pipe:[3]", *frames):
    story.waits(ms, call, *frames, source=None, ret=None, path=path).end()
    story.timeline.db.execute("UPDATE thread SET unfinished = 1 WHERE id = ?", (story.id,))


def has_used(story, call, path="pipe:[3]"):
    traffic = {"read" if call == "read" else "written": 1}
    story.timeline.counted(story.thread, call, 0, MS, [900], path=path, **traffic)
    return story


@pytest.mark.parametrize("call, uses, cause", [
    ("read", [], ("file-io", 50, "main")),
    ("read", ["read"], ("file-io", 50, "main")),
    ("read", ["write", "read"], ("sleep", 50, "peer0")),
    ("write", ["write", "read"], ("sleep", 50, "peer1")),
    ("read", ["write", "write"], ("unknown", 50, "main")),
])
def test_a_hang_on_a_pipe_leads_to_the_one_thread_at_its_other_end(timeline, call, uses, cause):
    main, stranger, *peers = cast(timeline, "main", "stranger", "peer0", "peer1")
    hangs(main, 50, call)
    has_used(stranger, "write", "pipe:[4]").runs(50).end()
    for peer, use in zip(peers, uses):
        has_used(peer, use).sleeps(50).end()
    assert blame(why("--pid", 100)) == [cause]


@pytest.mark.parametrize("peer_hangs", [False, True], ids=["writer-gone", "deadlock"])
def test_a_hang_on_a_named_pipe_that_leads_nowhere_names_the_pipe(timeline, peer_hangs):
    main, peer = cast(timeline, "main", "peer")
    hangs(has_used(main, "write"), 50, "read", "/run/batches", kernel("pipe_read"), "load")
    has_used(peer, "write", "/run/batches").runs(1)
    hangs(peer, 49, "read") if peer_hangs else peer.end()
    (cause,) = why("--pid", 100)["causes"]
    assert (cause["cause"], cause["comm"], cause["path"]) == ("file-io", "main", "/run/batches")
    assert "in read on /run/batches, and its other end never answered" in cause["detail"]


def test_a_named_pipe_is_followed(timeline):
    main, producer = cast(timeline, "main", "producer")
    main.waits(10, "read", by=producer, path="/run/batches").end()
    producer.runs(11).end()
    assert blame(why("--pid", 100)) == [("cpu", 10, "producer")]


def test_behind_a_wrapper_each_stall_is_still_an_instance(timeline):
    shell, job = cast(timeline, "sh", "job")
    shell.waits(60, "wait4", by=job).end()
    job.sleeps(10).runs(1).sleeps(30).runs(1).sleeps(17).runs(2).end()
    sleep = why("--pid", 100)["causes"][0]
    assert pick([sleep], "count", "worst_start_ns", "worst_end_ns") == [(3, 11 * MS, 41 * MS)]


def test_a_wait_from_another_place_has_a_path_of_its_own(timeline):
    main, monitor, decoder = cast(timeline, "main", "monitor", "decoder")
    main.waits(90, "read", by=decoder).waits(10, "wait4", by=monitor).end()
    monitor.sleeps(99.5).runs(1).end()
    decoder.runs(91).end()
    assert blame(why("--pid", 100)) == [("cpu", 90.5, "decoder"), ("sleep", 9.5, "monitor")]


def test_a_path_goes_on_through_the_creator_of_a_thread(timeline):
    main, shell = cast(timeline, "main", "shell")
    child = Story(timeline, timeline.process(200, "child"), start=40)
    timeline.db.execute("UPDATE thread SET creator_id = ? WHERE id = ?", (shell.id, child.id))
    main.waits(50, "read", by=child).end()
    shell.sleeps(39).runs(2).end()
    child.runs(11).end()
    answer = why("--pid", 100)
    assert blame(answer) == [("sleep", 39, "shell"), ("cpu", 11, "child")]
    assert pick(answer["causes"][0]["chain"], "comm") == ["main", "child", "shell"]


@pytest.mark.parametrize("window, ms", [([], 40), (["--time", "5ms,25ms"], 20)])
def test_time_outs_before_the_real_wake_up_are_bridged(timeline, window, ms):
    main, decoder = cast(timeline, "main", "decoder")
    for _ in range(3):
        main.waits(10, "epoll_wait", ret=0)
    main.waits(10, "epoll_wait", by=decoder, ret=1).end()
    decoder.runs(41).end()
    assert blame(why("--pid", 100, *window)) == [("cpu", ms, "decoder")]


def test_a_time_out_that_is_followed_by_work_is_a_sleep(timeline):
    main, decoder = cast(timeline, "main", "decoder")
    main.waits(30, "poll", ret=0).runs(5).waits(10, "poll", by=decoder, ret=1).end()
    decoder.runs(46).end()
    assert blame(why("--pid", 100)) == [("sleep", 30, "main"), ("cpu", 15, "decoder")]


def test_a_wait_for_a_cpu_between_two_polls_is_no_work(timeline):
    main, decoder = cast(timeline, "main", "decoder")
    main.waits(30, "poll", ret=0).state("runnable", 5).runs(1)
    main.waits(10, "poll", by=decoder, ret=1).end()
    decoder.runs(47).end()
    assert blame(why("--pid", 100)) == [("cpu", 41, "decoder"), ("cpu-contention", 5, "main")]


def test_each_stretch_of_a_convoy_goes_to_the_thread_that_had_the_lock(timeline):
    main, second, first = threads(timeline, "main", "second", "first")
    main.locks(50, by=second).end()
    second.locks(40, by=first).runs(11, "update").end()
    first.sleeps(39).runs(2).end()
    (lock,) = why()["causes"]
    assert (lock["cause"], lock["comm"], lock["root_cause"]) == ("lock", "first", "sleep")
    assert pick(lock["culprits"], "comm", "ns")[:2] == [("first", 39 * MS), ("second", 10 * MS)]
    assert "release it first" in lock["advice"]


def test_a_holder_that_waits_for_another_lock_is_still_the_culprit(timeline):
    main, holder, other = threads(timeline, "main", "holder", "other")
    main.locks(50, by=holder).end()
    holder.locks(49, by=other, futex=128).runs(2).end()
    other.runs(60).end()
    assert blame(why()) == [("lock", 50, "holder")]


def test_what_a_holder_did_before_the_wait_is_not_blamed(timeline):
    main, holder = threads(timeline, "main", "holder")
    main.waits(90, "fsync", state="blocked", path="/log").locks(10, by=holder).end()
    holder.sleeps(95).runs(6).end()
    assert blame(why()) == [("file-io", 90, "main"), ("lock", 10, "holder")]


HOG = interpreter(), python("hog", "/job/hog.py", 7)


def test_waits_for_the_gil_that_time_out_go_to_its_holder(timeline):
    main, hog = threads(timeline, "main", "hog")
    main.locks(5, None, function="GIL").state("runnable", 0.01).runs(0.01)
    main.locks(1, hog, function="GIL").end()
    hog.runs(7).end()
    assert blame(why())[0] == ("gil", 6.01, "hog")


def test_with_no_wake_up_the_gil_is_held_by_the_thread_in_the_interpreter(timeline):
    main, native, hog = threads(timeline, "main", "native", "hog")
    main.locks(5, None, function="GIL").end()
    native.runs(6, Frame("sgemm", "/lib/libblas.so"), *HOG).end()
    hog.runs(6, *HOG).end()
    (gil,) = why()["causes"]
    assert (gil["cause"], gil["comm"], gil["site"]["line"]) == ("gil", "hog", 7)


def test_the_gil_of_another_process_is_the_work_of_its_holder(timeline):
    main, worker = cast(timeline, "main", "worker")
    feeder = Story(timeline, timeline.thread(worker.thread, 300, "feeder"))
    main.waits(10, "recvmsg", by=feeder).end()
    feeder.locks(9, worker, function="GIL").runs(2).end()
    worker.runs(20).end()
    assert blame(why("--pid", 100)) == [("cpu", 10, "worker")]


@pytest.mark.parametrize(
    "call, columns, frames, cause",
    [
        ("read", {"path": "/data/a", "state": "blocked"}, [], "file-io"),
        ("read", {"path": "tcp:10.0.0.1:80", "source": "softirq"}, [], "network"),
        ("epoll_wait", {"ret": 1, "source": "softirq"}, [], "network"),
        ("read", {"path": "anon_inode:[timerfd]"}, [], "sleep"),
        ("ioctl", {}, [kernel("io_schedule")], "file-io"),
        ("ioctl", {}, [kernel("try_to_free_pages")], "memory-pressure"),
        ("ioctl", {}, [], "unknown"),
        ("read", {"path": "pipe:[7]", "source": None}, [], "unknown"),
    ],
)
def test_an_interrupt_leaves_the_waiters_own_call_to_tell(timeline, call, columns, frames, cause):
    (main,) = cast(timeline, "main")
    main.waits(10, call, *frames, libc(call), "caller", **columns).end()
    assert blame(why()) == [(cause, 10, "main")]


def test_a_kernel_thread_ends_the_chain(timeline):
    main, journal = cast(timeline, "main", "jbd2")
    timeline.db.execute("UPDATE thread SET is_kernel = 1 WHERE id = ?", (journal.id,))
    main.waits(10, "ioctl", by=journal).end()
    journal.runs(11).end()
    assert blame(why("--pid", 100)) == [("unknown", 10, "main")]


def test_a_waker_that_was_not_recorded_is_named_and_not_guessed_at(timeline):
    (main,) = cast(timeline, "main")
    main.waits(10, "read", by=timeline.process(7, "server", traced=False), path="pipe:[3]").end()
    assert blame(why()) == [("unknown", 10, "server")]


def test_lost_states_are_unknown_also_along_the_path(timeline):
    main, worker = cast(timeline, "main", "worker")
    main.waits(10, "read", by=worker).end()
    worker.state("unknown", 7).runs(4).end()
    assert blame(why("--pid", 100)) == [("unknown", 7, "worker"), ("cpu", 3, "worker")]


def test_a_wait_for_a_cpu_is_split_between_the_quota_and_the_rival(timeline):
    (main,) = cast(timeline, "main")
    backup = timeline.process(7, "backup", traced=False)
    main.runs(1).state("runnable", 10, throttled_ns=6 * MS, behind_id=backup.id, cpu=3).end()
    answer = why()
    assert blame(answer) == [("throttled", 6, "main"), ("cpu-contention", 4, "backup"),
                             ("cpu", 1, "main")]
    assert "CPU 3" in answer["causes"][1]["detail"]


@pytest.mark.parametrize("allowed, advice", [(1, "affinity"), (8, "more busy threads")])
def test_pinned_workers_are_told_from_too_many(timeline, allowed, advice):
    timeline.meta(cpus=8)
    main, worker = cast(timeline, "main", "worker")
    timeline.insert("thread_affinity", thread_id=main.id, time_ns=0, cpu_count=allowed)
    main.state("runnable", 10, behind_id=worker.id).end()
    worker.runs(10).end()
    (cause,) = why("--pid", 100)["causes"]
    assert (cause["comm"], advice in cause["advice"]) == ("worker", True)


def test_samples_divide_running_time(timeline):
    (main,) = cast(timeline, "main")
    main.runs(5, "work").runs(3, python("[garbage collector]", None, None), *HOG)
    main.runs(2, Frame(None, "/lib/libgomp.so.1", address=16), "work")
    main.runs(1, "loop_body", Frame("GOMP_parallel", "/lib/libgomp.so.1")).end()
    assert blame(why()) == [("cpu", 6, "main"), ("gc", 3, "main"), ("spin", 2, "main")]


def test_threads_that_claim_to_have_woken_each_other_end_as_unknown(timeline):
    main, first, second = cast(timeline, "main", "first", "second")
    main.waits(10, "read", by=first).end()
    first.waits(10, "read", by=second).end()
    second.waits(10, "read", by=first).end()
    assert [row[:2] for row in blame(why("--pid", 100))] == [("unknown", 10)]


def test_holders_that_wait_for_each_other_end_the_search(timeline):
    main, first, second = threads(timeline, "main", "first", "second")
    main.locks(10, by=first).end()
    first.locks(10, by=second).end()
    second.locks(10, by=first).end()
    assert [row[:2] for row in blame(why())] == [("lock", 10)]


def test_a_chain_of_a_thousand_processes_reaches_its_end(timeline):
    stages = cast(timeline, *(f"stage{n}" for n in range(1000)))
    timeline.db.execute("BEGIN")
    for n, (stage, source) in enumerate(zip(stages, stages[1:])):
        stage.waits(100 - n / 1000, "read", by=source).runs(1).end()
    stages[-1].sleeps(99.001).runs(1).end()
    timeline.db.execute("COMMIT")
    cause = why("--pid", 100)["causes"][0]
    assert (cause["cause"], cause["ns"], cause["comm"]) == ("sleep", 99_001_000, "stage999")
    chain = pick(cause["chain"], "comm")
    assert (chain[:2], chain[-1], len(chain)) == (["stage0", "stage1"], "stage999", 16)
