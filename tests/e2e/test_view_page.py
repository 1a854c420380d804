"""The page of `gtrace view` in a browser, under a user's mouse and keys."""

import json
import os
from pathlib import Path

import pytest
from pytest import approx

import ranks
import real_traces
from browser import CONTROL, ENTER, ESCAPE, RIGHT, SHIFT
from harness import MS, Trace, gtrace, record, workload
from pages import Page, training_job
from stories import cast
from timeline import busy_timeline

GEMM = "void ops::gemm<float>(float*)"
ACCENT, BLOCKED = (0x1f, 0x5f, 0xd6, 255), (0xee, 0x7b, 0x73, 255)


@pytest.fixture(autouse=True)
def no_errors(browser):
    yield
    assert browser.errors() == []


@pytest.fixture
def page(browser, timeline):
    training_job(timeline)
    timeline.diagnostic("warning", "events-lost", "some events were lost", count=3)
    return Page(browser)


def midway(one, other):
    return [(a + b) / 2 for a, b in zip(one, other)]


def test_it_opens_on_the_answer_and_a_stall_leads_to_its_chain(browser, page):
    assert browser.text("#warnings p") == "Warning: some events were lost (count: 3) [events-lost]"
    assert browser.text(".gpu .used") == "40%"
    assert page.ask("document.querySelector('.gpu .shares *').style.background") == "var(--accent)"
    assert browser.text("#summary-tabs [aria-pressed=true]") == "kernels"
    assert browser.text(".subject h2") == "GPU 1 was idle for 121 ms of 201 ms (60%)"
    assert browser.texts(".cause > *")[:3] == ["100%", "120 ms", "file-io"]
    assert page.ask("byId('answer').getBoundingClientRect().bottom < innerHeight")
    assert page.window() == [0, 300] and page.labels(lit=True) == []
    bright = page.colours(page.point("other (103)", 50))

    browser.click(".cause")
    assert page.window() == approx([20, 160], abs=0.1)
    assert page.labels(lit=True) == [
        "Chain of the worst file-io stall of GPU 1", "Stream 7", "trainer (100)", "NVTX",
        "CUDA calls", "OS calls", "Samples", "decoder (102)", "OS calls"]
    assert browser.texts(".chain .link") == ["trainer (100)", "decoder (102)"]
    lit, veiled = (page.colours(page.point("decoder (102)", 99, after=heading))
                   for heading in ("", "GPU 1"))
    assert lit == {BLOCKED} != veiled

    browser.click(".chain li:last-child .link")
    assert page.details()["title"] == "blocked" and page.details()["Thread"] == "decoder (102)"
    browser.type(2 * ESCAPE + "0")
    assert page.window() == [0, 300] and page.labels(lit=True) == []
    assert page.colours(page.point("other (103)", 50)) == bright


def test_zoom_and_pan(browser, page):
    browser.drag(page.point(None, 100), page.point(None, 150), page.point(None, 200))
    assert page.window() == approx([100, 200], abs=0.5)
    browser.drag(page.point("NVTX", 170), page.point("NVTX", 150))
    assert page.window() == approx([120, 220], abs=1)
    point = page.point("NVTX", 140)
    with browser.holding(CONTROL):
        browser.wheel(point, down=-100)
    assert page.window() == approx([130, 180], abs=1)
    browser.type(RIGHT + "s")
    assert page.window() == approx([115, 215], abs=1)
    browser.click("#zoom-all")
    browser.type("a-")
    assert page.window() == [0, 300] and browser.text("#window") == "--time 0.0000s,0.3000s"


def test_a_click_gives_details_and_arrows_lead_to_the_launch_and_the_waker(browser, page):
    browser.click("#arrows")
    browser.click(page.point("Stream 7", 170))
    assert page.details() == {
        "title": GEMM, "Start": "0.140510000 s", "Duration": "60.0 ms", "On": "GPU 1",
        "Stream": "7", "Kind": "kernel", "Launched by": "trainer (100)", "After": "510 us"}
    launch = midway(page.point("CUDA calls", 140), page.point("Stream 7", 140.51))
    assert ACCENT not in page.colours(launch, reach=2)
    browser.click("#arrows")
    launch = midway(page.point("CUDA calls", 140), page.point("Stream 7", 140.51))
    assert ACCENT in page.colours(launch, reach=2)

    browser.click("#details dd .link")
    assert page.details()["title"] == "cudaLaunchKernel" and page.details()["Launched"] == "gemm"
    browser.type("0")
    wake = page.point("loader (101)", 140)
    assert ACCENT not in page.colours(wake, reach=2)
    browser.click(page.point("OS calls", 90))
    assert page.details()["title"] == "read" and page.details()["Woken by"] == "decoder (102)"
    assert browser.texts(".stack p") == ["read libc.so.6", "in_read job"]
    assert ACCENT in page.colours(wake, reach=2)


