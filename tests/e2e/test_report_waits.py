"""report osrt, locks and files, on hand-built timelines."""

import errno

import pytest

from harness import MS, gtrace, pick, report
from timeline import (OPEN_AT_END, WAKE_SOURCES, Frame, interpreter, kernel, libc, python)

LIFE = 1000
THREADING = "/usr/lib/python3.12/threading.py"


def woken_by(thread):
    return dict(waker_id=thread.id, wake_source=WAKE_SOURCES.index("task"))


def wait_for_life(timeline, thread, name, function, *callers, ns=LIFE, **options):
    """A thread that makes one call, and runs for the rest of its life."""
    timeline.states(thread, 0, ("sleeping", ns, dict(off_cpu_ns=0)), ("running", LIFE - ns))
    timeline.kept(thread, name, [(0, ns)], function=function, **options,
                  stack=timeline.stack(libc(function), *callers, "main"))


def test_osrt_names_kept_calls_and_adds_up_to_the_syscalls(timeline, job):
    timeline.kept(job, "futex", [(0, 100), (200, 300)], function="pthread_mutex_lock")
    timeline.kept(job, "futex", [(600, 250)], function="GIL", ret=-errno.ETIMEDOUT)
    timeline.kept(job, "futex", [(900, 30)])
    timeline.counted(job, "futex", 0, LIFE, [10, 10])
    timeline.kept(job, "read", [(1000, 200)], function="fread")
    timeline.kept(timeline.process(200, "other"), "read", [(0, 100)], function="fread")
    rows = report("osrt")
    assert rows[0] == dict(
        name="pthread_mutex_lock", percent=40, total_ns=400, count=2, errors=0, avg_ns=200,
        median_ns=200, min_ns=100, max_ns=300, stddev_ns=141.4, unfinished_count=0, idle_ns=0,
        idle=False, total_estimated=False, median_estimated=False, process_id=1, pid=100, comm="job"
    )
    assert pick(rows[1:], "pid", "name", "total_ns", "count", "errors", "median_estimated") == [
        (100, "GIL", 250, 1, 1, False), (100, "fread", 200, 1, 0, False),
        (200, "fread", 100, 1, 0, False), (100, "futex", 50, 3, 0, True),
    ]
    for flags in ([], ["--time", "250ns,750ns"]):
        for key in ("total_ns", "count", "errors"):
            assert sum(pick(report("osrt", *flags), key)) == sum(
                pick(report("syscalls", *flags), key))


def test_osrt_shows_who_called(timeline, job):
    for start, ns, caller in [(0, 600, "load"), (700, 300, "peek")]:
        stack = timeline.stack(kernel("schedule"), "__libc_read", "read", caller, "main")
        timeline.kept(job, "read", [(start, ns)], function="read", stack=stack)
    timeline.counted(job, "read", 0, LIFE, [50, 50])
    assert [line.split() for line in gtrace("report", "osrt", "-g").stdout.splitlines()[3:8]] == [
        "60.0% 600 ns load job".split(), ["main", "job"],
        "30.0% 300 ns peek job".split(), ["main", "job"],
        "10.0% 100 ns [no stack]".split(),
    ]
    (row,) = report("osrt", "-g")
    assert [(each["count"], each["total_ns"], len(each["stack"])) for each in row["stacks"]] == [
        (1, 600, 5), (1, 300, 5), (2, 100, 0)
    ]


@pytest.mark.parametrize("name, function, callers, options, idle", [
    ("futex", "pthread_cond_wait", [], {}, True),
    ("futex", "pthread_cond_wait", [], dict(ns=890), False),
    ("futex", "sem_wait", [], {}, True),
    ("futex", "sem_wait", [interpreter(), python("wait", THREADING, 3)], {}, True),
    ("futex", "sem_wait", [interpreter(), python("update", "/app/job.py", 3)], {}, False),
    ("futex", "syscall", ["gomp_barrier_wait_end"], {}, True),
    ("futex", "syscall", ["std::sys::Mutex::lock_contended"], {}, False),
    ("futex", "pthread_mutex_lock", [], {}, False),
    ("futex", "GIL", [], {}, False),
    ("epoll_wait", "epoll_wait", [], dict(ret=None, unfinished=OPEN_AT_END), True),
    ("poll", "poll", [], dict(ret=1), False),
    ("read", "read", [], {}, False),
    ("clock_nanosleep", "usleep", [], {}, False),
])
def test_only_a_thread_that_waits_for_work_is_idle(timeline, job, name, function, callers, options,
                                                   idle):
    for thread in (job, timeline.thread(job, 101, "pool")):
        wait_for_life(timeline, thread, name, function, *callers, **options)
    for which in ("osrt", "offcpu"):
        for flags in ([], ["--time", "0,1s"]):
            rows = report(which, "--per-thread", *flags)
            assert pick(rows, "tid", "idle") == [(100, False), (101, idle)]


