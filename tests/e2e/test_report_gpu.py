"""The GPU's reports: on timelines worked out by hand, on the stand-in, and on real traces."""

import bisect
import itertools
import json
import random
import statistics
from collections import defaultdict

import pytest

import real_traces
from fake_cuda import stand_in
from harness import MS, Trace, gtrace, pick, report

PAGEABLE, PINNED, DEVICE = 1, 2, 3
TIMES = "span_ns", "busy_ns", "idle_ns", "unknown_ns"
SPREAD = "avg_ns", "median_ns", "min_ns", "max_ns", "stddev_ns"
OWN = "gpu_ops", "gpu_ns", "projected_ns"
WHOLE = "process_gpu_ops", "process_gpu_ns", "process_projected_ns"


def launch(timeline, thread, at, start, duration, name="scale"):
    """A call of 10 ns, and its kernel."""
    call = timeline.cuda_call(thread, "cudaLaunchKernel", at, 10)
    timeline.gpu_op(thread, name, start, duration, call)


def test_memops_have_times_sizes_and_a_rate(timeline, job):
    for ns, size, source in [(100, 1000, PAGEABLE), (100, 2000, PINNED), (200, 9000, PINNED)]:
        timeline.gpu_op(job, "upload", 0, ns, kind="memcpy", size=size, source_memory=source,
                        destination_memory=DEVICE)
    timeline.gpu_op(job, "memset", 0, 100, kind="memset")
    timeline.gpu_op(job, "scale", 0, 900)
    upload, memset = report("memops")
    assert upload == dict(
        name="upload", kind="memcpy", percent=80, total_ns=400, count=3, avg_ns=133.3,
        median_ns=100, min_ns=100, max_ns=200, stddev_ns=57.7, unfinished_count=0,
        total_bytes=12000, avg_bytes=4000, median_bytes=2000, min_bytes=1000, max_bytes=9000,
        stddev_bytes=4359, bytes_per_second=30 * 10**9, pageable_count=1)
    unknown = [key for key in memset if memset[key] is None]
    assert unknown == [key for key in upload if "bytes" in key] + ["pageable_count"]
    cut = report("memops", "--time", "150ns,")
    assert pick(cut, "total_ns", "total_bytes", "bytes_per_second") == [(50, 9000, 45 * 10**9)]


def test_launches_have_three_parts(timeline, job):
    launch(timeline, job, 0, 40, 100)  # queued for 30
    launch(timeline, job, 100, 160, 20)  # queued for 50
    launch(timeline, job, 200, 210, 5)  # starts as the call ends
    launch(timeline, job, 300, 302, 3)  # over before the call is
    timeline.gpu_op(job, "scale", 900, 50)
    (row,) = report("launches")
    assert pick([row], "name", "call", "count", "total_ns", "min_ns") == [
        ("scale", "cudaLaunchKernel", 4, 140 + 80 + 15 + 10, 10)
    ]
    assert {part: [row[f"{part}_{key}"] for key in ("total_ns", *SPREAD)]
            for part in ("call", "queue", "run")} == {
        "call": [40, 10, 10, 10, 10, 0],
        "queue": [80, 40, 40, 30, 50, 14.1],
        "run": [128, 32, 12.5, 3, 100, 46],
    }
    assert row["queued_count"] == 2
    late = report("launches", "--time", "105ns,301ns")
    assert pick(late, "total_ns", "queued_count", "queue_median_ns") == [(25, 0, None)]


def test_a_range_owns_what_is_launched_inside_it(timeline, job):
    timeline.nvtx(job, "step", 100, 100)
    timeline.nvtx(job, "layer", 120, 20)
    timeline.nvtx(job, "step", 300, 100)
    timeline.nvtx(job, "instant", 100, 0)
    launch(timeline, job, 99, 110, 10)
    launch(timeline, job, 100, 900, 10)
    launch(timeline, job, 125, 500, 30)
    launch(timeline, job, 200, 990, 10)
    launch(timeline, timeline.process(200, "other"), 130, 140, 10)
    assert pick(report("nvtx"), "name", "count", "projected_count", *OWN) == [
        ("step", 2, 1, 2, 40, 410), ("layer", 1, 1, 1, 30, 30), ("instant", 1, 0, 0, 0, 0)
    ]
    assert pick(report("nvtx", "--time", "110ns,130ns"), *OWN) == [(1, 30, 30)] * 2
    assert "AllThreads" not in gtrace("report", "nvtx").stdout


