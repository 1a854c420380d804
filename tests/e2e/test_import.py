"""Importing other tools' traces: what comes across, and what is said about bad ones."""

import gzip
import json
import os
import random
from pathlib import Path

import pytest

import foreign
from foreign import NSYS_TABLES, event, pytorch_events, pytorch_trace, write, write_nsys
from harness import BUILD, Trace, gtrace, pick, report, run
from real_traces import imported

SANITIZED = BUILD / "gtrace-sanitized"

OPS = """SELECT o.pid, g.name, kind, o.name, o.start_ns, o.end_ns, c.tid, c.name
         FROM gpu_ops o JOIN gpus g USING (gpu_id) LEFT JOIN cuda_calls c USING (call_id)
         ORDER BY o.start_ns"""
SHAPE = """SELECT grid_x, grid_y, grid_z, block_x, block_y, block_z, registers,
               static_shared_bytes, dynamic_shared_bytes FROM gpu_ops WHERE name GLOB ?"""
MEMORY = "SELECT bytes, source_memory, destination_memory FROM gpu_ops WHERE bytes"
RANGES = "SELECT domain, name, start_ns, end_ns, depth FROM nvtx_ranges ORDER BY 1, 3, 5"


def warnings(trace):
    return dict(trace.rows("SELECT code, count FROM diagnostics WHERE severity != 'info'"))


def test_nsys_cuda():
    trace = imported(write_nsys(), program=SANITIZED)
    assert trace.rows(OPS) == [
        (100, "One", "kernel", "void scale<float>(float *)", 2000, 2500, 100, "cudaLaunchKernel"),
        (200, "Zero", "kernel", "fill", 2100, 2200, 200, "cudaLaunchKernel"),
        (100, "One", "graph", "graph", 2600, 2700, 100, "cudaGraphLaunch_v10000"),
        (100, "One", "memcpy", "memcpy Host-to-Device", 2800, 2900, 101, "cuMemcpyHtoDAsync_v2"),
        (100, "One", "memset", "memset", 3000, 3100, 101, "cudaMemsetAsync"),
    ]
    assert trace.rows(SHAPE, "*scale*") == [tuple(range(1, 10))]
    assert trace.rows(MEMORY) == [(4096, "pageable", "device"), (64, None, None)]
    assert trace.rows("SELECT api, count(*), max(ret) FROM cuda_calls GROUP BY 1") == [
        ("driver", 1, 0), ("runtime", 5, 600)
    ]
    assert trace.rows("SELECT kind, stream, event FROM gpu_syncs") == [("event", None, 3)]
    assert trace.rows("SELECT uuid, host FROM gpus") == [("GPU-1-1", "node7"), ("GPU-0-0", "node7")]
    assert trace.meta("duration_ns") == 5000 and not warnings(trace)


def test_nsys_nvtx():
    trace = imported(write_nsys())
    assert trace.rows(RANGES) == [
        (None, "epoch", 0, 5000, 0), (None, "step", 900, 4100, 1), (None, "inner", 950, 1150, 2),
        ("loader", "batch", 1000, 1050, 0), ("loader", "request", 1100, 4200, None),
    ]
    assert trace.rows("SELECT name, unfinished FROM nvtx_ranges WHERE unfinished") == [("epoch", 3)]
    assert trace.value(
        "SELECT t.tid FROM nvtx_ranges r JOIN threads t ON t.thread_id = end_thread_id"
        " WHERE style = 'start-end'") == 102
    assert trace.rows("SELECT tid, time_ns, name, domain FROM nvtx_marks") == [
        (101, 1234, "checkpoint", "domain 5")
    ]
    assert trace.rows("SELECT comm, label FROM threads WHERE tid = 101") == [
        ("pt_autograd_0", "copier")
    ]


def test_nsys_cpu():
    trace = imported(write_nsys())
    trace.check_states()
    assert trace.rows("SELECT function, start_ns, end_ns, ret FROM syscalls") == [
        ("fread", 100, 800, None), ("read", 200, 700, None)
    ]
    frames = "SELECT kind, f.function, module, address FROM {} JOIN stack_frames f USING (stack_id)"
    assert trace.rows(frames.format("syscalls") + " ORDER BY depth") == [
        ("native", "fread", "/lib/libc.so.6", None), ("native", None, "/bin/train", 0x4010),
        ("truncated", None, None, None),
    ]
    assert trace.rows(frames.format("samples")) == [("kernel", "schedule", "[kernel]", None)]
    # The switch out between 650 and 900 is missing, and scheduler events end at 4300.
    assert trace.rows("SELECT start_ns, end_ns, cpu FROM thread_states WHERE state != 'unknown'"
                      ) == [(60, 250, 3), (900, 4300, 2)]


