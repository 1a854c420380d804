"""`gtrace view` as a command, and the data in its page. test_view_page.py has a browser."""

import json
import os
import shutil
import stat
from collections import Counter
from pathlib import Path

import pytest

import harness
import pages
import verbs
from harness import MS, Trace, gtrace, pick
from stories import cast, subjects
from timeline import busy_timeline

EVENT_VIEWS = {"stream": "gpu_ops", "state": "thread_states", "cuda": "cuda_calls",
               "call": "syscalls", "range": "nvtx_ranges", "sample": "samples"}


def counts(data):
    totals = Counter()
    for item in data["items"]:
        totals[item.kind] += item.count
    return totals


def check_every_event_is_counted(data):
    trace = Trace("gtrace.sqlite")
    for kind, view in EVENT_VIEWS.items():
        assert counts(data)[kind] == trace.value(f"SELECT count(*) FROM {view}"), kind
    states = [item for item in data["items"] if item.kind == "state"]
    running = sum(item.detail for item in states if item.count > 1) + sum(
        item.end - item.start for item in states if item.count == 1 and item.name == "running")
    assert running == trace.value("SELECT sum(running_ns) FROM thread_totals")


@pytest.mark.parametrize("trace, page", [
    ("gtrace.sqlite", "gtrace.html"), ("runs/a.b.sqlite", "a.b.html"), ("plain", "plain.html"),
    ("n" * 255, "n" * 250 + ".html"),
], ids=["usual", "elsewhere", "no-ending", "longest"])
def test_the_page_is_named_after_the_trace_and_is_private(job, trace, page):
    Path("runs").mkdir()
    os.rename("gtrace.sqlite", trace)
    result = gtrace("view", "-i", trace)
    assert (result.stdout, result.stderr) == (f"{page}\n", "")
    assert stat.S_IMODE(os.stat(page).st_mode) == 0o600
    assert Path(page).read_text() == gtrace("view", "-i", trace, "-o", "-").stdout


@pytest.mark.parametrize("flags, status, words", [
    (["-o", "./gtrace.sqlite"], 2, "is the trace itself"),
    (["-o", "missing/page.html"], 1, "cannot write missing/page.html: No such file"),
    (["-o", "/dev/full"], 1, "cannot write /dev/full: "),
    (["--max-events", "0"], 2, "--max-events"),
    (["gtrace.sqlite"], 2, "give the trace as -i FILE"),
])
def test_a_mistake_gets_one_line(job, flags, status, words):
    before = Path("gtrace.sqlite").read_bytes()
    result = gtrace("view", *flags, status=status)
    (line,) = result.stderr.splitlines()
    assert words in line and result.stdout == ""
    assert Path("gtrace.sqlite").read_bytes() == before


@pytest.mark.parametrize("verb", ["view", "export --format chrome"])
@pytest.mark.parametrize("name", ["run.sqlite", "run.sqlite.spool"])
def test_a_recording_given_as_the_output_is_spared(job, verb, name):
    shutil.copy("gtrace.sqlite", "run.sqlite")
    shutil.copy(next(harness.ROOT.glob("tests/golden/*.spool")), "run.sqlite.spool")
    before = Path(name).read_bytes()
    (line,) = gtrace(*verb.split(), "-o", name, status=2).stderr.splitlines()
    assert "is a recording; read it with -i" in line and Path(name).read_bytes() == before
    for _ in range(2):
        gtrace(*verb.split(), "-o", "out")


def test_a_damaged_trace_leaves_the_earlier_page(timeline):
    pages.training_job(timeline)
    gtrace("view")
    before = Path("gtrace.html").read_bytes()
    timeline.db.execute("DROP VIEW nvtx_marks")
    assert "is damaged" in gtrace("view", status=1).stderr
    assert Path("gtrace.html").read_bytes() == before


def test_it_has_every_report_and_the_answer_of_why():
    busy_timeline()
    data = pages.read()
    assert pick(data["summaries"], "name") == verbs.listed_in(verbs.help_of("report"))
    for summary in data["summaries"]:
        rows = harness.report(summary["name"])
        assert summary["row_count"] == len(summary["rows"]) == len(rows)
        for at, column in enumerate(summary["columns"]):
            if column["unit"] in ("ns", "count", "bytes") and not column["sparse"]:
                values = [row["cells"][at]["value"] for row in summary["rows"]]
                assert values == pick(rows, column["key"]), (summary["name"], column)
    assert data["why"]["subjects"] == subjects()
    check_every_event_is_counted(data)


def test_a_stall_has_the_chain_of_its_worst_instance_and_not_of_the_main_culprit(timeline):
    main, often, once = cast(timeline, "main", "often", "once")
    for _ in range(4):
        main.waits(10, "read", by=often).runs(1)
        often.waits(10, "pread64", path="/data/a", state="blocked").runs(1)
    main.waits(20, "read", by=once).runs(1).end()
    once.sleeps(44).waits(20, "fsync", path="/data/b", state="blocked").runs(1).end()
    often.end()
    data = pages.read("--pid", 100)
    cause, stall = data["why"]["subjects"][0]["causes"][0], data["stalls"][0][0]
    assert (cause["cause"], cause["comm"]) == ("file-io", "often")
    assert pick(stall["chain"], "thread_id", "call") == [(main.id, "read"), (once.id, "fsync")]