def test_other_threads_launches_have_figures_of_their_own(timeline, job):
    autograd = timeline.thread(job, 101, "autograd")
    timeline.nvtx(job, "backward", 0, 300)
    timeline.nvtx(job, "backward", 0, 200, ended_by=job)
    timeline.nvtx(job, "request", 0, 100, ended_by=autograd)
    launch(timeline, job, 10, 50, 10)
    launch(timeline, autograd, 20, 70, 200)
    for flags in ((), ("--tid", "100")):
        assert pick(report("nvtx", *flags), "name", "style", *OWN, *WHOLE) == [
            ("backward", "push-pop", 1, 10, 10, 2, 210, 220),
            ("backward", "start-end", 1, 10, 10, 2, 210, 220),
            ("request", "start-end", 0, 0, 0, 2, 210, 220),
        ]
    text = gtrace("report", "nvtx").stdout
    assert "AllThreads" in text and text.count("start-end") == 2


def test_ranges_that_all_overlap_do_not_take_quadratic_time(timeline, job):
    """A join of these ranges to their launches has ten billion rows, and would time out."""
    count = 100_000
    timeline.db.executescript(f"""
        CREATE TEMP TABLE n AS WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {count})
            SELECT i FROM n;
        INSERT INTO cuda_call (id, thread_id, start_ns, duration_ns)
            SELECT i, {job.id}, {count} + i, 1 FROM n;
        INSERT INTO gpu_op (gpu_id, tie, process_id, call_id, start_ns, duration_ns)
            SELECT 1, 0, {job.process_id}, i, {count} + i, 1 FROM n;
        INSERT INTO nvtx_range (thread_id, start_ns, duration_ns)
            SELECT {job.id}, i, 2 * {count} FROM n
    """)
    assert pick(report("nvtx"), *OWN) == [(count**2,) * 3]


def test_ranks_that_each_see_device_0_are_separate_gpus(timeline):
    for rank in range(8):
        gpu = timeline.insert("gpu", uuid=f"GPU-{rank:08}-made-up", name="made-up")
        thread = timeline.process(rank + 1, "rank")
        timeline.gpu_op(thread, "scale", 0, 100 + 100 * rank, gpu=gpu)
        timeline.gpu_op(thread, "copy", 50, 20, kind="memcpy", gpu=gpu)
        timeline.gpu_op(timeline.process(rank + 11, "guest"), "fill", 990, 10, gpu=gpu)
    assert pick(report("gpus"), "uuid", "count", "busy_percent", *TIMES) == [
        (f"GPU-{rank:08}-made-up", 3, 11 + 10 * rank, 1000, 110 + 100 * rank, 890 - 100 * rank, 0)
        for rank in range(8)
    ]
    overview = gtrace("report").stdout
    assert all(f"GPU-{rank:08}" in overview for rank in range(8)) and "Unknown" not in overview
    window = report("gpus", "--time", "60ns,995ns")[0]
    assert pick([window], "start_ns", *TIMES) == [(60, 935, 45, 890, 0)]


@pytest.mark.parametrize("losses, times", [
    ([("gpu-causality", 200, 300)], (500, 200, 300, 0)),
    ([("gpu-head-missing", -900, 80)], (600, 200, 320, 80)),
    ([("gpu-head-missing", -900, -10)], (500, 200, 300, 0)),
    ([("gpu-tail-missing", 450, 900)], (800, 200, 250, 350)),
    ([("gpu-unfinished", 150, 1000), ("gpu-zero-time", None, None)], (900, 200, 0, 700)),
    ([("gpu-unfinished", 700, 1000), ("gpu-zero-time", None, None)], (900, 200, 400, 300)),
    ([("cupti-displaced", 700, 700)], (700, 200, 400, 100)),
    ([("gpu-zero-time", None, None)], (500, 200, 0, 300)),
    ([("cuda-lost", 590, 595)], (500, 200, 0, 300)),
])
def test_time_that_may_hold_lost_work_is_not_idle(timeline, job, losses, times):
    timeline.db.execute("UPDATE process SET end_ns = 800")
    for thread in (job, timeline.process(200, "unharmed")):
        gpu = timeline.insert("gpu", name="made-up")
        timeline.gpu_op(thread, "scale", 100, 100, gpu=gpu)
        timeline.gpu_op(thread, "scale", 500, 100, gpu=gpu)
    for code, start, end in losses:
        timeline.diagnostic("warning", code, "lost", job, start=start, end=end)
    assert pick(report("gpus"), *TIMES) == [times, (500, 200, 300, 0)]


def test_a_process_that_showed_no_gpu_may_have_used_any(timeline, job):
    for _ in range(2):
        timeline.gpu_op(job, "scale", 0, 100, gpu=timeline.insert("gpu", name="made-up"))
    killed = timeline.process(200, "killed")
    timeline.diagnostic("warning", "gpu-tail-missing", "lost", killed, start=50, end=300)
    assert pick(report("gpus"), *TIMES) == [(300, 100, 0, 200)] * 2
    assert pick(report("gpus", "--pid", "100"), *TIMES) == [(100, 100, 0, 0)] * 2