def test_time_in_an_unknown_state_is_not_shown_as_running():
    overview = gtrace("report", "-i", write_nsys(tables={"OSRT_API": NSYS_TABLES["OSRT_API"]}))
    assert "fread" in overview.stdout and "Syscalls, by time on a CPU" not in overview.stdout
    assert "GPU: the imported file has no CUDA activity" in overview.stdout


@pytest.mark.parametrize("shift, zero", [(-1000, 940), (1_700_000_000_000_000_000, 100)])
def test_nsys_times_that_do_not_start_at_zero(shift, zero):
    shifted = "".join(
        f"UPDATE {table} SET {column} = {column} + {shift};"
        for table, (heading, *_) in NSYS_TABLES.items()
        for column in ("start", "end") if column in heading.split())
    trace = imported(write_nsys(then=shifted))
    assert trace.value("SELECT min(start_ns) FROM gpu_ops") == 2000 + min(shift, 0) + zero
    assert trace.meta("start_wall_ns") == 1_700_000_000_000_000_000 - zero


def test_any_nsys_table_or_column_may_be_missing():
    for missing in NSYS_TABLES:
        tables = {name: table for name, table in NSYS_TABLES.items() if name != missing}
        trace = imported(write_nsys(tables=tables))
        kernels = trace.value("SELECT count(*) FROM gpu_ops WHERE kind = 'kernel'")
        assert kernels == (0 if missing.endswith("KERNEL") else 2), missing
    trace = imported(write_nsys(then="ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL DROP COLUMN gridX"))
    assert trace.rows(SHAPE, "fill") == [(None,) * 9]


def test_a_view_in_the_file_is_not_run():
    trace = imported(write_nsys(then="""DROP TABLE SCHED_EVENTS; CREATE VIEW SCHED_EVENTS AS
        WITH RECURSIVE forever (start) AS (SELECT 1 UNION ALL SELECT start + 1 FROM forever)
        SELECT start FROM forever"""))
    assert "states-unavailable" in trace.diagnostics()


def test_events_with_bad_times_are_counted():
    trace = imported(write_nsys(then="""UPDATE CUPTI_ACTIVITY_KIND_MEMSET SET end = start - 1;
        UPDATE CUPTI_ACTIVITY_KIND_MEMCPY SET start = NULL;
        UPDATE CUPTI_ACTIVITY_KIND_GRAPH_TRACE SET end = 9223372036854775807"""))
    assert warnings(trace) == {"import-skipped": 3}
    assert trace.column("SELECT DISTINCT kind FROM gpu_ops") == ["kernel"]


def check_pytorch_work(trace):
    assert [row[2:] for row in trace.rows(OPS)] == [
        ("kernel", "gemm", 30250, 50750, 41, "cuLaunchKernel"),
        ("memcpy", "memcpy Device-to-Host", 60000, 62000, 41, "cudaMemcpyAsync"),
    ]
    assert trace.rows(RANGES) == [
        ("cpu_op", "aten::linear", 10000, 25000, 0), ("cpu_op", "aten::addmm", 10000, 25000, 1),
        ("cpu_op", "aten::to", 25000, 75000, 0),
        ("user_annotation", "ProfilerStep#1", 0, 100000, 0),
    ]
    assert not warnings(trace)


def test_pytorch():
    trace = imported(write(pytorch_trace()), program=SANITIZED)
    check_pytorch_work(trace)
    assert trace.rows(SHAPE, "gemm") == [(1, 2, 3, 4, 5, 6, 7, 8, 0)]
    assert trace.rows(MEMORY) == [(512, "device", "pageable")]
    assert trace.rows("SELECT name, multiprocessors FROM gpus") == [("One", 80)]
    assert trace.rows("SELECT pid, comm, host, rank FROM processes") == [
        (40, "trainer", "node7", 3)
    ]
    assert trace.rows("SELECT tid, comm FROM threads ORDER BY 1") == [
        (41, "pt_main (0)"), (2**32 - 5, "trainer")
    ]
    assert trace.rows("SELECT kind, stream, call_id NOT NULL FROM gpu_syncs") == [("stream", 7, 1)]
    assert trace.meta("start_wall_ns") == 1_700_000_000_000_100_000