def test_filters_choose_as_they_do_for_report(timeline):
    trainer, loader, decoder, _ = pages.training_job(timeline)
    for *flags, chosen in ("--pid", "101,102", [loader, decoder]), ("--comm", "loader", [loader]):
        items = pages.read(*flags)["items"]
        assert {item.owner for item in items if item.kind != "cpu"} == {each.id for each in chosen}
    items = pages.read("--tid", 100, "--time", "25ms,35ms")["items"]
    assert [item.name for item in items if item.kind == "stream"] == ["second"]
    assert all(item.start < 35 * MS and item.end > 25 * MS for item in items)
    assert "no events match the filter; widen --" in gtrace("view", "--pid", 9).stderr


def test_only_a_task_that_woke_a_thread_is_its_waker(timeline):
    job, other = cast(timeline, "job", "other")
    job.waits(1, "read", by=other).waits(1, "read", by=other, source="softirq")
    job.waits(1, "read", by=other, source="hardirq")
    job.state("runnable", 1, behind_id=other.id, wake_source=2).state("running", 1, unfinished=1)
    job.end()
    data = pages.read()
    assert [(item.thread, item.lead, data["names"].get(str(item.detail)))
            for item in data["items"] if item.kind == "state"] == [
        (other.id, 0, None), (other.id, 0, ["woken through a softirq"]),
        (None, None, ["woken by an interrupt"]), (other.id, None, ["woken through a softirq"]),
        (None, None, ["reaches beyond the recording"])]


def test_events_that_overlap_get_lanes_of_their_own(timeline, job):
    for name, start, duration in ("a", 0, 100), ("b", 50, 100), ("c", 100, 10):
        timeline.gpu_op(job, name, start, duration)
    for depth in range(30):
        timeline.nvtx(job, f"level {depth}", depth, 1000 - 2 * depth)
    data = pages.read()
    assert pick(data["tracks"], "kind", "lane_count") == [("stream", 2), ("range", 24)]
    assert [item.name for item in data["items"]] == [
        "a", "c", "b", *(f"level {depth}" for depth in range(30))]


def chatter_around_a_stall(timeline):
    """The main thread sleeps from 100 to 110 ms. Another changes state every 50 us throughout."""
    main, chatty = cast(timeline, "main", "chatty")
    for ms in 100, 90:
        for _ in range(ms // 5):
            main.runs(4.9).state("runnable", 0.1)
        main.sleeps(10 if ms == 100 else 0.1)
    for _ in range(2000):
        chatty.runs(0.03).state("sleeping", 0.07)
    main.end(), chatty.end()


def test_over_budget_short_events_are_merged_but_not_those_of_the_worst_stalls(timeline):
    chatter_around_a_stall(timeline)
    whole, data = pages.read(), pages.read("--max-events", 3000)
    assert len(data["items"]) <= 1500 and 3000 < len(whole["items"]) == counts(whole).total()
    check_every_event_is_counted(data)
    causes = data["why"]["subjects"][0]["causes"]
    assert pick(causes, "cause") == ["cpu", "sleep", "cpu-contention"]
    for start, end in pick(causes, "worst_start_ns", "worst_end_ns"):
        kept, wanted = ([item for item in each["items"] if item.end >= start and item.start <= end]
                        for each in (data, whole))
        assert kept == wanted
    assert "short events are merged" in gtrace("view", "--max-events", 3000).stderr


@pytest.mark.parametrize("budget", [1, 50, 300])
def test_even_the_stalls_give_way_to_a_small_budget(timeline, budget):
    chatter_around_a_stall(timeline)
    data = pages.read("--max-events", budget)
    # Each lane needs an item in each stall, and one to either side.
    assert len(data["items"]) <= max(budget, 2 * 7 * len(data["lane_sizes"]))
    check_every_event_is_counted(data)


def test_a_recording_has_all_its_events_and_its_wakers(bpf):
    trace = harness.record("--min-duration", 0, harness.workload("ping_pong"), 500)
    data = pages.read()
    check_every_event_is_counted(data)
    check_every_event_is_counted(pages.read("--max-events", 400))
    wakers = {(item.owner, item.end, item.thread) for item in data["items"] if item.kind == "state"}
    woken = trace.rows("SELECT thread_id, end_ns, waker_thread_id FROM thread_states"
                       " WHERE waker_thread_id NOT NULL")
    assert len(woken) > 100 and set(woken) <= wakers
    running = trace.value("SELECT count(*) FROM thread_states WHERE state = 'running'")
    assert counts(data)["cpu"] == running


@pytest.mark.slow
def test_time_lifts_the_usual_budget(timeline, job):
    timeline.db.execute(
        """WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 1099999)
           INSERT INTO nvtx_mark SELECT ?, i * 500, ?, NULL FROM n""",
        (job.id, timeline.string("m")))
    assert "short events are merged, to fit 1,100,000 into" in gtrace("view").stderr
    whole = gtrace("view", "--time", "0,1s", "-o", "-")
    assert whole.stderr == ""
    assert json.loads(pages.block(whole.stdout, "data"))["lane_sizes"] == [1_100_000]
