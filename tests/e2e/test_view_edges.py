"""`gtrace view` at its edges: hints that must not mislead, and state that must not go stale."""

import pytest

from browser import ENTER, ESCAPE
from harness import MS, gtrace
from pages import Page, training_job
from stories import cast

AROUND_GEMM = pytest.approx([128.51, 212.51])


@pytest.fixture
def open_page(browser):
    yield lambda *flags: Page(browser, *flags)
    assert browser.errors() == []


@pytest.fixture
def page(open_page, timeline):
    training_job(timeline)
    return open_page()


def click_twice(browser, point):
    """WebDriver's two clicks count as a double one only if the machine is quick enough."""
    for count in 1, 2:
        for kind in "mousePressed", "mouseReleased":
            browser.devtools("Input.dispatchMouseEvent", type=kind, x=point[0], y=point[1],
                             button="left", clickCount=count)


@pytest.mark.parametrize("flags, is_slow", [
    ([], True), (["--time", "0.1s,"], True), (["--time", "0.5s,0.6s"], False),
    (["--time", "0.9s,60s"], False),
])
def test_only_a_large_stretch_is_said_to_take_time(timeline, job, flags, is_slow):
    timeline.meta(events=10_000_000)
    assert ("reading a large trace" in gtrace("view", *flags).stderr) == is_slow


def test_a_stretch_that_is_merged_does_not_get_time_for_a_remedy(timeline, job):
    for step in range(20):
        timeline.nvtx(job, "step", step * MS, 1000)
    assert "; --time A,B gives" in gtrace("view", "--max-events", 4).stderr
    assert gtrace("view", "--time", "0,1s", "--max-events", 4).stderr.endswith(
        "; without --max-events this stretch is whole\n")
    assert gtrace("view", "--time", "0,1s").stderr == ""


@pytest.mark.slow
def test_a_stretch_after_the_end_is_the_one_that_was_asked_for(browser, open_page, job):
    page = open_page("--time", "50s,60s")
    assert browser.text("#facts").endswith("only --time 50.00s,60.00s")
    assert page.ask("byId('detail-level').textContent") == ""


@pytest.mark.slow
def test_a_call_from_long_before_does_not_squeeze_the_recording(browser, open_page, timeline, job):
    timeline.cuda_call(job, "cudaStreamSynchronize", -600_000 * MS, 600_500 * MS)
    page = open_page()
    assert page.window() == [0, 1000]
    browser.click(page.point("CUDA calls", 250))
    assert page.details()["Start"] == "-600.000000000 s"
    timeline.gpu_op(job, "wholly before", -2 * MS, MS)
    assert open_page().window() == [-2, 1000]


@pytest.mark.slow
def test_a_tip_does_not_outlast_a_zoom(browser, page):
    browser.hover(page.point("Stream 7", 170))
    assert browser.text("#tip") == "gemm: 60.0 ms"
    browser.type("w")
    assert page.ask("byId('tip').hidden")


def test_a_double_click_fits_only_the_event_under_it(browser, page):
    click_twice(browser, page.point("Stream 7", 170))
    assert page.window() == AROUND_GEMM
    browser.type("0")
    x, ruler = page.point(None, 150)
    click_twice(browser, (x, ruler + 25))  # on the GPU's heading
    assert page.window() == [0, 300]


@pytest.mark.slow
def test_escape_ends_a_search_and_gives_the_keys_back(browser, page):
    browser.type("/gemm" + ENTER + ESCAPE + "f")
    assert page.ask("[byId('search').value, byId('matches').textContent]") == ["", ""]
    assert page.window() == AROUND_GEMM


def test_a_range_lists_its_first_launches_and_its_wakes_however_many(browser, open_page, timeline):
    job, waiter = cast(timeline, "job", "waiter")
    timeline.meta(duration_ns=3 * MS)
    job.launches(0.005, name="early", gpu=2)
    for _ in range(130):
        job.launches(0.005, name="late", gpu=1)
    job.runs(1).end()
    waiter.waits(2, "read", by=job).end()
    timeline.nvtx(job.thread, "step", 0, 3 * MS)
    page = open_page()
    browser.click(page.point("NVTX", 2.5))
    assert browser.texts("#details dd .link") == ["early", *["late"] * 4, "waiter (101)"]


@pytest.mark.slow
def test_a_label_that_repeats_a_threads_name_is_not_repeated_in_flames(open_page, timeline, job):
    worker = timeline.thread(job, 101, "worker", label="worker")
    timeline.samples(worker, 1, timeline.stack("work"))
    assert set(open_page().flames()) == {"all", "worker", "work"}


@pytest.mark.slow
def test_a_search_of_flames_does_not_find_their_root(browser, open_page, timeline, job):
    timeline.samples(job, 3, timeline.stack("step"))
    timeline.samples(job, 1, timeline.stack("all_reduce"), start=10 * MS)
    page = open_page()
    browser.click("#flame-search")
    browser.type("all")
    assert page.ask("byId('flame-matches').textContent") == "25.0% of all"


@pytest.mark.slow
@pytest.mark.parametrize("box, tabs", [("flame-box", "#flame-tabs"), ("summary", "#summary-tabs")])
def test_another_tab_starts_at_its_top(browser, open_page, timeline, job, box, tabs):
    deep = timeline.stack(*(f"f{depth}" for depth in range(60)))
    timeline.samples(job, 1, deep)
    timeline.states(job, 0, ("sleeping", MS, {"off_cpu_ns": 0}))
    timeline.wait_stack(job, 0, MS, deep)
    for n in range(60):
        timeline.gpu_op(job, f"kernel {n}", n * MS, 1000)
        timeline.nvtx(job, f"range {n}", n * MS, 1000)
    page = open_page()
    scrolled = "byId(arguments[0]).scrollTop"
    assert page.ask(f"{scrolled} = 200, {scrolled}", box) == 200
    browser.click(f"{tabs} > :last-child")
    assert page.ask(scrolled, box) == 0
    assert page.ask(f"{scrolled} = 200, {scrolled}", box) == 200