def test_cuda_calls_have_their_stacks(timeline, job):
    timeline.cuda_call(job, "cudaFree", 0, 1)
    assert "record with --cuda-stacks" in gtrace("report", "cuda-api", "-g").stderr
    for caller, ns in [("forward", 10), ("backward", 50)]:
        stack = timeline.stack("driver_internals", "cudaLaunchKernel", caller, "main")
        for _ in range(2):
            timeline.cuda_call(job, "cudaLaunchKernel", 0, ns, stack=stack)
    for flags in ((), ("--per-thread",)):
        launches, frees = report("cuda-api", "-g", *flags)
        assert [(one["count"], one["total_ns"], one["stack"][2]["function"])
                for one in launches["stacks"]] == [(2, 100, "backward"), (2, 20, "forward")]
        assert not frees["stacks"]
    result = gtrace("report", "cuda-api", "-g")
    assert result.stdout.index("backward") < result.stdout.index("forward")
    assert "driver_internals" not in result.stdout and result.stderr == ""


def test_script_has_marks_synchronisations_allocations_and_overheads(timeline, job):
    call = timeline.cuda_call(job, "cudaCall", 10, 5)
    owner = dict(process_id=job.process_id, gpu_id=0, call_id=call)
    timeline.insert("nvtx_mark", thread_id=job.id, time_ns=1, name_id=timeline.string("epoch"),
                    domain_id=timeline.string("net"))
    timeline.insert("gpu_sync", **owner, stream=7, kind=3, start_ns=11, duration_ns=3)
    timeline.insert("gpu_sync", **owner, event=4, kind=1, start_ns=12, duration_ns=1)
    for time, is_release in [(20, False), (30, True)]:
        timeline.insert("gpu_allocation", **owner, time_ns=time, is_release=is_release, bytes=4096,
                        memory=DEVICE, address=0x7F0000000000)
    timeline.insert("gpu_overhead", process_id=job.process_id, start_ns=40, duration_ns=9,
                    name_id=timeline.string("module load"))

    def script(*flags):
        return [" ".join(line.split()[2:]) for line in gtrace("script", *flags).stdout.splitlines()]

    lines = [
        "100/100 mark - net: epoch",
        "100/100 cuda 5 ns cudaCall = 0",
        "100/100 sync 3 ns GPU 0, stream 7: stream",
        "100/100 sync 1 ns GPU 0, event 4: event",
        "100/100 allocate - GPU 0: 4,096 bytes of device memory at 0x7f0000000000",
        "100/100 release - GPU 0: 4,096 bytes of device memory at 0x7f0000000000",
        "100 overhead 9 ns module load",
    ]
    assert script() == script("--pid", "100") == lines
    assert script("--time", "15ns,30ns") == lines[4:5] and script("--pid", "5") == []


def test_a_recorded_job_that_is_killed_leaves_unknown_time(bpf):
    stand_in.record("paced-kernels=5 until-delivered long-kernel=5000 sleep=300 _exit=0")
    (gpu,) = report("gpus")
    assert gpu["count"] == 5 and gpu["unknown_ns"] >= 300 * MS
    assert pick(report("nvtx"), "count", "gpu_ops", "gpu_ns") == [
        (5, 5, pytest.approx(gpu["busy_ns"], abs=5))
    ]


def test_recorded_launches_show_the_code_that_made_them(bpf):
    stand_in.record("paced-kernels=5", "--cuda-stacks")
    (row,) = [row for row in report("cuda-api", "-g") if row["name"] == "cudaLaunchKernel"]
    assert sum(pick(row["stacks"], "count")) == 5
    assert all("job_paced_kernels" in pick(one["stack"], "function") for one in row["stacks"])


# What follows works the figures out again, the slow and obvious way.


def spread(values):
    if not values:
        return [None] * len(SPREAD)
    deviation = statistics.stdev(values) if values[1:] else 0
    return [statistics.mean(values), statistics.median(values), min(values), max(values), deviation]


def summary(values):
    return [len(values), sum(values), *spread(values)]


def assert_agrees(rows, identity, figures, expected):
    found = dict(zip(pick(rows, *identity), pick(rows, *figures)))
    assert len(found) == len(rows) and found.keys() == expected.keys()
    for key, values in expected.items():
        assert list(found[key]) == pytest.approx(values, abs=0.5001), key