def test_idle_threads_bury_nothing(timeline, job):
    wait_for_life(timeline, job, "futex", "sem_wait", ns=100)
    writer = timeline.thread(job, 101, "io", label="flush")
    wait_for_life(timeline, writer, "fsync", "fsync", ns=300)
    for tid, function in enumerate(["sem_wait"] * 2 + ["pthread_cond_wait"] * 3, start=102):
        wait_for_life(timeline, timeline.thread(job, tid, "pool"), "futex", function)
    assert pick(report("osrt"), "name", "percent", "total_ns", "idle_ns", "idle") == [
        ("fsync", 75, 300, 0, False),
        ("sem_wait", 25, 2100, 2000, False),
        ("pthread_cond_wait", 100, 3000, 3000, True),
    ]
    busy, idle = gtrace("report", "osrt", "--per-thread").stdout.split("\n\nIdle threads")
    assert " flush " in busy and "pool" not in busy and idle.count("pool") == 5
    overview = gtrace("report").stdout.split("OS runtime")[1].split("\n\n")[0].splitlines()[2:]
    assert [(line.split()[1], line.split()[-1]) for line in overview] == [
        ("300", "fsync"), ("100", "sem_wait")
    ]


def test_locks_name_the_waiters_and_the_releaser(timeline, job):
    first, second = (timeline.thread(job, tid, "worker") for tid in (101, 102))
    holder = timeline.thread(job, 103, "holder", label="commit_all")
    take = timeline.stack(kernel("futex_wait"), libc("pthread_mutex_lock"),
                          Frame("push", file="/src/queue.c", line=12), "main")
    give = timeline.stack(libc("pthread_mutex_unlock"), Frame("commit", file="/src/db.c", line=40))
    timeline.states(first, 0, ("running", 10), ("sleeping", 290, woken_by(holder)),
                    ("running", 110), ("sleeping", 90, woken_by(second)))
    timeline.states(second, 0, ("running", 100), ("runnable", 5, woken_by(holder)))
    mutex = dict(function="pthread_mutex_lock", stack=take, futex=0x1000)
    timeline.kept(first, "futex", [(5, 300), (405, 100)], **mutex)
    timeline.kept(second, "futex", [(90, 20)], **mutex)
    timeline.kept(holder, "futex", [(95, 10), (295, 10)], stack=give)
    timeline.kept(holder, "futex", [(306, 10)], stack=timeline.stack("later"))
    wait_for_life(timeline, job, "futex", "pthread_join", futex=0x2000)

    lock, join = report("locks", "-g")
    assert [pick(each["stack"], "function")[-2:] + [each["count"], each["total_ns"]]
            for each in lock.pop("stacks") + lock.pop("release_stacks")] == [
        ["push", "main", 3, 420], ["pthread_mutex_unlock", "commit", 2, 320]
    ]
    assert lock == dict(
        percent=100, total_ns=420, count=3, waiters=2, avg_ns=140, median_ns=100, min_ns=20,
        max_ns=300, stddev_ns=144.2, unfinished_count=0, process_id=1, pid=100, comm="job",
        name="pthread_mutex_lock", kind="mutex", contention=True, address="0x1000",
        wait_function="push", wait_file="/src/queue.c", wait_line=12,
        releaser_thread_id=holder.id, releaser_pid=100, releaser_tid=103, releaser_comm="holder",
        releaser_label="commit_all", release_function="commit", release_file="/src/db.c",
        release_line=40,
    )
    assert pick([join], "kind", "contention", "releaser_tid", "release_function") == [
        ("join", False, None, None)
    ]
    assert gtrace("report", "locks").stdout.splitlines()[2].endswith(
        "push (queue.c:12)  commit_all 103  commit (db.c:40)")
    assert pick(report("locks", "--per-thread", "--comm", "worker", "--time", "100ns,"),
                "tid", "total_ns", "releaser_tid") == [(101, 305, 103), (102, 10, 103)]


def test_a_wait_for_the_gil_spans_its_time_outs(timeline, job):
    hog = timeline.thread(job, 101, "hog")
    timeline.states(job, 0, ("sleeping", 10 * MS), ("sleeping", MS, woken_by(hog)))
    gil = dict(function="GIL", stack=timeline.stack("gemm", python("step", "/a.py", 7)))
    timeline.kept(job, "futex", [(0, 5 * MS), (5 * MS, 5 * MS)], ret=-errno.ETIMEDOUT, futex=0x50,
                  **gil)
    timeline.kept(job, "futex", [(10 * MS, MS), (20 * MS, MS)], futex=0x90, **gil)
    assert pick(report("locks"), "kind", "count", "max_ns", "releaser_comm", "wait_function") == [
        ("gil", 2, 11 * MS, "hog", "step")
    ]


