"""`gtrace diff`, and its gate. GPU figures in the small timelines are made up."""

import csv
import io
import json
import re
import shutil
import sqlite3
import sys
from collections import Counter
from pathlib import Path

import pytest

import ranks
import real_traces
import verbs
from harness import MS, ROOT, gtrace, pick
from stories import cast, subjects
from timeline import Timeline

US = 1000
REGRESSED, UNDECIDED = 3, 4
TABLES = ["run", "stalls", "kernels", "collectives", "memops", "nvtx", "cuda-api", "osrt"]
REPORTS = ["kernels", "memops", "nvtx", "cuda-api", "osrt"]
VERDICTS = {0: "passed", REGRESSED: "regressed", UNDECIDED: "undecided"}
BASE = {"gemm": [10 * MS] * 10}


def trace(path, wall=1000 * MS, kernels=BASE, span=900 * MS, **others):
    """Each of `kernels`, `copies`, `ranges`, `calls` and `waits` gives durations by name."""
    timeline = Timeline(path)
    timeline.meta(duration_ns=wall, stop_reason="job-exited")
    job = timeline.process(100, "job", exit_status=0)
    timeline.states(job, 0, ("running", wall))
    timeline.insert("gpu", id=1)
    if kernels:
        timeline.gpu_op(job, "last", span, 0, kind="memset")
    writers = {
        "kernels": timeline.gpu_op, "ranges": timeline.nvtx, "calls": timeline.cuda_call,
        "copies": lambda *row: timeline.gpu_op(*row, kind="memcpy"),
        "waits": lambda thread, name, *call: timeline.kept(thread, name, [call]),
    }
    for kind, names in {"kernels": kernels, **others}.items():
        start = 0
        for name, durations in names.items():
            for duration in durations:
                writers[kind](job, name, start, duration)
                start += duration
    return timeline


def diff(*flags, a="a", b="b"):
    return json.loads(gtrace("diff", a, b, "--format", "json", *flags).stdout)


def by_name(rows, *keys):
    return dict(zip(pick(rows, "name"), pick(rows, *keys)))


def gate(*flags, percent=5):
    """The exit status, the rows that tripped, and the doubts that stand."""
    result = gtrace("diff", "a", "b", "--format", "json", "--fail-above", f"{percent}%", *flags,
                    status=None)
    tables = json.loads(result.stdout)
    assert tables.pop("verdict") == VERDICTS[result.returncode]
    doubts = [doubt["code"] for doubt in tables.pop("doubts") if not doubt["ignored"]]
    tripped = {row["name"]: row["tripped"]
               for rows in tables.values() for row in rows if row["tripped"]}
    assert all(f"[{code}]" in result.stderr for code in doubts)
    return result.returncode, tripped, doubts


PASSED = 0, {}, []


def test_every_table_says_what_is_slower_faster_new_and_gone():
    before = {"slow": [10 * MS] * 2, "fast": [40 * MS], "same": [30 * MS], "gone": [5 * MS]}
    after = {"slow": [15 * MS] * 3, "fast": [10 * MS], "same": [30 * MS + 7], "new": [6 * MS]}
    for path, names in ("a", before), ("b", after):
        trace(path, **dict.fromkeys(("kernels", "copies", "ranges", "calls", "waits"), names))
    tables = diff()
    assert list(tables) == ["verdict", *TABLES, "doubts"] and tables["verdict"] is None
    for name in REPORTS:
        assert pick(tables[name], "name", "change", "delta_ns", "delta_percent", "a_count",
                    "b_count", "a_avg_ns", "b_avg_ns", "avg_percent") == [
            ("fast", "faster", -30 * MS, -75, 1, 1, 40 * MS, 10 * MS, -75),
            ("slow", "slower", 25 * MS, 125, 2, 3, 10 * MS, 15 * MS, 50),
            ("new", "new", 6 * MS, None, None, 1, None, 6 * MS, None),
            ("gone", "gone", -5 * MS, None, 1, None, 5 * MS, None, None),
            ("same", "same", 7, 0, 1, 1, 30 * MS, 30 * MS + 7, 0),
            *[("last", "same", 0, None, 1, 1, 0, 0, None)] * (name == "memops")], name
    assert by_name(tables["run"], "a_total_ns", "b_total_ns") == {
        "wall time": (1000 * MS,) * 2, "CPU time": (1000 * MS,) * 2, "GPU span": (900 * MS,) * 2,
        "GPU work": (190 * MS, 182 * MS + 14)}