def check_projection(trace, rows):
    launches = sorted(trace.rows(
        """SELECT c.start_ns, c.thread_id, c.process_id, o.start_ns, o.end_ns
           FROM gpu_ops o JOIN cuda_calls c USING (call_id)"""))
    times = [each[0] for each in launches]
    own, whole, lengths = defaultdict(list), defaultdict(list), defaultdict(list)
    for *key, thread, end_thread, process, start, end in trace.rows(
        """SELECT name, domain, style, thread_id, end_thread_id, process_id, start_ns, end_ns
           FROM nvtx_ranges"""
    ):
        inside = launches[bisect.bisect_left(times, start):bisect.bisect_left(times, end)]
        lengths[tuple(key)].append(end - start)
        whole[tuple(key)].append([each[3:] for each in inside if each[2] == process])
        if end_thread in (thread, None):
            own[tuple(key)].append([each[3:] for each in inside if each[1] == thread])

    def projections(ranges):
        return [max(end for _, end in ops) - min(ops)[0] for ops in ranges if ops]

    def totals(ranges):
        ops = list(itertools.chain(*ranges))
        return [len(ops), sum(end - start for start, end in ops), sum(projections(ranges))]

    figures = "count", "total_ns", *SPREAD, *OWN, *(f"projected_{key}" for key in SPREAD), *WHOLE
    assert_agrees(rows, ("name", "domain", "style"), figures, {
        key: summary(ns) + totals(own[key]) + spread(projections(own[key])) + totals(whole[key])
        for key, ns in lengths.items()
    })


def check_launches(trace, rows):
    parts = defaultdict(lambda: defaultdict(list))
    for *key, called, returned, started, ended in trace.rows(
        """SELECT o.name, c.name, c.start_ns, c.end_ns, o.start_ns, o.end_ns
           FROM gpu_ops o JOIN cuda_calls c USING (call_id) WHERE kind = 'kernel'"""
    ):
        parts[tuple(key)][""].append(max(returned, ended) - called)
        parts[tuple(key)]["call_"].append(returned - called)
        parts[tuple(key)]["queue_"] += [started - returned] * (started > returned)
        parts[tuple(key)]["run_"].append(ended - started)
    prefixes = "", "call_", "queue_", "run_"
    figures = "count", "queued_count", *(prefix + key for prefix in prefixes for key in SPREAD)
    assert_agrees(rows, ("name", "call"), figures, {
        key: [len(of[""]), len(of["queue_"]), *itertools.chain(*(spread(of[p]) for p in prefixes))]
        for key, of in parts.items()
    })


def by_name(trace, value, rows):
    values = defaultdict(list)
    for name, each in trace.rows(f"SELECT name, {value} FROM {rows}"):
        values[name].append(each)
    return values


def check_summaries(trace, reports):
    memops = "gpu_ops WHERE kind IN ('memcpy', 'memset')"
    for name, rows in [("kernels", "gpu_ops WHERE kind = 'kernel'"), ("cuda-api", "cuda_calls"),
                       ("memops", memops)]:
        durations = by_name(trace, "end_ns - start_ns", rows)
        expected = {key: summary(ns) for key, ns in durations.items()}
        assert_agrees(reports[name], ("name",), ("count", "total_ns", *SPREAD), expected)
    figures = [key.replace("_ns", "_bytes") for key in ("total_ns", *SPREAD)] + ["bytes_per_second"]
    assert_agrees(reports["memops"], ("name",), figures, {
        name: [*summary(sizes)[1:], 1e9 * sum(sizes) / sum(durations[name])]
        for name, sizes in by_name(trace, "bytes", memops).items()
    })


def test_the_projection_of_ranges_that_overlap_at_random(timeline, job):
    generator = random.Random(4)
    threads = [job, timeline.thread(job, 101, "pool"), timeline.process(200, "other")]
    for n in range(300):
        thread = generator.choice(threads)
        timeline.nvtx(thread, f"range {n % 150}", generator.randrange(500),
                      generator.randrange(200), ended_by=generator.choice([None, *threads[:2]]))
        launch(timeline, generator.choice(threads), generator.randrange(700),
               generator.randrange(9000), generator.randrange(300))
    check_projection(Trace("gtrace.sqlite"), report("nvtx"))


@pytest.mark.parametrize("longest", [1, 200, 2**40])
def test_the_figures_of_launches_at_random(timeline, job, longest):
    generator = random.Random(5)
    for n in range(1200):
        launch(timeline, job, generator.randrange(longest), generator.randrange(2 * longest),
               generator.randrange(longest), f"kernel {int(n ** 0.3)}")
    check_launches(Trace("gtrace.sqlite"), report("launches"))


@pytest.mark.slow
@pytest.mark.parametrize("name", real_traces.ALL)
def test_real_traces(name):
    trace = real_traces.imported(real_traces.path(name))
    names = "gpus kernels memops cuda-api launches nvtx".split()
    reports = json.loads(gtrace("report", *names, "--format", "json").stdout)
    span, busy = real_traces.span_and_busy(trace)
    assert pick(reports["gpus"], *TIMES) == [(span, busy, span - busy, 0)]
    check_summaries(trace, reports)
    check_launches(trace, reports["launches"])
    check_projection(trace, reports["nvtx"])
    overview = gtrace("report").stdout.splitlines()
    assert len([line for line in overview if not line.startswith("Warning")]) <= 40
