"""How reports read: the formats, the overview, warnings and errors."""

import csv
import io
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import GTRACE, MS, gtrace, report
from timeline import Timeline, busy_timeline, long_kernel_name

# The bytes of a name, and how text and CSV show them.
AWKWARD_NAMES = {
    b"\x1b[2Jclear": r"\x1b[2Jclear",
    b"two\nlines": r"two\x0alines",
    b"caf\xe9": r"caf\xe9",
    "c1\u009b flip\u202e".encode(): r"c1\xc2\x9b flip\xe2\x80\xae",
    b'say "a,b" \\ %s': r'say "a,b" \ %s',
    b"</script>": "</script>",
}

ROWS = {"cpu": 8, "offcpu": 24, "osrt": 16, "syscalls": 16, "sched": 8, "locks": 8, "files": 8,
        "gpus": 1, "kernels": 8, "memops": 8, "cuda-api": 8, "launches": 8, "nvtx": 8,
        "ranks": 1}


def csv_rows(*arguments):
    text = gtrace("report", "--format", "csv", *arguments).stdout
    return list(csv.DictReader(io.StringIO(text)))


def table(text, title):
    """The rows under a title, each as a list of cells."""
    lines = text[text.index(title):].split("\n\n")[0].splitlines()[2:]
    rows = [line for line in lines if not line.startswith(("~ ", "> "))]
    return [[cell.strip() for cell in row.split("  ") if cell.strip()] for row in rows]


def test_csv_holds_what_json_does():
    busy_timeline()
    for name, rows in json.loads(gtrace("report", "--format", "json").stdout).items():
        assert len(rows) == ROWS[name]
        for row, fields in zip(rows, csv_rows(name), strict=True):
            assert list(fields) == list(row)
            for key, value in row.items():
                text = fields[key]
                assert value == (text if type(value) is str else json.loads(text or "null"))


def test_several_reports_make_one_csv_table():
    busy_timeline()
    rows = csv_rows()
    assert [row["report"] for row in rows] == [name for name in ROWS for _ in range(ROWS[name])]
    assert all(None not in row and None not in row.values() for row in rows)
    sched = next(row for row in rows if row["report"] == "sched")
    assert (sched["switches"], sched["total_ns"]) == ("1", "")


def test_long_names_are_shortened_in_text_alone():
    busy_timeline()
    assert report("kernels")[0]["name"] == csv_rows("kernels")[0]["name"] == long_kernel_name(8)
    assert table(gtrace("report", "kernels").stdout, "GPU kernels")[0] == [
        "22.2%", "560 us", "1", *["560 us"] * 4, "0",
        "elementwise_kernel<4, Functor8<float>, Array<char*, 3> >",
    ]


def test_estimates_are_marked_in_every_format():
    timeline = Timeline()
    timeline.counted(timeline.process(1, "job"), "read", 0, MS, [500] * 4000)
    whole, half = (gtrace("report", "syscalls", "--time", end).stdout for end in (",1ms", ",.5ms"))
    assert table(whole, "Syscalls")[0][1:6] == ["2.00 ms", "4,000", "0", "500 ns", "~500 ns"]
    assert table(half, "Syscalls")[0][1:3] == ["~1.00 ms", "~2,000"]
    assert whole.endswith("~ estimated\n")
    for rows, yes in [(report("syscalls", "--time", ",.5ms"), True),
                      (csv_rows("syscalls", "--time", ",.5ms"), "true")]:
        assert rows[0]["total_estimated"] == rows[0]["median_estimated"] == yes


@pytest.mark.parametrize("name, shown", AWKWARD_NAMES.items())
def test_awkward_names_stay_text(name, shown):
    timeline = Timeline()
    thread = timeline.process(1, name)
    timeline.meta(command=name)
    timeline.states(thread, 0, ("running", 5))
    timeline.nvtx(thread, name, 0, 5, domain=name)
    timeline.gpu_op(thread, name, 0, 5)
    timeline.diagnostic("warning", "odd", name)
    for arguments in (["report"], ["report", "sched"], ["report", "kernels"], ["script"]):
        result = gtrace(*arguments)
        assert shown in result.stdout
        assert (result.stdout + result.stderr).replace("\n", "").isprintable()
    assert csv_rows("nvtx")[0]["name"] == shown
    text = gtrace("report", "nvtx", "--format", "json").stdout
    assert json.loads(text)["nvtx"][0]["name"] == name.decode(errors="backslashreplace")
    assert text.replace("\n", "").isprintable() and "</" not in text


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1"])
def test_csv_defuses_formulas(name):
    timeline = Timeline()
    timeline.nvtx(timeline.process(1, "job"), name, 0, 5)
    assert csv_rows("nvtx")[0]["name"] == "'" + name