def in_the_old_style():
    renamed = {"cpu_op": "Operator", "cuda_runtime": "Runtime", "cuda_driver": "Runtime",
               "kernel": "Kernel", "gpu_memcpy": "Memcpy"}
    return pytorch_trace([
        e | {"cat": renamed.get(e.get("cat"), e.get("cat")), "pid": str(e["pid"]),
             "tid": "stream 7" if e["tid"] == 7 else str(e["tid"])}
        for e in pytorch_events()
    ])


@pytest.mark.parametrize("make", [
    in_the_old_style,
    lambda: json.dumps(pytorch_events()),
    lambda: json.dumps(json.loads(pytorch_trace()), sort_keys=True),
    lambda: "\ufeff\r\n" + pytorch_trace().replace("\n", "\r\n"),
    lambda: pytorch_trace().replace("130.25", "1.3025e+2").replace("20.5", '"20500E-3"'),
    lambda: gzip.compress(pytorch_trace().encode()),
    lambda: pytorch_trace().encode().replace(b"trainer", b'tr\xff\x01\niner \\" inf'),
    lambda: pytorch_trace().replace('"bytes"', '"memory bandwidth (GB/s)": inf, "bytes"'),
])
def test_other_spellings_of_a_pytorch_trace(make):
    check_pytorch_work(imported(write(make())))


def test_times_since_1970_keep_their_nanoseconds():
    events = [event("cpu_op", "op", 1, 1, f"@{n}", "@d") for n in range(2)]
    text = json.dumps([*events, event("kernel", "never ended", 0, 7, 0, 0)])
    numbers = {"0": "1712345678901234.567", "1": "1712345678901234.569", "d": "0.001"}
    for mark, number in numbers.items():
        text = text.replace(f'"@{mark}"', number)
    trace = imported(write(text))
    assert trace.rows("SELECT start_ns, end_ns FROM nvtx_ranges") == [(0, 1), (2, 3)]
    assert trace.meta("start_wall_ns") == 1712345678901234567
    assert warnings(trace) == {"import-skipped": 1}


def test_an_event_with_no_times_does_not_move_the_start():
    trace = imported(write(pytorch_trace([*pytorch_events(), event("kernel", "k", 1, 7, 0, 0)])))
    assert trace.meta("duration_ns") == 100_000 and warnings(trace) == {"import-skipped": 1}


def test_the_autograd_profiler_has_names_for_ids_and_no_categories():
    events = [event(None, "aten::mul", "CPU functions", tid, 1, 1) for tid in "aab"]
    trace = imported(write(json.dumps(events)))
    assert trace.column("SELECT comm FROM processes") == ["CPU functions"]
    assert trace.rows(
        "SELECT comm, domain, count(*) FROM nvtx_ranges JOIN threads USING (thread_id)"
        " GROUP BY thread_id ORDER BY 1") == [("a", "cpu_op", 2), ("b", "cpu_op", 1)]


@pytest.mark.parametrize("name, missing", [
    ("osrt", "syscalls: not in the imported file"), ("offcpu", "no scheduler events"),
    ("locks", "not in the imported file"), ("files", "not in the imported file"),
])
def test_an_empty_report_blames_the_source(name, missing):
    assert missing in gtrace("report", "-i", write(pytorch_trace()), name).stderr


SOURCES = {
    "run 1?%.sqlite": lambda: write_nsys("made").read_bytes(),
    "run 1?%.sqlite.gz": lambda: gzip.compress(
        write_nsys("made", then="PRAGMA journal_mode = WAL").read_bytes()),
    "run 1?%.pt.trace.json.gz": lambda: gzip.compress(pytorch_trace().encode()),
}


@pytest.mark.parametrize("name", SOURCES)
def test_the_source_is_only_read_and_its_secrets_stay_in_it(name, monkeypatch):
    content = SOURCES[name]()
    for directory in "theirs", "temporary":
        Path(directory).mkdir()
    monkeypatch.setenv("TMPDIR", os.path.abspath("temporary"))
    source = write(content, f"theirs/{name}")
    output = Path("run 1?%.gtrace.sqlite")
    gtrace("import", source)
    assert output.stat().st_mode & 0o777 == 0o600
    assert foreign.SECRET.encode() not in output.read_bytes()
    assert pick(report("kernels", "-i", source), "name") == Trace(output).column(
        "SELECT name FROM gpu_ops WHERE kind = 'kernel' ORDER BY start_ns - end_ns")
    assert gtrace("script", "-i", source).stdout == gtrace("script", "-i", output).stdout
    assert os.listdir("theirs") == [name] and source.read_bytes() == content
    assert not os.listdir("temporary")