def test_text_shows_the_changes_and_a_named_table_shows_all():
    steady = {f"steady{n}": [MS] for n in range(12)}
    trace("a", kernels=BASE | steady, calls=steady)
    trace("b", kernels={"gemm": [12 * MS] * 10} | steady, calls=steady)
    result = gtrace("diff", "a", "b")
    assert result.stdout.startswith("A: a  (./job)\nB: b  (./job)\n") and result.stderr == ""
    assert re.search(r"\nslower +\+20.0 ms +\+20.0% +100 ms +120 ms .* gemm\n", result.stdout)
    assert "GPU kernels (1 of 13 rows)" in result.stdout and "steady" not in result.stdout
    assert result.stdout.endswith("No change beyond noise in cuda-api, memops.\n")
    named = gtrace("diff", "a", "b", "kernels").stdout
    assert named.count("steady") == 12 and "wall time" not in named


def test_text_leaves_out_names_that_come_and_go_under_the_floor():
    trace("a", waits={"read": [50 * MS], "puts": [50 * US]}, calls={"old": [US]})
    trace("b", waits={"read": [50 * MS], "qsort": [50 * US], "flock": [9 * MS]})
    text = gtrace("diff", "a", "b").stdout
    assert "(1 of 4 rows)" in text and "flock" in text
    assert "No change beyond noise in cuda-api, kernels" in text
    assert "qsort" in gtrace("diff", "a", "b", "osrt").stdout


def test_causes_are_those_that_why_finds():
    for path, held in ("a", 30), ("b", 0):
        main, holder = cast(Timeline(path), "main", "holder")
        holder.runs(held + 1).end()
        (main.locks(held, by=holder) if held else main.sleeps(4)).runs(10 + held).end()
    assert by_name(diff()["stalls"], "change", "a_total_ns", "b_total_ns") == {
        "lock": ("gone", 30 * MS, None), "cpu": ("faster", 40 * MS, 10 * MS),
        "sleep": ("new", None, 4 * MS)}
    assert by_name(diff("--comm", "holder")["stalls"], "delta_ns") == {"cpu": -30 * MS}


def test_filters_apply_to_both_traces():
    for path, pid, length in ("a", 200, 2 * MS), ("b", 300, 3 * MS):
        timeline = trace(path, ranges={"other": [MS]})
        worker = timeline.process(pid, "worker")
        timeline.states(worker, 10 * MS, ("running", 20 * length))
        for n in range(4):
            timeline.nvtx(worker, "step", 10 * MS * (n + 1), length)
    for flags in "--comm worker", "--pid 200,300", "--tid 200,300":
        tables = diff(*flags.split())
        assert by_name(tables["nvtx"], "delta_ns") == {"step": 4 * MS} and not tables["kernels"]
        assert by_name(tables["run"], "delta_ns")["wall time"] == 20 * MS
    # The range that is cut counts in the total, and not in the average.
    assert by_name(diff("--time", "31ms,")["nvtx"], "a_total_ns", "b_total_ns", "b_avg_ns") == {
        "step": (3 * MS, 5 * MS, 3 * MS)}


def test_base_names_join_a_kernel_whose_types_changed():
    trace("a", kernels={"void ns::gemm<float>(int)": [MS]})
    trace("b", kernels={"void ns::gemm<half>(int)": [2 * MS]})
    assert pick(diff()["kernels"], "change") == ["new", "gone"]
    assert by_name(diff("--names", "base")["kernels"], "change") == {"gemm": "slower"}


SMALL = {f"k{n}": [MS] for n in range(100)}