@pytest.mark.parametrize("call, columns, waits", [
    ("futex", {}, (1, 10 * MS)),
    ("pselect6", {}, (2, 5 * MS)),
    ("futex", {"futex": 0x70, "function": "sem_wait"}, (2, 5 * MS)),
], ids=["a wake", "a sleep", "another wait"])
def test_other_work_parts_two_time_outs_of_the_gil(timeline, job, call, columns, waits):
    stack = timeline.stack(python("step", "/a.py", 7))
    timeline.kept(job, "futex", [(0, 5 * MS), (8 * MS, 5 * MS)], ret=-errno.ETIMEDOUT, futex=0x50,
                  function="GIL", stack=stack)
    timeline.kept(job, call, [(6 * MS, MS)], stack=stack, **columns)
    assert pick([row for row in report("locks") if row["kind"] == "gil"], "count", "max_ns") == [
        waits]


@pytest.mark.parametrize("function, callers, kind, contention, site", [
    ("pthread_rwlock_wrlock", [], "rwlock", True, "main"),
    ("malloc", [], "libc", True, "main"),
    ("pthread_mutex_lock", ["std::mutex::lock()"], "mutex", True, "main"),
    ("pthread_cond_timedwait", [], "condition", False, "main"),
    ("pthread_barrier_wait", [], "barrier", False, "main"),
    ("sem_wait", [], "semaphore", False, "main"),
    ("sem_wait", [python("add", "/app/a.py", 1)], "python-lock", True, "add"),
    ("sem_wait", [python("wait", THREADING, 1), python("get", "/usr/lib/python3.12/queue.py", 1),
                  python("next", "/usr/lib/python3.12/site-packages/b.py", 1)],
     "condition", False, "next"),
    ("sem_clockwait", [python("Thread.join", THREADING, 1)], "join", False, "main"),
])
def test_the_kind_of_a_lock(timeline, job, function, callers, kind, contention, site):
    wait_for_life(timeline, job, "futex", function, *callers, futex=8)
    rows = report("locks")
    assert pick(rows, "kind", "contention", "wait_function") == [(kind, contention, site)]


def test_a_thread_of_the_standard_library_waits_in_its_own_function(timeline, job):
    stack = timeline.stack(libc("sem_wait"), python("Condition.wait", THREADING, 1),
                           python("Queue._feed", "/lib/python3.12/multiprocessing/queues.py", 2),
                           python("Thread.run", THREADING, 3), libc("start_thread"))
    timeline.kept(job, "futex", [(0, 9)], function="sem_wait", stack=stack, futex=8)
    assert pick(report("locks"), "wait_function") == ["Queue._feed"]


def test_files_have_time_bytes_and_faults_and_come_before_pipes(timeline, job):
    timeline.kept(job, "read", [(0, 400)], path="/data/a", read=4000)
    timeline.counted(timeline.process(200, "other"), "write", 0, LIFE, [50, 50], path="/data/a",
                     written=60, errors=1)
    timeline.fault(job, "/data/a", 500, 100)
    timeline.fault(job, "/lib/big.so", 600, 300)
    timeline.fault(job, None, 900, 100)
    for start, path in enumerate(["pipe:[7]", "tcp:127.0.0.1:80", "/dev/pts/0", "anon_inode:x"]):
        timeline.kept(job, "read", [(LIFE + start, 9000 - start)], path=path, read=1)
    timeline.counted(job, "getpid", 0, LIFE, [5])
    keys = "name", "percent", "total_ns", "count", "errors", "read_bytes", "written_bytes"
    rows = report("files")
    assert pick(rows[:3], *keys, "major_faults", "major_fault_ns") == [
        ("/data/a", 60, 500, 3, 1, 4000, 60, 1, 100),
        ("/lib/big.so", 30, 0, 0, 0, 0, 0, 1, 300),
        ("[swap]", 10, 0, 0, 0, 0, 0, 1, 100),
    ]
    assert pick(rows[3:], "kind") == ["pipe", "socket", "terminal", "other"]
    assert pick(report("files", "--per-thread", "--sort", "written")[:1], "pid") == [200]
    assert pick(report("files", "--pid", "100", "--time", ",100ns"), *keys, "bytes_estimated") == [
        ("/data/a", 100, 100, 1, 0, 1000, 0, True)
    ]


def test_a_long_path_loses_its_start(timeline, job):
    timeline.counted(job, "read", 0, 9, [9], path="/" + "训" * 60 + "/end.bin", read=1500)
    row = gtrace("report", "files").stdout.splitlines()[2]
    assert row.endswith("  ..." + "训" * 44 + "/end.bin") and " 1.50 kB " in row