@pytest.mark.slow
def test_arrows_appear_unasked_once_they_are_few(browser, timeline):
    waiter, waker = cast(timeline, "waiter", "waker")
    timeline.meta(duration_ns=300 * MS)
    for _ in range(300):
        waiter.state("sleeping", 0.9, waker_id=waker.id, wake_source=1).runs(0.1)
    waiter.end(), waker.runs(300).end()
    page = Page(browser)

    def has_arrow(ms):
        return len(page.colours(page.point("waker (101)", ms), reach=2)) > 1

    assert not has_arrow(152.9)
    browser.type("wwww")
    assert has_arrow(152.9) and not has_arrow(153.4)


def test_search_steps_through_names_and_paths(browser, page):
    before = page.colours(page.point("NVTX", 230))
    browser.type("//DATA/")
    assert browser.text("#matches") == "2 matches"
    assert page.colours(page.point("NVTX", 230)) != before
    browser.type(ENTER)
    assert page.details()["Syscall"] == "pread64 on /data/a"
    with browser.holding(SHIFT):
        browser.type(ENTER)
    assert browser.text("#matches") == "2 of 2"
    assert page.details()["Syscall"] == "pread64 on /data/b"


def test_flame_graphs_weigh_zoom_and_search(browser, page):
    flames = page.flames()
    assert {name: flames[name][0] for name in ("all", "trainer", "step", "spin")} == {
        "all": 78, "trainer": 18, "step": 18, "spin": 60}
    browser.hover(flames["step"][1])
    assert browser.text("#tip") == "step (job): 18 samples, 23.1%"
    browser.click(flames["step"][1])
    assert set(page.flames()) == {"all", "trainer", "main", "step"}
    browser.click("#flame-tabs :last-child")
    browser.click("#flame-search")
    browser.type("in_read")
    assert page.flames()["in_read"][0] == 120 * MS
    assert browser.text("#flame-matches") == "12.5% of all"  # of 960 ms


def test_summaries_sort_by_value(browser):
    busy_timeline()
    Page(browser)
    browser.click(f"#summary-tabs :nth-child({browser.texts('#summary-tabs *').index('nvtx') + 1})")
    column = f":nth-child({browser.texts('th').index('Total') + 1})"
    totals = [f"{ms} ms" for ms in ">24.0 21.0 18.0 15.0 12.0 9.00 6.00 3.00".split()]
    for expected in totals, totals[::-1]:
        browser.click(f"th{column} button")
        assert browser.texts(f"td{column}") == expected


@pytest.mark.parametrize("name, shown", [
    (b"=1+1</script><!--<script>\xff\x1b[2J\xe2\x80\xae<img src=x onerror=document.write(1)>",
     r"=1+1</script><!--<script>\xff\x1b[2J\xe2\x80\xae<img src=x onerror=document.write(1)>"),
    pytest.param(b"__proto__", "__proto__", marks=pytest.mark.slow),
], ids=["markup", "property"])
def test_names_stay_text(browser, timeline, name, shown):
    (job,) = cast(timeline, name)
    timeline.meta(command=name, duration_ns=30 * MS)
    job.launches(1, name=name).runs(9.99, name).waits(10, "read", path=name, state="blocked")
    job.launches(5, name=name).end()
    timeline.nvtx(job.thread, name, 0, 20 * MS)
    timeline.diagnostic("error", "code", name)
    page = Page(browser)
    assert browser.text("h1") == shown and page.ask("document.title") == f"{shown} - gtrace"
    for label, ms in ("NVTX", 15), ("Stream 7", 22):
        browser.click(page.point(label, ms))
        assert page.details()["title"] == shown
    browser.click(".cause")
    for selector in "#warnings", "#answer", "#details", "#summary":
        assert shown in browser.text(selector), selector
    browser.hover(page.flames()[shown][1])
    assert browser.text("#tip").startswith(shown)
    assert page.ask("[document.scripts.length, document.images.length]") == [1, 0]