@pytest.mark.parametrize("before, after, tripped", [
    pytest.param({}, {}, {}, id="no-change"),
    pytest.param({}, {"wall": 1050 * MS, "kernels": {"gemm": [10_500 * US] * 10}}, {},
                 id="exactly-the-limit"),
    pytest.param({}, {"wall": 1051 * MS}, {"wall time": "total"}, id="a-longer-run"),
    pytest.param({"wall": 60_000 * MS}, {"wall": 60_090 * MS, "span": 990 * MS},
                 {"GPU span": "total"}, id="stalls-behind-a-long-start"),
    pytest.param({"kernels": BASE | {"norm": [US * 100] * 20}},
                 {"kernels": BASE | {"norm": [US * 110] * 20}}, {"norm": "total"},
                 id="a-minor-kernel"),
    pytest.param({"kernels": BASE | {"tiny": [2 * US]}, "ranges": {"tiny": [2 * US]}},
                 {"kernels": BASE | {"tiny": [20 * US]}, "ranges": {"tiny": [20 * US]}}, {},
                 id="microseconds-are-noise"),
    pytest.param({"kernels": BASE | {"tiny": [2 * US] * 200}},
                 {"kernels": BASE | {"tiny": [3 * US] * 200}}, {"tiny": "total"},
                 id="unless-they-add-up"),
    pytest.param({"kernels": SMALL}, {"kernels": dict.fromkeys(SMALL, [1080 * US])},
                 {"GPU work": "total"}, id="each-below-the-floor"),
    pytest.param({"copies": {"copy": [MS] * 2}}, {"copies": {"copy": [MS] * 3}}, {"copy": "total"},
                 id="more-of-the-same"),
    pytest.param({}, {"kernels": {"gemm": [12 * MS] * 5}}, {"gemm": "avg"}, id="fewer-but-slower"),
    pytest.param({"kernels": BASE | {"tiny": [2 * US] * 200}},
                 {"kernels": BASE | {"tiny": [20 * US]}}, {}, id="one-slow-call-left-of-many"),
    pytest.param({"ranges": {"step": [50 * MS] * 4}}, {"ranges": {"step": [55 * MS] * 4}},
                 {"step": "total"}, id="a-range"),
    pytest.param({}, {"kernels": BASE | {"extra": [2 * MS], "speck": [US]}}, {"extra": "new"},
                 id="a-new-kernel"),
    pytest.param({"kernels": BASE | {"old": [9 * MS]}}, {"kernels": BASE | {"new": [9 * MS]}}, {},
                 id="a-renamed-kernel"),
    pytest.param({"kernels": BASE | {"old": [9 * MS]}}, {"kernels": BASE | {"new": [11 * MS]}},
                 {"new": "new"}, id="renamed-and-slower"),
    pytest.param({"ranges": {"step": [MS]}}, {"ranges": {"step": [MS], "more": [500 * MS]}}, {},
                 id="a-new-annotation"),
    pytest.param({"calls": {"sync": [100 * MS]}, "waits": {"poll": [100 * MS]}},
                 {"calls": {"sync": [300 * MS]}, "waits": {"poll": [300 * MS]}}, {},
                 id="waits-that-cost-nothing"),
])
def test_what_trips_the_gate(before, after, tripped):
    trace("a", **before)
    trace("b", **after)
    assert gate() == (REGRESSED if tripped else 0, tripped, [])


@pytest.mark.parametrize("name", ["ncclDevKernel_AllReduce_Sum_f32", "void ncclKernel<0>()"])
def test_a_rank_that_got_faster_and_so_waits_longer_in_nccl_passes(name):
    trace("a", kernels=BASE | {name: [2 * MS] * 10})
    trace("b", kernels={"gemm": [9 * MS] * 10, name: [9 * MS] * 10})
    assert gate() == gate("kernels") == gate("run") == PASSED
    assert by_name(diff()["collectives"], "change") == {name: "slower"}
    assert gate("collectives") == (REGRESSED, {name: "total"}, [])


def test_named_tables_are_the_ones_gated():
    trace("a", calls={"malloc": [10 * MS], "query": [2 * US]}, waits={"read": [10 * MS] * 4})
    trace("b", wall=2000 * MS, calls={"malloc": [20 * MS], "query": [90 * US]},
          waits={"read": [30 * MS]})
    assert gate("kernels") == gate("osrt") == PASSED
    assert gate("cuda-api") == (REGRESSED, {"malloc": "total"}, [])
    assert gate("cuda-api", "--noise-floor", "11ms") == PASSED
    assert gate("cuda-api", "--noise-floor", "0")[1] == {"malloc": "total", "query": "total"}


def test_the_floor_does_not_overrule_a_strict_gate():
    trace("a")
    trace("b", wall=1003 * MS)
    assert gate(percent=0.2) == (REGRESSED, {"wall time": "total"}, [])
    assert gate(percent=0.4) == PASSED


