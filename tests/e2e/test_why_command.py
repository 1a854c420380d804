"""`gtrace why` as a command: its flags, its output, and the view and overview that repeat it."""

import json

import pytest

import harness
import real_traces
from harness import MS, gtrace, pick
from stories import blame, cast, subjects, threads, why
from timeline import TRUNCATED, Frame, libc, python


@pytest.fixture
def steps(timeline):
    """Twenty steps of 10 ms. One of them also reads for 50 ms."""
    (main,) = cast(timeline, "main")
    for n in range(20):
        start = main.now
        main.runs(10, python("Model.forward", "/job/model.py", 3), python("step", "/job/a.py", 9))
        if n == 7:
            main.waits(50, "read", libc("read"), Frame("io::load(int)"), state="blocked", path="/d")
        timeline.nvtx(main.thread, "step", start, main.now - start)
        main.sleeps(5)
    main.end()


def test_a_range_says_what_sets_its_slowest_instances_apart(steps):
    answer = why("--range", "step")
    assert blame(answer) == [("cpu", 200, "main"), ("file-io", 50, "main")]
    assert (answer["instances"], answer["median_ns"], answer["max_ns"]) == (20, 10 * MS, 60 * MS)
    assert (answer["slowest"]["count"], answer["slowest"]["mean_ns"]) == (1, 60 * MS)
    assert pick(answer["slowest"]["causes"], "cause", "extra_ns") == [("file-io", 50 * MS)]
    assert "+50.0 ms  file-io" in gtrace("why", "--range", "step").stdout


def test_a_range_inside_its_namesake_counts_once(timeline):
    (main,) = cast(timeline, "main")
    main.sleeps(10).end()
    timeline.nvtx(main.thread, "layer", 0, 10 * MS)
    timeline.nvtx(main.thread, "layer", MS, 5 * MS)
    assert blame(why("--range", "layer")) == [("sleep", 10, "main")]


@pytest.mark.parametrize("name", ["load", "io::load", "io::load(int)"])
def test_a_native_function_by_any_of_its_names(steps, name):
    assert blame(why("--function", name)) == [("file-io", 50, "main")]


@pytest.mark.parametrize("name", ["forward", "Model.forward", "step"])
def test_a_python_function_has_the_time_of_its_samples(steps, name):
    assert blame(why("--function", name)) == [("cpu", 200, "main")]


def test_a_stack_that_is_cut_off_does_not_end_a_functions_time(timeline):
    (main,) = cast(timeline, "main")
    main.waits(10, "fsync", "save").waits(0.05, "fsync", libc("fsync"), TRUNCATED)
    main.waits(10, "fsync", "save").waits(10, "fsync", "log").end()
    assert blame(why("--function", "save")) == [("file-io", 20.05, "main")]


def test_a_sample_that_comes_late_stands_for_the_running_before_it(timeline):
    (main,) = cast(timeline, "main")
    main.sleeps(10).runs(30).runs(5, "solve").runs(40).state("runnable", 0.5).runs(5, "solve")
    main.state("sleeping", 20).runs(5, "solve").sleeps(10).end()
    assert why("--function", "solve")["total_ns"] == pytest.approx(85.5 * MS, abs=MS)


def test_runs_too_short_for_a_sample_are_known_by_their_preemptions(timeline):
    (main,) = cast(timeline, "main")
    main.sleeps(10)
    for _ in range(10):
        timeline.wait_stack(main.thread, main.runs(3).now, 0, timeline.stack("solve"))
        main.state("runnable", 2)
    main.sleeps(10).end()
    assert why("--function", "solve")["total_ns"] == 50 * MS


def test_a_culprit_among_many_is_not_given_the_causes_time(timeline):
    (main,) = cast(timeline, "main")
    for n in range(20):
        main.waits(30 + (n == 6), "nanosleep", f"stage{n}")
    main.end()
    assert " 5% of it: main (100) slept in nanosleep, at stage6 " in gtrace("why").stdout


def test_a_launcher_that_only_polls_points_to_its_child(timeline):
    launcher, worker = cast(timeline, "launcher", "worker")
    launcher.sleeps(10).end()
    worker.runs(10).end()
    assert "gtrace why --pid 101" in gtrace("why").stderr


def test_each_named_thread_is_a_subject(timeline):
    for ms, thread in enumerate(threads(timeline, "a", "b", "c"), 1):
        thread.sleeps(ms).end()
    assert pick(subjects("--tid", "101,102"), "tid", "total_ns") == [(101, 2 * MS), (102, 3 * MS)]
    assert pick(subjects("--pid", 100), "tid") == [100]


def test_of_a_whole_system_it_takes_the_busiest_process_and_says_so(timeline):
    timeline.meta(scope="all")
    timeline.db.execute("DELETE FROM property WHERE key = 'command'")
    idle, busy = cast(timeline, "idle", "busy")
    idle.sleeps(10).end()
    busy.runs(10).end()
    result = gtrace("why")
    assert result.stdout.startswith("busy (101) took") and "--pid" in result.stderr