def test_the_page_asks_for_nothing_and_may_not(browser, page):
    assert page.ask("performance.getEntriesByType('resource')") == []
    assert page.ask("await fetch('data:,').then(() => 'allowed', () => 'refused')") == "refused"
    page.ask("document.head.append(make('style', 'h1 { display: none }'))")
    assert page.ask("getComputedStyle(byId('title')).display") == "block"
    assert all("Content Security Policy" in error for error in browser.errors())


def test_merged_events_say_so_and_how_to_get_them(browser, timeline):
    (job,) = cast(timeline, "job")
    timeline.meta(duration_ns=100 * MS)
    job.sleeps(10).runs(90).end()
    for step in range(900):
        timeline.nvtx(job.thread, "step", 10 * MS + step * 100_000, 50_000)
    page = Page(browser, "--max-events", 100)
    assert "short events merged" in browser.text("#facts")
    browser.click(page.point("NVTX", 70))
    assert "Some events on the screen are merged" in page.ask("byId('detail-level').textContent")
    count = int(page.details()["title"].removesuffix(" events, merged"))
    flags = browser.text("#details code").split()

    page = Page(browser, *flags)
    browser.type("/step")
    assert browser.text("#matches") == f"{count} matches"
    assert page.ask("byId('detail-level').textContent") == f"All {count + 1} events are here."


@pytest.mark.slow
def test_ten_million_events_give_a_page_that_can_be_sent_and_opened(browser, bpf, monkeypatch):
    # Recording and making the page each take over half a minute of CPU time.
    monkeypatch.setattr("harness.TIMEOUT_S", 600)
    trace = record("--min-duration", 0, "--buffer-size", "64M", "--", "taskset", "-c",
                   min(os.sched_getaffinity(0)), workload("ping_pong"), 1_000_000)
    events = trace.value("""SELECT (SELECT count(*) FROM thread_states)
        + (SELECT count(*) FROM syscalls) + (SELECT count(*) FROM samples)""")
    page = Page(browser)
    assert trace.meta("events") >= 10_000_000
    assert Path("gtrace.html").stat().st_size < 30_000_000
    assert "short events merged" in browser.text("#facts")
    # The CPUs' tracks repeat the running states.
    assert page.ask("viewer.timeline.trace.events.total") >= events
    browser.click(".cause")
    assert page.labels(lit=True)
    Path("gtrace.sqlite").unlink()


def test_a_merged_trace_names_the_straggler_and_follows_a_wait_to_it(browser):
    for rank, compute in enumerate([10, 30, 11]):
        ranks.train(f"rank{rank}", rank, compute, slowest=30)
    ranks.merge("rank2", "rank0", "rank1")
    page = Page(browser)
    assert browser.text("#straggler h2").startswith("Straggler: rank 1 on node1. It waited 12.0 ms")
    assert browser.texts(".wait") == [
        "rank 1 waited 12.0 ms", "rank 2 waited 240 ms", "rank 0 waited 252 ms"]
    assert [title[:7] for title in browser.texts(".subject h2")] == [
        "Rank 1:", "Rank 0:", "Rank 2:"]
    assert [label for label in page.labels() if label.startswith(("Host", "rank"))] == [
        "Host node0", "rank 0: trainer (100)", "Host node1", "rank 1: trainer (100), the straggler",
        "Host node2", "rank 2: trainer (100)"]

    assert not page.ask("byId('spin-note').hidden")
    browser.click(".subject:nth-child(2) summary")
    browser.click(".subject:nth-child(2) .cause")
    assert page.details()["title"].startswith("collective: 20.0 ms")
    assert browser.texts(".chain .link") == ["rank 0: trainer (100)", "rank 1: trainer (100)"]
    labels = Page(browser, "--rank", 2).labels()
    assert [label for label in labels if label.startswith("rank")] == ["rank 2: trainer (100)"]


