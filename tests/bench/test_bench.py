"""The benchmark judges its figures soundly, and runs. No test here asserts a speed."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import results
from counts import Audit
from fake_cuda import stand_in
from harness import ROOT, record, require, run
from tracers import PROGRAMS, Plan
from verdicts import Figure, Target, added, percent_slower, spread

AT_MOST_100 = Target("at most 100", 100)
FIFTH_OF_PERF = Target("1/5 of perf", 1 / 5, "perf")


@pytest.mark.parametrize("values, target, verdict", [
    ([89, 90, 91], AT_MOST_100, "met"),
    ([109, 110, 111], AT_MOST_100, "missed"),
    ([80, 90, 95], AT_MOST_100, "unresolved"),
    ([105, 110, 120], AT_MOST_100, "unresolved"),
    ([89, 90, 90, 91, 900], AT_MOST_100, "met"),
    ([90], AT_MOST_100, "unresolved"),
    ([70], AT_MOST_100, "met"),
    ([140], AT_MOST_100, "missed"),
    ([109, 110, 111], Target("at least 100", 100, is_minimum=True), "met"),
    ([89, 90, 91], Target("at least 100", 100, is_minimum=True), "missed"),
    ([95, 195, 295], FIFTH_OF_PERF, "met"),
    ([105, 205, 305], FIFTH_OF_PERF, "missed"),
    ([295, 195, 95], FIFTH_OF_PERF, "unresolved"),
])
def test_a_margin_within_the_spread_is_unresolved(values, target, verdict):
    figure = Figure("", "", {"gtrace": values, "perf": [500, 1000, 1500]})
    assert figure.verdict(target) == verdict


@pytest.mark.parametrize("lost, was_eased, verdict", [
    (0, False, "met"), (1, False, "missed"), (0, True, "unresolved"), (1, True, "missed"),
])
def test_a_count_needs_one_round_at_full_load(lost, was_eased, verdict):
    figure = Figure("", "", {"gtrace": [lost]}, is_timed=False, was_eased=was_eased)
    assert figure.verdict(Target("none", 0)) == verdict


def test_a_round_is_compared_with_its_own_bare_run():
    times = {"bare": [100, 200], "gtrace": [110, 210]}
    assert added(times) == {"gtrace": [10, 10]}
    assert percent_slower(times) == {"gtrace": [10, 5]}
    assert (spread([1, 2, 9]), spread([1, 2, 3, 5, 90])) == (8, 3)


def test_each_round_starts_with_another_tracer():
    assert "".join(Plan(rounds=7, scale=1).turns("abc", most=4)) == "abc" "bca" "cab" "abc"


def test_the_table_shows_medians_spreads_ratios_and_faults():
    columns = {"gtrace": [99, 100, 102], "perf": [1990, 2000, 2010]}
    sound = Figure("A read", "ns", columns, [FIFTH_OF_PERF, AT_MOST_100])
    faulty = Figure("A trip", "ns", columns, [FIFTH_OF_PERF], faults=["calls are missing"])
    lines = results.markdown("", [("a", sound), ("b", faulty)], {"c": "why"}).splitlines()
    assert lines[4:] == [
        "| `a` | A read | 100 ns (3) | 2,000 ns (20) |  |  | 0.05x perf "
        "| 1/5 of perf; at most 100 | met; unresolved |",
        "| `b` | A trip | 100 ns (3) | 2,000 ns (20) |  |  | 0.05x perf | 1/5 of perf | void |",
        "| `c` |  |  |  |  |  |  |  | not run |",
        "",
        "- `b`: **calls are missing**.",
        "- `c`: why.",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("flags, count, missing", [
    ("--no-cuda", 2000, None),
    ("--no-cuda", 2001, "calls on pipe"),
    ("--trace=sched", 2000, "calls on pipe"),
    ("--trace=samples", 2000, "switches"),
])
def test_a_trace_that_lacks_events_is_a_fault(bpf, flags, count, missing):
    trace = record(flags, "--", PROGRAMS / "job", "pipe", 2000, input="\n")
    step = json.loads(trace.run.stdout.splitlines()[1])
    audit = Audit()
    finished = SimpleNamespace(tracer="gtrace", output="gtrace.sqlite", steps=[step])
    audit.loop(finished, "pipe", count)
    assert missing in " ".join(audit.faults) if missing else audit.faults == []


@pytest.mark.slow
def test_a_tiny_run_measures_every_tracer(bpf):
    require(os.geteuid() == 0, "perf and bpftrace need root")
    require(shutil.which("bpftrace"), "needs scripts/install-packages bench")
    stand_in.require()
    rows = ["syscall", "compile", "nvtx", "cupti", "storm", "spool", "convert", "memory", "sqlite"]
    table = run(ROOT / "tests/bench/run", *rows, "--rounds=1", "--scale=0.002").stdout
    figures = json.loads(Path("results.json").read_text())["figures"]
    assert [figure["row"] for figure in figures] == rows
    assert set(figures[0]["columns"]) == {"gtrace", "perf", "bpftrace", "floor"}
    assert "saw only" not in table and "0.002 times their proper size" in table
    assert sorted(os.listdir()) == ["results.json", "results.md"]


@pytest.mark.slow
def test_a_tiny_run_opens_a_page_and_merges_ranks(bpf):
    require(os.geteuid() == 0, "the benchmark needs root")
    require(shutil.which("bpftrace"), "needs scripts/install-packages bench")
    stand_in.require()
    run(ROOT / "tests/bench/run", "view", "merge", "--rounds=1", "--scale=0.002")
    figures = json.loads(Path("results.json").read_text())["figures"]
    assert [(figure["row"], figure["unit"]) for figure in figures] == [
        ("view", "MB"), ("view", "s"), ("merge", "x"), ("merge", "MB")]


@pytest.mark.slow
def test_a_tiny_run_reads_traces_of_launches_and_of_locks(bpf):
    require(os.geteuid() == 0, "the benchmark needs root")
    require(shutil.which("bpftrace"), "needs scripts/install-packages bench")
    stand_in.require()
    run(ROOT / "tests/bench/run", "launches", "locks", "why", "--rounds=1", "--scale=0.02")
    figures = json.loads(Path("results.json").read_text())["figures"]
    assert [figure["row"] for figure in figures] == [*["launches"] * 7, "locks", "why"]
    assert all(figure["what"].endswith("(stand-in)") for figure in figures[:7])