@pytest.mark.parametrize(
    "arguments, status, remedy",
    [
        ("--gpu x", 2, "gtrace report gpus"),
        ("--gpu 0 --pid 1", 2, "leave out"),
        ("--range a --function b", 2, "give one"),
        ("--format csv", 2, "text or json"),
        ("--time 3", 2, "1.5s,2s"),
        ("trace", 2, "-i FILE"),
        ("--gpu 3", 1, "no GPU work"),
        ("--pid 9", 1, "report sched"),
        ("--range stpe", 1, "the longest are 'step'"),
        ("--function int", 1, "report cpu"),
        ("--function load --time ,1ms", 1, "within --time"),
        ("-i absent", 1, "absent"),
    ],
)
def test_a_mistake_gets_one_line_with_its_remedy(steps, arguments, status, remedy):
    result = gtrace("why", *arguments.split(), status=status)
    assert result.stdout == "" and result.stderr.count("\n") == 1 and remedy in result.stderr


def test_names_stay_text(timeline):
    name = b"\x1b[2J</script>\n\xff%s%f[|]"
    (main,) = cast(timeline, name)
    main.waits(10, "read", Frame(name, file=name, line=1), state="blocked", path=b"/" + name).end()
    text = gtrace("why").stdout
    assert "\x1b" not in text and text.count(r"\xff%s%f[|]") == 5
    output = gtrace("why", "--format", "json").stdout
    assert "</script>" not in output
    assert json.loads(output)["subjects"][0]["comm"] == "\x1b[2J</script>\n\\xff%s%f[|]"


def test_a_damaged_timeline_is_refused_by_name(timeline, steps):
    timeline.db.execute("DROP TABLE wait_stack")
    assert "gtrace.sqlite is damaged" in gtrace("why", status=1).stderr


def test_wild_times_do_no_harm(timeline):
    (main,) = cast(timeline, "main")
    main.launches(1).sleeps(10).launches(1).sleeps(10).launches(1).end()
    timeline.nvtx(main.thread, "step", 0, 2**63 - 1)
    timeline.db.executescript(f"""
        UPDATE gpu_op SET start_ns = {-2**63}, duration_ns = -5 WHERE tie = 0;
        UPDATE gpu_op SET start_ns = {2**63 - 1}, duration_ns = {2**63 - 1} WHERE tie = 2;
        UPDATE cuda_call SET duration_ns = {2**63 - 1};
        UPDATE thread SET start_ns = {-2**63}, end_ns = {2**63 - 1}, creator_id = id;
    """)
    for flags in ([], ["--pid", 100], ["--range", "step"], ["--function", "in_clock_nanosleep"]):
        assert harness.run(harness.BUILD / "gtrace-sanitized", "why", *flags).stdout


@pytest.mark.parametrize("name", real_traces.ALL)
def test_the_idle_time_of_a_real_trace_is_its_span_less_its_busy_time(name):
    trace = real_traces.imported(real_traces.path(name))
    span, busy = real_traces.SPAN_AND_BUSY[name]
    gpu = why()
    assert (gpu["window_ns"], gpu["total_ns"]) == (span, span - busy)
    causes = pick(gpu["causes"], "cause", "ns")
    keys = "cause", "ns", "count", "worst_start_ns", "worst_end_ns", "detail", "stack"
    assert pick(gpu["causes"], *keys) == pick(why("--time", ",1000s")["causes"], *keys)
    in_view = "SELECT cause, sum(idle_ns) FROM gpu_stalls GROUP BY 1 ORDER BY 2 DESC"
    assert causes == trace.rows(in_view)

    overview = gtrace("report").stdout.split("GPU idle time, by cause")[1].split("\n\n")[0]
    shown = [line.split()[3] for line in overview.splitlines()[2:5]]
    assert shown == pick(gpu["causes"], "cause")[:3]


@pytest.mark.parametrize(
    "name, cause, note",
    [
        (real_traces.GAUSSIAN, "gpu-sync", "needless-sync"),
        (real_traces.POWER_ITERATION, "cpu", "pageable-copy"),
        (real_traces.RANKS[0], "unknown", "launch-bound"),
    ],
)
def test_a_foreign_file_is_explained_as_far_as_it_goes(name, cause, note):
    gpu = why("-i", real_traces.path(name))
    assert gpu["causes"][0]["cause"] == cause and note in pick(gpu["notes"], "code")
    assert "'gtrace record' would" in gtrace("why", "-i", real_traces.path(name)).stdout


def test_an_operator_of_pytorch_is_named():
    causes = why("-i", real_traces.path(real_traces.RANKS[0]))["causes"]
    assert [cause["call"] for cause in causes if cause["cause"] == "cpu"] == ["aten::_foreach_add_"]


def test_a_long_walk_reads_the_same_from_pages_as_by_queries(bpf):
    trace = harness.record(harness.workload("ping_pong"), 20_000)
    assert trace.meta("events") > 100_000
    from_pages = harness.run(harness.BUILD / "gtrace-sanitized", "why", "--format", "json").stdout
    harness.run("sqlite3", "gtrace.sqlite", "PRAGMA page_size = 4096; VACUUM")
    assert from_pages == gtrace("why", "--format", "json").stdout


def test_a_source_that_was_turned_off_is_named(bpf):
    harness.record("--trace", "sched", "sleep", "0.05")
    assert "Not recorded: " in gtrace("why").stdout.splitlines()[-1]
