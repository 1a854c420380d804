"""The figures of each report, on timelines small enough to work out by hand."""

import json
import os
import random
import re
import statistics

import pytest

from harness import GTRACE, MS, gtrace, pick, report, run
from timeline import OPEN_AT_END, libc


def assert_summarises(row, durations):
    assert pick([row], "count", "total_ns", "min_ns", "max_ns") == [
        (len(durations), sum(durations), min(durations), max(durations))
    ]
    assert row["avg_ns"] == pytest.approx(statistics.mean(durations), abs=0.051)
    assert row["stddev_ns"] == pytest.approx(statistics.stdev(durations), abs=0.051)


def test_a_summary_row_has_these_keys_and_formulas(timeline, job):
    for ns in (10, 20, 31, 100):
        timeline.gpu_op(job, "scale", 0, ns)
    timeline.gpu_op(job, "fill", 0, 39)
    timeline.gpu_op(job, "memset", 0, 1000, kind="memset")
    assert report("kernels") == [
        dict(name="scale", percent=80.5, total_ns=161, count=4, avg_ns=40.3, median_ns=25.5,
             min_ns=10, max_ns=100, stddev_ns=40.7, unfinished_count=0),
        dict(name="fill", percent=19.5, total_ns=39, count=1, avg_ns=39, median_ns=39,
             min_ns=39, max_ns=39, stddev_ns=0, unfinished_count=0),
    ]


@pytest.mark.parametrize("count, base, spread", [(1001, 0, 10**6), (1000, 0, 7), (500, 10**11, 99)])
def test_statistics_agree_with_python(timeline, job, count, base, spread):
    generator = random.Random(count)
    durations = [base + generator.randrange(1, spread) for _ in range(count)]
    for ns in durations:
        timeline.gpu_op(job, "scale", 0, ns)
        timeline.cuda_call(job, "cudaFree", 0, ns)
        timeline.nvtx(job, "step", 0, ns)
    timeline.kept(job, "read", [(n * (base + spread), ns) for n, ns in enumerate(durations)])
    for name in ("kernels", "cuda-api", "nvtx", "syscalls"):
        (row,) = report(name)
        assert_summarises(row, durations)
        assert row["median_ns"] == statistics.median(durations)


def test_syscalls_have_a_row_per_process_even_if_the_pid_is_reused(timeline, job):
    timeline.counted(job, "read", 0, 900, [100, 200], errors=1)
    timeline.counted(timeline.thread(job, 101, "pool"), "read", 0, 900, [250], errors=1)
    timeline.counted(timeline.process(100, "later"), "read", 1000, 1900, [50])
    keys = "process_id", "pid", "comm", "name", "count", "errors"
    assert pick(report("syscalls"), *keys) == [
        (1, 100, "job", "read", 3, 2), (2, 100, "later", "read", 1, 0)
    ]
    assert pick(report("syscalls", "--per-thread"), "thread_id", "tid", "comm", "count") == [
        (1, 100, "job", 2), (2, 101, "pool", 1), (3, 100, "later", 1)
    ]


def test_a_syscall_median_is_exact_only_if_every_call_was_kept(timeline, job):
    timeline.kept(job, "read", [(0, 11_000), (20_000, 12_345), (40_000, 90_000)])
    timeline.counted(timeline.thread(job, 101, "pool"), "read", 0, 9_000, [700, 900])
    keys = "count", "median_estimated", "total_estimated"
    (row,) = report("syscalls")
    assert pick([row], *keys) == [(5, True, False)]
    assert_summarises(row, [11_000, 12_345, 90_000, 700, 900])
    assert 8192 <= row["median_ns"] < 12288
    rows = report("syscalls", "--per-thread")
    assert pick(rows, *keys, "median_ns") == [(3, False, False, 12_345), (2, True, False, 800)]


@pytest.mark.parametrize("durations, median", [
    ([1030] * 9, 1030),
    (range(1100, 1201), 1150),
    (range(1024, 4096), 2559.5),
])
def test_a_histogram_median_is_interpolated_within_min_and_max(timeline, job, durations, median):
    timeline.counted(job, "read", 0, MS, durations[::2])
    timeline.counted(job, "read", MS, 2 * MS, durations[1::2])
    assert report("syscalls")[0]["median_ns"] == pytest.approx(median, abs=0.5)


def test_time_cuts_kept_syscalls_exactly(timeline, job):
    timeline.kept(job, "poll", [(0, 100), (150, 100), (300, 30), (380, 100), (500, 100)], ret=-4)
    (row,) = report("syscalls", "--time", "200ns,400ns")
    assert_summarises(row, [50, 30, 20])
    keys = "errors", "median_ns", "unfinished_count", "total_estimated", "median_estimated"
    assert pick([row], *keys) == [(3, 30, 2, False, False)]