@pytest.mark.parametrize("format", ["text", "csv", "json"])
def test_a_failure_names_what_tripped(format):
    trace("a", kernels=BASE | {"rare": [MS] * 2})
    trace("b", kernels={"gemm": [11 * MS] * 10, "rare": [1500 * US], "extra": [MS]})
    result = gtrace("diff", "a", "b", "--fail-above", "5%", "--format", format, status=REGRESSED)
    assert result.stderr.splitlines() == [
        "gtrace: the gate failed: B is over 5% slower in 4 of 7 gated rows:",
        "gtrace:   run: GPU work: total 102 ms -> 112 ms (+10.3%)",
        "gtrace:   kernels: gemm: total 100 ms -> 110 ms (+10.0%)",
        "gtrace:   kernels: extra: new, 1.00 ms",
        "gtrace:   kernels: rare: avg 1.00 ms -> 1.50 ms (+50.0%)"]
    assert "gemm" in result.stdout and gtrace("diff", "a", "b").stderr == ""


@pytest.mark.parametrize("side", "ab")
@pytest.mark.parametrize("severity, code", [
    ("warning", "cupti-lost"), ("warning", "cut-short"), ("error", "of-a-later-release"),
    ("info", "gpu-head-missing"), ("info", "injection-taken")])
def test_a_loss_leaves_the_gate_undecided_until_it_is_accepted(side, severity, code):
    {path: trace(path) for path in "ab"}[side].diagnostic(severity, code, "some is lost", count=9)
    assert gate() == gate("--ignore", code[:-1]) == (UNDECIDED, {}, [code])
    assert gate("--ignore", f"other,{code}") == PASSED
    warning = f"gtrace: warning: {side.upper()}: some is lost (count: 9) [{code}]\n"
    assert gtrace("diff", "a", "b").stderr == warning
    assert warning in gtrace("diff", "a", "b", "--fail-above", "5%", "--ignore", code).stderr
    undecided = gtrace("diff", "a", "b", "--fail-above", "5%", status=UNDECIDED)
    assert f"--ignore {code}\n" in undecided.stderr


def test_a_regression_outranks_a_doubt_and_lost_stacks_are_no_doubt():
    trace("a").diagnostic("warning", "stacks-thinned", "stacks are missing")
    trace("b", wall=2000 * MS).diagnostic("warning", "nvtx-lost", "ranges are missing")
    assert gate() == (REGRESSED, {"wall time": "total"}, ["nvtx-lost"])


def test_a_job_that_crashed_early_does_not_pass():
    trace("a").process(101, "helper", ppid=100, exit_status=1)
    trace("b", wall=950 * MS).db.execute("UPDATE process SET exit_status = 139")
    assert gate() == (UNDECIDED, {}, ["job-failed"])


def test_a_pid_on_another_host_does_not_hide_a_rank_that_crashed():
    trace("a")
    timeline = trace("b")
    timeline.db.execute("UPDATE process SET host = 'node0'")
    timeline.process(101, "job", host="node1", ppid=100, exit_status=139)
    assert gate() == (UNDECIDED, {}, ["job-failed"])


def test_a_merge_that_lacks_a_rank_does_not_pass():
    for rank in range(3):
        ranks.train(f"rank{rank}", rank, 10, 10)
    gtrace("merge", "rank0", "rank1", "rank2", "-o", "a")
    gtrace("merge", "rank0", "rank1", "-o", "b")
    assert gate() == (UNDECIDED, {}, ["ranks-differ"])
    assert "is 3 in A and 2 in B" in gtrace("diff", "a", "b").stderr
    assert gate("--rank", "0,1") == PASSED


@pytest.mark.parametrize("after, flags, doubts", [
    ({"kernels": {}}, "", ["no-common-kernels"]),
    ({"kernels": {"other": [MS]}}, "", ["no-common-kernels"]),
    ({}, "kernels nvtx", ["no-common-nvtx"]),
    ({}, "--comm nobody", ["nothing-comparable"]),
    ({}, "--time 5s,", ["nothing-comparable"]),
    ({}, "--noise-floor 10s", ["nothing-comparable"]),
])
def test_nothing_comparable_does_not_pass(after, flags, doubts):
    trace("a")
    trace("b", **after)
    assert gate(*flags.split()) == (UNDECIDED, {}, doubts)


def test_empty_traces_do_not_pass():
    Timeline("a")
    Timeline("b")
    assert gate() == (UNDECIDED, {}, ["nothing-comparable"])