def test_warnings_are_summed_and_always_shown():
    timeline = busy_timeline()
    ranks = [timeline.process(pid, "rank") for pid in range(1, 6)]
    timeline.diagnostic("info", "note", "nothing is wrong")
    timeline.diagnostic("warning", "lost", "events were lost", count=1000, start=5)
    timeline.diagnostic("warning", "lost", "events were lost", count=234, start=9)
    for rank in ranks[:2]:
        timeline.diagnostic("warning", "tail", "the end is missing", rank)
    for rank in ranks:
        timeline.diagnostic("error", "broken", "CUPTI failed", rank, count=1)
    warnings = [
        "5 processes: CUPTI failed (count: 5) [broken]",
        "events were lost (count: 1,234) [lost]",
        "pid 1: the end is missing [tail]",
        "pid 2: the end is missing [tail]",
    ]
    overview = gtrace("report")
    assert overview.stderr == ""
    assert overview.stdout.splitlines()[:4] == [
        f"Error: {warnings[0]}", *(f"Warning: {line}" for line in warnings[1:])
    ]
    for flags in (["sched"], ["--format", "json"], ["--format", "csv", "--pid", "41001"]):
        result = gtrace("report", *flags)
        assert result.stderr.splitlines() == [f"gtrace: warning: {line}" for line in warnings]
        assert "lost" not in result.stdout


@pytest.mark.parametrize("arguments, reason", [
    (["sched", "--pid", "9"], "sched: no thread states match the filter; widen --pid"),
    (["sched", "--time", "1h,"], "sched: no thread states match the filter; widen --time"),
    (["sched", "--percent-limit", "90"], "sched: no row reaches --percent-limit"),
    (["syscalls"], "syscalls: the trace has no syscalls\n"),
    (["kernels"], "kernels: the trace has no GPU kernels: it was turned off"),
])
def test_an_empty_report_says_why(arguments, reason):
    timeline = Timeline()
    for pid in (1, 2):
        timeline.states(timeline.process(pid, "job"), 0, ("running", 5))
    timeline.diagnostic("info", "cuda-off", "it was turned off")
    result = gtrace("report", *arguments)
    assert result.stdout == ""
    assert result.stderr.startswith(f"gtrace: {reason}") and result.stderr.count("\n") == 1
    assert "GPU: it was turned off" in gtrace("report").stdout


def test_the_overview_fits_a_screen_and_agrees_with_the_reports():
    busy_timeline()
    text = gtrace("report").stdout
    assert text.startswith("Recorded: ./job\n1.00 s, 8 processes, 8 threads, 8 CPUs, 1 GPU")
    assert len(text.splitlines()) <= 40
    assert text.index("Functions, by samples") < text.index("OS runtime") < text.index("Processes")
    for name, title, rows in [("cpu", "Functions", 2), ("gpus", "GPUs, from", 1),
                              ("kernels", "GPU kernels", 3), ("cuda-api", "CUDA calls", 2),
                              ("nvtx", "NVTX", 2)]:
        whole = table(gtrace("report", name).stdout, title)
        assert [row[:4] + row[-1:] for row in table(text.split("Next:")[0], title)] == [
            row[:4] + row[-1:] for row in whole[:rows]
        ]


def test_the_overview_does_not_take_sleep_for_cost():
    timeline = Timeline()
    idler, writer = timeline.process(1, "idler"), timeline.process(2, "writer")
    timeline.states(idler, 0, ("running", 20), ("sleeping", 900), ("runnable", 30), ("running", 20),
                    ("blocked", 5))
    timeline.kept(idler, "poll", [(10, 950)])
    timeline.states(writer, 0, ("running", 100), ("blocked", 200), ("running", 100))
    timeline.kept(writer, "fsync", [(50, 300)])
    timeline.counted(writer, "write", 0, 50, [15, 15], errors=1)
    text = gtrace("report").stdout
    assert [row[-1] for row in table(text, "Processes")] == ["writer", "idler"]
    assert table(text, "Syscalls") == [
        ["100 ns", "200 ns", "0", "1", "0", "fsync"],
        ["30 ns", "0", "0", "2", "1", "write"],
        ["20 ns", "0", "900 ns", "1", "0", "poll"],
    ]
    assert table(gtrace("report", "--time", "200ns,320ns").stdout, "Syscalls") == [
        ["20 ns", "100 ns", "0", "1", "0", "fsync"],
        ["0", "0", "120 ns", "1", "0", "poll"],
    ]


def test_the_overview_does_not_take_a_yielded_cpu_for_running():
    timeline = Timeline()
    timeline.counted(timeline.process(1, "job"), "sched_yield", 0, 99 * MS, [1000] * 99 + [90 * MS])
    running = table(gtrace("report").stdout, "Syscalls")[0][0]
    assert re.fullmatch(r"~10\d us", running)