@pytest.mark.parametrize("window, count, errors, estimated", [
    ("1ms,2ms", 100, 20, False),
    (",2ms", 100, 20, False),
    ("1ms,", 110, 20, False),
    ("1.75ms,3ms", 25, 5, True),
    ("1ms,3.001ms", 100, 20, True),
])
def test_time_takes_a_share_of_a_counting_interval(timeline, job, window, count, errors, estimated):
    timeline.counted(job, "read", MS, 2 * MS, [500] * 100, errors=20)
    timeline.counted(job, "read", 3 * MS, 4 * MS, [500] * 10)
    rows = report("syscalls", "--time", window)
    assert pick(rows, "count", "errors", "total_ns", "total_estimated") == [
        (count, errors, count * 500, estimated)
    ]


def test_unfinished_calls_and_ranges_are_counted(timeline, job):
    timeline.kept(job, "futex", [(0, 10)])
    timeline.kept(job, "futex", [(20, 900)], ret=None, unfinished=OPEN_AT_END)
    timeline.nvtx(job, "step", 0, 10)
    timeline.nvtx(job, "step", 20, 900, unfinished=OPEN_AT_END)
    for name in ("syscalls", "nvtx"):
        for flags in ((), ("--time", "0,1s")):
            assert pick(report(name, *flags), "count", "unfinished_count") == [(2, 1)]
        assert ">910 ns" in gtrace("report", name).stdout


def test_sched_sums_the_states_of_traced_threads(timeline, job):
    timeline.states(job, 0, ("runnable", 7), ("running", 100), ("sleeping", 1000), ("runnable", 40),
                    ("running", 200), ("blocked", 30), ("stopped", 20), ("unknown", 3))
    timeline.states(timeline.process(7, "stranger", traced=False), 0, ("running", 5))
    expected = dict(process_id=1, pid=100, thread_id=1, tid=100, comm="job", label=None,
                    percent=100, running_ns=300, runnable_ns=47, sleeping_ns=1000, blocked_ns=30,
                    stopped_ns=20, unknown_ns=3, lifetime_ns=1400, switches=2, max_runnable_ns=40)
    assert report("sched") == [expected]
    assert report("sched", "--time", "0,1s") == [expected]
    assert report("sched", "--time", "57ns,1117ns") == [
        dict(expected, running_ns=50, runnable_ns=10, blocked_ns=0, stopped_ns=0, unknown_ns=0,
             lifetime_ns=1060, switches=1, max_runnable_ns=10)
    ]


def test_only_time_cuts_a_call_that_began_before_the_recording(timeline, job):
    timeline.cuda_call(job, "cuInit", -30, 100, api=1)
    keys = "api", "total_ns", "unfinished_count"
    assert pick(report("cuda-api"), *keys) == [("driver", 100, 0)]
    assert pick(report("cuda-api", "--time", "0,"), *keys) == [("driver", 70, 1)]


def test_a_window_includes_its_start_and_not_its_end(timeline, job):
    for name, start, duration in [("before", 0, 10), ("at start", 10, 0), ("at end", 20, 0)]:
        timeline.nvtx(job, name, start, duration)
    assert pick(report("nvtx", "--time", "10ns,20ns"), "name") == ["at start"]


def test_a_window_has_a_call_that_encloses_others_before_it(timeline, job):
    timeline.kept(job, "outer", [(0, 1000)])
    timeline.kept(job, "inner", [(10, 10), (490, 10), (500, 0), (550, 10), (600, 10)])
    assert pick(report("syscalls", "--time", "500ns,600ns"), "name", "count", "total_ns") == [
        ("outer", 1, 100), ("inner", 2, 10)]


def test_waits_outside_the_window_are_not_said_to_be_absent(timeline, job):
    timeline.states(job, 0, ("sleeping", 100), ("running", 900))
    timeline.kept(job, "futex", [(0, 100)], futex=64)
    for name in "offcpu", "locks":
        assert "widen --time" in gtrace("report", name, "--time", "500ns,").stderr


def test_a_narrow_window_reads_little_of_a_large_trace(timeline, job):
    timeline.meta(duration_ns=100 * MS)
    timeline.states(job, 0, ("sleeping", 1000))
    timeline.kept(job, "read", [(0, 1000)], stack=timeline.stack(libc("read")), path="/data")
    for table in "thread_state", "syscall", "wait_stack":
        columns = timeline.db.execute("SELECT name FROM pragma_table_info(?)", (table,))
        copy = ", ".join("1000 * i" if name == "start_ns" else name for name, in columns)
        timeline.db.execute(
            f"""WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 99999)
                INSERT INTO {table} SELECT {copy} FROM {table}, n""")
    # A shell's counts include those of the children that it has waited for.
    script = '"$0" report offcpu osrt syscalls sched files --time 1ms,1.1ms; cat /proc/$$/io'
    output = run("sh", "-ec", script, GTRACE).stdout
    assert re.search(r" 100 us +100 .* read$", output, re.MULTILINE)
    assert int(re.search(r"rchar: (\d+)", output)[1]) < os.path.getsize("gtrace.sqlite") / 5