@pytest.mark.slow
def test_two_real_nccl_ranks_show_what_why_says_of_them(browser):
    ranks.merge(*map(real_traces.path, real_traces.RANKS))
    page = Page(browser)
    verdict = json.loads(gtrace("why", "--format", "json").stdout)["straggler"]["detail"]
    assert browser.text("#straggler > :first-child") == verdict
    assert len(browser.texts(".gpu")) == len(browser.texts(".wait")) == 2
    browser.click(".wait:first-child")
    assert page.ask("byId('scroller').scrollTop") > 0


@pytest.mark.slow
def test_an_empty_trace_has_a_page_and_a_cut_page_says_so(browser, timeline):
    timeline.diagnostic("info", "no-cuda", "no traced process used CUDA")
    page = Page(browser)
    (absent,) = (text for text in browser.texts(".absent") if "kernels" in text)
    assert absent.endswith(": no traced process used CUDA")
    assert page.labels() == [] and browser.text("#summary") == "No report has any rows."
    whole = Path("gtrace.html").read_text()
    Path("cut.html").write_text(whole[:whole.rindex("<script") - 50])
    browser.open(Path("cut.html"))
    browser.wait_until("byId('status').textContent.includes('cut off or damaged')")


@pytest.mark.slow
def test_the_canvas_follows_the_colour_scheme(browser, timeline):
    training_job(timeline)
    for scheme, sleeping in ("light", (0xe4, 0xe8, 0xee, 255)), ("dark", (0x2b, 0x32, 0x3d, 255)):
        page = Page(browser, scheme=scheme)
        assert page.colours(page.point("other (103)", 230)) == {sleeping}


@pytest.mark.slow
def test_a_heading_folds_and_search_opens_what_hides_a_match(browser, timeline, job):
    for tid in range(101, 131):
        timeline.nvtx(timeline.thread(job, tid, "worker"), f"task {tid}", 0, 500 * MS)
    page = Page(browser)
    assert page.labels()[-1] == "24 more threads"
    x, ruler = page.point(None, 500)
    browser.click((x, ruler + 25))
    assert page.labels() == ["job (100)"]
    browser.type("/task 130" + ENTER)
    assert page.labels()[-2:] == ["worker (130)", "NVTX"]
    browser.click(page.point("NVTX", 250, after="worker (129)"))
    assert page.details()["title"] == "task 129"


@pytest.mark.slow
def test_of_many_processes_the_busiest_are_shown(browser, timeline):
    for n, job in enumerate(cast(timeline, *["job"] * 40)):
        job.runs(1 + n % 20).end()
    busiest = [f"job ({100 + n})" for n in range(40) if n % 20 >= 12]
    assert Page(browser).labels()[::2] == [*busiest, "24 more processes"]


@pytest.mark.slow
def test_a_launchers_brief_helpers_do_not_hide_the_job(browser, timeline):
    *helpers, waiter, job = cast(timeline, "sh", "sh", "sh", "waiter", "job")
    for helper in helpers:
        helper.runs(1).end()
    waiter.runs(1).sleeps(900).end()
    job.runs(900).end()
    assert Page(browser).labels() == [
        *["waiter (103)"] * 2, "OS calls", *["job (104)"] * 2, "3 more processes"]


@pytest.mark.slow
@pytest.mark.parametrize("name", real_traces.ALL)
def test_every_stall_and_table_of_a_real_gpus_trace(browser, name):
    gtrace("import", real_traces.path(name), "-o", "gtrace.sqlite")
    page = Page(browser)
    span, busy = real_traces.SPAN_AND_BUSY[name]
    assert browser.text(".gpu .used") == f"{100 * busy / span:.0f}%"
    kernels = Trace("gtrace.sqlite").value("SELECT count(*) FROM gpu_ops WHERE kind = 'kernel'")
    browser.type("/kernel, grid")
    assert browser.text("#matches") == f"{kernels:,} matches"
    assert browser.texts(".cause")
    # That one's gaps are all so short that their causes were summed.
    assert ("Idle, by cause" in page.labels()) == (name != real_traces.GRAPH)
    for place in range(len(browser.texts(".cause"))):
        browser.click(f".cause:nth-of-type({place + 1})")
        cause = browser.texts(".cause > :nth-child(3)")[place]
        assert page.labels(lit=True)[0].startswith(f"Chain of the worst {cause} stall of GPU")
        assert page.details()["title"].startswith(cause)
    for place in range(len(browser.texts("#summary-tabs *"))):
        browser.click(f"#summary-tabs :nth-child({place + 1})")
        assert browser.texts("td")