def test_the_overview_estimates_waits_from_a_sample_of_many_calls():
    timeline = Timeline()
    thread = timeline.process(1, "job")
    timeline.counted(thread, "read", 0, 600 * MS, [4000] * 120_000, kept=True)
    starts = "WITH n(at) AS (SELECT 0 UNION ALL SELECT at + 5000 FROM n LIMIT 120000)"
    timeline.db.executescript(f"""
        {starts} INSERT INTO syscall (thread_id, start_ns, tie, duration_ns, name_id)
        SELECT 1, at, 0, 4000, 1 FROM n;
        {starts} INSERT INTO thread_state (thread_id, start_ns, duration_ns, state)
        SELECT 1, at + 500, 3000, 3 FROM n""")
    running, blocked, sleeping, *counted = table(gtrace("report").stdout, "Syscalls")[0]
    assert [blocked, *counted] == ["~0", "120,000", "0", "read"]
    estimates_ms = [int(re.fullmatch(r"~(\d+) ms", cell)[1]) for cell in (running, sleeping)]
    assert estimates_ms == pytest.approx([120, 360], rel=0.02)


def test_the_overview_joins_a_crowd_of_processes():
    timeline = Timeline()
    for pid in range(1, 21):
        timeline.states(timeline.process(pid, "cc1" if pid > 2 else "ld"), 0, ("running", pid))
    assert [(row[0], *row[-2:]) for row in table(gtrace("report").stdout, "Processes")] == [
        ("207 ns", "-", "cc1 (18 processes)"), ("2 ns", "2", "ld"), ("1 ns", "1", "ld")
    ]


@pytest.mark.parametrize("arguments, cause", [
    ("report nonsense", "unknown report 'nonsense'"),
    ("report gtrace.sqlite", "-i FILE"),
    ("report --nonsense", "unknown flag --nonsense"),
    ("report --format xml", "'xml'"),
    ("report --names short", "'short'"),
    ("report --pid me", "'me'"),
    ("report --comm=", "empty"),
    ("report --time 1s", "'1s'"),
    ("report --time 1,2", "'1' is not a duration"),
    ("report --time 2s,1s", "is empty"),
    ("report --percent-limit nan", "'nan'"),
    ("report --percent-limit 101", "'101'"),
    ("report sched --sort total", "sched has percent running"),
    ("report sched --sort pid,", "unknown key ''"),
    ("report sched --sort pid:up", "'pid:up'"),
    ("report --sort total", "name a report"),
    ("report cpu --sort parent", "comm label dso sym srcline"),
    ("report sched -g", "no stacks"),
    ("report cpu -g --format csv", "CSV cannot"),
    ("report osrt --children", "cpu or offcpu"),
    ("export", "no format"),
    ("export --format svg", "'svg'"),
    ("export --format folded gtrace.sqlite", "-i FILE"),
    ("script gtrace.sqlite", "-i FILE"),
    ("script --tid", "--tid needs a value"),
])
def test_bad_usage_gets_one_line(arguments, cause):
    Timeline()
    result = gtrace(*arguments.split(), status=2)
    assert result.stdout == ""
    assert cause in result.stderr and ";" in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize("arguments", ["report", "report --format json", "script"])
@pytest.mark.parametrize("damaged", ["thread", "nvtx_range"])
def test_a_damaged_trace_gets_one_line_and_is_left_alone(arguments, damaged):
    db = busy_timeline().db
    page, size = db.execute(
        "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?", [damaged]
    ).fetchone()
    with open("gtrace.sqlite", "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    before = Path("gtrace.sqlite").read_bytes()
    result = gtrace(*arguments.split(), status=1)
    assert result.stdout == ""
    assert result.stderr.startswith("gtrace: gtrace.sqlite is damaged: ")
    assert ";" in result.stderr and result.stderr.count("\n") == 1
    assert Path("gtrace.sqlite").read_bytes() == before and os.listdir() == ["gtrace.sqlite"]


@pytest.mark.parametrize("verb", ["report", "script"])
def test_a_full_disk_is_a_failure(verb):
    busy_timeline()
    with open("/dev/full", "w") as full:
        result = subprocess.run([GTRACE, verb], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "No space left" in result.stderr


@pytest.mark.parametrize("verb", ["report", "script", "export"])
def test_the_examples_in_the_help_run(verb):
    busy_timeline()
    examples = gtrace(verb, "--help").stdout.split("Examples:\n")[1].splitlines()
    assert len(examples) >= 2
    for line in examples:
        gtrace(*line.strip().split("  ")[0].split(" >")[0].split(" |")[0].split()[1:])