def test_nvtx_domains_are_kept_apart(timeline, job):
    timeline.nvtx(job, "step", 0, 30)
    timeline.nvtx(job, "step", 0, 20, domain="NCCL")
    assert pick(report("nvtx"), "domain", "name") == [(None, "step"), ("NCCL", "step")]


def test_base_names_join_the_instances_of_a_template(timeline, job):
    names = ["void ops::fill<float>(float*)", "void ops::fill<int>(int*)"]
    timeline.gpu_op(job, names[0], 0, 30)
    timeline.gpu_op(job, names[1], 0, 10)
    assert pick(report("kernels"), "name") == names
    assert pick(report("kernels", "--names", "base"), "name", "median_ns") == [("fill", 20)]


@pytest.mark.parametrize("flags, names", [
    (["--pid", "100"], "a b"),
    (["--pid", "100,200"], "a b c"),
    (["--pid", "100", "--pid", "200"], "a b c"),
    (["--tid", "101"], "b"),
    (["--comm", "pool"], "b"),
    (["--comm", "job"], "a b"),
    (["--comm", "pool,a-very-long-name"], "b c"),
    (["--comm", "poo"], ""),
    (["--comm", "' OR 1 --"], ""),
    (["--pid", "200", "--comm", "pool"], ""),
])
def test_filters_choose_the_same_threads_in_every_report(timeline, job, flags, names):
    threads = dict(a=job, b=timeline.thread(job, 101, "pool"),
                   c=timeline.process(200, "a-very-long-nam"))
    for name, thread in threads.items():
        stack = timeline.stack(name)
        timeline.states(thread, 0, ("sleeping", 10, dict(off_cpu_ns=0)))
        timeline.kept(thread, name, [(0, 10)], stack=stack, futex=thread.id, path=name)
        timeline.samples(thread, 1, stack)
        call = timeline.cuda_call(thread, name, 0, 10)
        gpu = timeline.insert("gpu", name=name)
        for kind in ("kernel", "memset"):
            timeline.gpu_op(thread, name, 20, 10, call, kind, gpu=gpu)
        timeline.nvtx(thread, name, 0, 10)
    reports = json.loads(gtrace("report", "--format", "json", *flags).stdout)
    assert reports.pop("ranks") == []
    assert pick(reports.pop("sched"), "thread_id") == [threads[name].id for name in names.split()]
    assert {name: sorted(pick(rows, "name")) for name, rows in reports.items()} == dict.fromkeys(
        "cpu offcpu osrt syscalls locks files gpus kernels memops cuda-api launches nvtx".split(),
        names.split()
    )


def test_a_kernel_with_no_launch_belongs_to_its_process_and_no_thread(timeline, job):
    pool = timeline.thread(job, 101, "pool")
    timeline.gpu_op(job, "scale", 20, 30, timeline.cuda_call(pool, "cudaLaunchKernel", 0, 10))
    timeline.gpu_op(job, "scale", 50, 10)
    assert pick(report("kernels", "--per-thread"), "pid", "tid", "comm") == [
        (100, 101, "pool"), (100, None, "job")
    ]
    assert pick(report("kernels", "--pid", "100"), "total_ns") == [40]
    assert pick(report("kernels", "--tid", "101"), "total_ns") == [30]


@pytest.mark.parametrize("flags, names", [
    ([], "c a b"),
    (["--sort", "count"], "b a c"),
    (["--sort", "Calls:asc"], "c a b"),
    (["--sort", "name"], "a b c"),
    (["--sort", "name:desc"], "c b a"),
    (["--sort", "errors,max_ns:asc"], "b c a"),
    (["--percent-limit", "30"], "c a"),
    (["--percent-limit", "30.1"], "c"),
])
def test_sorting_and_the_percent_limit(timeline, job, flags, names):
    timeline.counted(job, "a", 0, MS, [150] * 2)
    timeline.counted(job, "b", 0, MS, [25] * 4, errors=1)
    timeline.counted(job, "c", 0, MS, [600], errors=1)
    assert pick(report("syscalls", *flags), "name") == names.split()


def test_a_title_names_the_order_only_of_the_report_that_has_the_key(timeline, job):
    timeline.counted(job, "a", 0, MS, [150])
    timeline.states(job, 0, ("running", MS))
    text = gtrace("report", "sched", "syscalls", "--sort", "errors").stdout
    assert [line for line in text.splitlines() if ", by " in line] == [
        "Threads, by time on a CPU",
        "Syscalls, by time from entry to return, sleep included; sorted by Errors",
    ]


def test_reports_come_once_each_in_the_order_asked(timeline):
    result = gtrace("report", "nvtx", "--format", "json", "sched", "nvtx", "--sort", "switches")
    assert json.loads(result.stdout, object_pairs_hook=list) == [("nvtx", []), ("sched", [])]