def test_in_a_fixed_window_more_work_is_no_regression_and_slower_work_is():
    trace("a").meta(stop_reason="duration")
    trace("b", kernels={"gemm": [10 * MS] * 20})
    assert gate() == (UNDECIDED, {}, ["fixed-window"])
    assert gate("--ignore", "fixed-window") == PASSED
    Path("b").unlink()
    trace("b", kernels={"gemm": [12_500 * US] * 8})
    assert gate() == (REGRESSED, {"gemm": "avg"}, ["fixed-window"])


@pytest.mark.parametrize("meta", [
    {"stop_reason": "signal"}, {"stop_reason": "dump"}, {"window_offset_ns": 1}], ids=str)
def test_what_else_makes_a_fixed_window(meta):
    trace("a")
    trace("b").meta(**meta)
    assert gate() == (UNDECIDED, {}, ["fixed-window"])


def test_a_time_with_an_end_is_a_fixed_window():
    trace("a")
    trace("b")
    assert gate("--time", ",500ms") == (UNDECIDED, {}, ["fixed-window"] * 2)
    assert gate("--time", "10ms,") == gate("--time", ",1s") == PASSED


def test_per_compares_runs_of_different_lengths():
    trace("a", ranges={"step": [90 * MS] * 10}).meta(stop_reason="duration")
    trace("b", 2000 * MS, {"gemm": [10 * MS] * 20}, 1800 * MS, ranges={"step": [90 * MS] * 20})
    assert gate("--per", "step") == PASSED
    assert by_name(diff("--per", "step")["kernels"], "b_total_ns", "b_count", "estimated") == {
        "gemm": (100 * MS, 10, True)}
    assert "from its 20 of 'step' to A's 10." in gtrace("diff", "a", "b", "--per", "step").stdout
    Path("b").unlink()
    trace("b", kernels={"gemm": [10 * MS] * 8}, span=720 * MS, ranges={"step": [90 * MS] * 8})
    assert gate("--per", "step") == (REGRESSED, {"wall time": "total"}, [])
    assert "a has no range named 'x'" in gtrace("diff", "a", "b", "--per", "x", status=1).stderr


@pytest.mark.parametrize("name", [b"</script>", b"=1+1", b"\xff\"'\x1b[2J,%s"])
def test_names_stay_text(name):
    for path, length in ("a", MS), ("b", 9 * MS):
        timeline = trace(path, **dict.fromkeys(("kernels", "ranges", "waits"), {name: [length]}))
        timeline.meta(command=name)
        timeline.diagnostic("warning", "cuda-lost", name)
    outputs = {format: gtrace("diff", "a", "b", "--fail-above", "5%", "--format", format, status=3)
               for format in ("text", "csv", "json")}
    for result in outputs.values():
        assert (result.stdout + result.stderr).replace("\n", "").isprintable()
    text, tables = name.decode(errors="backslashreplace"), json.loads(outputs["json"].stdout)
    assert [pick(tables[key], "name") for key in ("kernels", "nvtx", "osrt")] == [[text]] * 3
    assert "</" not in outputs["json"].stdout
    rows = list(csv.DictReader(io.StringIO(outputs["csv"].stdout), strict=True))
    shown = text.replace("\x1b", "\\x1b").replace("=", "'=")
    assert Counter(row["report"] for row in rows if row["name"] == shown) == {
        "kernels": 1, "nvtx": 1, "osrt": 1}


@pytest.mark.parametrize("arguments, status, cause", [
    ("a", 2, "two traces"), ("a a a", 2, "unknown table 'a'"), ("a a --format xml", 2, "'xml'"),
    ("a a --fail-above 0.05", 2, "as in 5%"), ("a a --fail-above -1%", 2, "'-1%'"),
    ("a a --fail-above nan%", 2, "'nan%'"), ("a a --noise-floor 5", 2, "unit"),
    ("a a --ignore x --ignore y", 2, "once"), ("a a --names short", 2, "'short'"),
    ("a missing", 1, "missing"), ("text a", 1, "not a gtrace trace"),
])
def test_bad_input_gets_one_line(arguments, status, cause):
    trace("a")
    Path("text").write_text("foreign")
    result = gtrace("diff", *arguments.split(), status=status)
    assert result.stdout == ""
    assert cause in result.stderr and ";" in result.stderr and result.stderr.count("\n") == 1