@pytest.mark.parametrize("suffix", ["", ".old", ".partial"])
def test_the_source_is_never_replaced(suffix):
    write("earlier", "out")
    source = write(pytorch_trace(), "out" + suffix)
    assert "would replace" in gtrace("import", source, "-o", "out", status=1).stderr
    assert source.read_text() == pytorch_trace()


def nsys_bytes(**options):
    return write_nsys("made", **options).read_bytes()


def flipped(content, offset):
    return content[:offset] + bytes([content[offset] ^ 0xFF]) + content[offset + 1:]


@pytest.mark.parametrize("name, make, phrase", [
    ("input", lambda: nsys_bytes()[:-600], "cut off"),
    ("input", lambda: nsys_bytes()[:50], "cut off"),
    ("input", lambda: gzip.compress(nsys_bytes())[:-200], "cut off"),
    ("input", lambda: gzip.compress(nsys_bytes()[:-600]), "cut off"),
    ("input", lambda: flipped(nsys_bytes(), 100), "is damaged"),
    ("input", lambda: nsys_bytes(tables={}), "has no CUDA, range"),
    ("input", lambda: nsys_bytes(then="DROP TABLE StringIds"), "not a gtrace trace"),
    ("input", lambda: gzip.compress(nsys_bytes(then="PRAGMA application_id = 0x67747263")),
     "gunzip"),
    ("input", lambda: pytorch_trace()[:1500], "cut off"),
    ("input", lambda: gzip.compress(pytorch_trace().encode())[:-4], "cut off"),
    ("input", lambda: pytorch_trace().replace("20.5", "ink"), "not valid JSON near byte"),
    ("input", lambda: pytorch_trace(pytorch_events()[-3:]), "has no CUDA, range"),
    ("input", lambda: '{"name": "package"}', "not a gtrace trace"),
    ("input", lambda: json.dumps([event("v8", "compile", 1, 1, 1, 1)]), "not a gtrace trace"),
    ("input", lambda: '{"a":' * 1000, "not a gtrace trace"),
    ("input", lambda: gzip.compress(b"[section]"), "not a gtrace trace"),
    ("input.nsys-rep", lambda: b"\x01\x02" * 100, "nsys export --type sqlite input.nsys-rep"),
])
def test_bad_files_get_one_line(name, make, phrase):
    write(make(), name)
    for verb in ["import"], ["report", "-i"]:
        result = gtrace(*verb, name, status=1)
        assert result.stdout == "" and result.stderr.count("\n") == 1
        assert name in result.stderr and phrase in result.stderr and "; " in result.stderr
    assert set(os.listdir()) <= {name, "made"}


EXTREMES = [None, 0, -1, 2**31, 2**61 - 1, 1 - 2**61, 2**63 - 1, -2**63, 1e300, "", "x" * 20000]


def with_odd_cells(chance):
    def vary(value):
        return chance.choice(EXTREMES) if chance.random() < 0.08 else value

    return nsys_bytes(tables={
        name: (heading, *([vary(value) for value in row] for row in rows))
        for name, (heading, *rows) in NSYS_TABLES.items()
    })


def with_odd_values(chance):
    def vary(value):
        if chance.random() < 0.05:
            return chance.choice([*EXTREMES, 2**61 // 1000, {}, list(range(9)), True])
        if isinstance(value, dict):
            return {key: vary(member) for key, member in value.items()}
        return value

    return pytorch_trace([vary(e) for e in pytorch_events()])


def with_flipped_bytes(chance):
    content = chance.choice([nsys_bytes(), pytorch_trace().encode()])
    for _ in range(3):
        content = flipped(content, chance.randrange(len(content)))
    return content


@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 150), marks=pytest.mark.slow)])
@pytest.mark.parametrize("mutate", [with_odd_cells, with_odd_values, with_flipped_bytes])
def test_mutated_files_are_imported_or_refused(mutate, seeds):
    accepted = 0
    for seed in seeds:
        source = write(mutate(random.Random(seed)), "input")
        result = run(SANITIZED, "import", source, "-o", "out", status=None, errors="replace")
        lines = result.stderr.splitlines()
        assert all(line.startswith("gtrace: ") for line in lines), (seed, result.stderr)
        assert result.returncode == 0 or (result.returncode, len(lines)) == (1, 1), seed
        accepted += result.returncode == 0
    assert accepted