def test_the_examples_in_the_help_and_the_manual_run():
    trace("gtrace.sqlite", ranges={"step": [90 * MS] * 10}, calls=BASE, waits=BASE)
    for name in "gtrace.sqlite.old", "main.sqlite", "new.sqlite":
        shutil.copy("gtrace.sqlite", name)
    texts = verbs.help_of("diff"), (ROOT / "docs" / "diff.md").read_text()
    for text in texts:
        examples = re.findall(r"^ *gtrace (diff \S+sqlite.*?)(?:  .*)?$", text, re.MULTILINE)
        assert len(examples) >= 3
        for example in examples:
            gtrace(*example.split())
    assert verbs.listed_in(texts[0]) == TABLES
    for key in diff(a="main.sqlite", b="new.sqlite")["nvtx"][0]:
        assert f"`{key}`" in texts[1]


def check_totals_are_the_reports(a, b, *flags):
    tables = diff(*flags, a=a, b=b)
    for side, path in ("a", a), ("b", b):
        expected = json.loads(
            gtrace("report", *REPORTS, "-i", path, "--format", "json", *flags).stdout)
        expected["stalls"] = [{"name": cause["cause"], "total_ns": cause["ns"]}
                              for each in subjects("-i", path, *flags) for cause in each["causes"]]
        for name, rows in expected.items():
            wanted, found = Counter(), Counter()
            for row in rows:
                wanted[row.get("domain"), row["name"]] += row["total_ns"]
            for row in tables[name] + tables["collectives"] * (name == "kernels"):
                found[row.get("domain"), row["name"]] += row[f"{side}_total_ns"] or 0
            assert +found == +wanted, name
    return tables


@pytest.mark.parametrize("flags", ["", "--time 300ms,800ms"])
def test_two_real_ranks(flags):
    for path, name in zip("ab", real_traces.RANKS):
        real_traces.imported(real_traces.path(name), path)
    assert len(check_totals_are_the_reports("a", "b", *flags.split())["kernels"]) > 50
    assert gate(*flags.split())[0] == REGRESSED


@pytest.mark.slow
@pytest.mark.parametrize("name", real_traces.ALL)
def test_a_real_trace_passes_against_itself_and_fails_once_a_kernel_is_slower(name):
    real_traces.imported(real_traces.path(name), "a")
    shutil.copy(real_traces.path(name), "b")
    assert gate(percent=0) == PASSED
    if name == real_traces.GRAPH:
        return  # its kernels take 8 us in all
    tables = check_totals_are_the_reports("a", "b")
    assert {row["change"] for key in TABLES for row in tables[key]} == {"same"}
    top = max(tables["kernels"], key=lambda row: row["a_total_ns"])["name"]
    shutil.copy("a", "b")
    with sqlite3.connect("b") as db:
        db.execute("""UPDATE gpu_op_summary SET total_ns = total_ns * 107 / 100
                      WHERE name_id IN (SELECT id FROM string WHERE text = ?)""", [top])
    assert gate("kernels") == (REGRESSED, {top: "total"}, [])


def test_a_recorded_job_that_sleeps_longer_fails_and_one_that_crashes_cannot_pass(bpf):
    gtrace("record", "-o", "a", "--", "sleep", 0.01)
    gtrace("record", "-o", "b", "--", "sleep", 1)
    assert gate()[:2] == (REGRESSED, {"wall time": "total"})
    tables = check_totals_are_the_reports("a", "b")
    assert pick(tables["stalls"], "name", "change")[0] == ("sleep", "slower")
    assert "nanosleep" in tables["osrt"][0]["name"]
    Path("b").rename("a")
    gtrace("record", "-o", "b", "--", "false", status=1)
    assert gate() == (UNDECIDED, {}, ["job-failed"])


@pytest.mark.slow
def test_the_examples_cure_takes_its_lock_away(bpf):
    for path, flags in ("a", []), ("b", ["--fixed"]):
        gtrace("record", "-o", path, "--", sys.executable, ROOT / "examples" / "log_archiver.py",
               *flags)
    tables = check_totals_are_the_reports("a", "b")
    assert by_name(tables["stalls"], "change")["lock"] in ("gone", "faster")
    assert by_name(tables["osrt"], "change", "a_count", "b_count")["flock"] == ("faster", 45, 45)
