"""`gtrace merge`, on files whose every row is known, and on recordings of this machine."""

import json
import re
import shutil
import signal
import sqlite3
from collections import Counter
from pathlib import Path

import pytest

import golden_files
import real_traces
import verbs
from harness import GTRACE, MS, ROOT, Trace, gtrace, in_pid_namespace, pick, report, run, workload
from ranks import WALL, copies_of, merge, recording, train
from stories import Story, ns
from timeline import OPEN_AT_END, OPEN_AT_START

# Numbered anew by a merge, or of the files and not of the job.
RENUMBERED = re.compile(r"(thread|process|stack|call|input)_id$")
OF_THE_FILES = "meta", "inputs", "stack_frames"


def contents(path):
    """Every view's rows, with each stack spelt out."""
    trace = Trace(path)
    stacks = dict(trace.rows(
        """SELECT stack_id, group_concat(printf('%s %s %s %d %d', function, module, file, line,
               address)) FROM stack_frames GROUP BY 1"""))
    found = {}
    for view, columns in golden_files.views_of(path).items():
        kept = [name for name in columns if not RENUMBERED.search(name)]
        stack = "stack_id" if "stack_id" in columns else "NULL"
        if view not in OF_THE_FILES and not view.endswith("summaries"):
            rows = trace.rows(f"SELECT {stack}, {', '.join(kept)} FROM {view}")
            found[view] = Counter((stacks.get(row[0]), *row[1:]) for row in rows)
    return found


def golden(path="one.sqlite"):
    gtrace("import", shutil.copy(golden_files.current_spool(), "golden.spool"), "-o", path)
    return path


def test_merge_knows_every_table_and_column():
    source = (ROOT / "correlate" / "merge" / "tables.c").read_text()
    known = {name: re.findall(r"(\w+)\)", columns) for name, columns in
             re.findall(r'"(\w+)", \.treatment = \w+(?:,\s+\{(.*?)\})?', source, re.DOTALL)}
    made_anew = re.findall(r"CREATE TABLE (\w+)", (ROOT / "correlate/summaries.sql").read_text())
    trace = Trace(golden())
    tables = trace.column("SELECT name FROM sqlite_schema WHERE type = 'table'")
    assert set(tables) - set(made_anew) == set(known), "list it in correlate/merge/tables.c"
    for table, columns in known.items():
        assert columns in ([], trace.column("SELECT name FROM pragma_table_info(?)", table))
    # These are copied by name in identities.c.
    for table, width in ("process", 11), ("thread", 12), ("gpu", 10):
        assert len(trace.rows(f"PRAGMA table_info({table})")) == width


def test_one_file_merges_into_itself():
    one = Trace(golden())
    merged = merge("one.sqlite")
    schema = "SELECT type, name, sql FROM sqlite_schema ORDER BY name"
    assert merged.rows(schema) == one.rows(schema)
    assert contents("gtrace.sqlite") == contents("one.sqlite")
    for table in one.column("SELECT name FROM sqlite_schema WHERE type = 'table'"):
        filled = f"SELECT count(*) > 0 FROM {table}"
        assert merged.value(filled) >= one.value(filled), table
    for command in ["report", "--format", "csv", "kernels", "launches", "nvtx", "gpus"], ["why"]:
        assert gtrace(*command).stdout == gtrace(*command, "-i", "one.sqlite").stdout


def test_two_hosts_have_twice_of_everything_and_every_verb_reads_them():
    merged = merge(*copies_of(golden(), 2))
    once, twice = contents("one.sqlite"), contents("gtrace.sqlite")
    for view in set(once) - {"rank_totals"}:
        assert twice[view].total() == 2 * once[view].total(), view
    assert twice["syscalls"] == once["syscalls"] + once["syscalls"]
    stacks = "SELECT count(DISTINCT stack_id) FROM stack_frames"
    assert merged.value(stacks) <= Trace("one.sqlite").value(stacks)
    merged.check_states()

    for name in "syscalls osrt offcpu locks kernels memops cuda-api nvtx launches".split():
        total = sum(pick(report(name, "-i", "one.sqlite"), "total_ns"))
        assert sum(pick(report(name), "total_ns")) == 2 * total
        assert sum(pick(report(name, "--rank", 1), "total_ns")) == total
    for command in verbs.outputs():
        assert gtrace(*command, "--host", "node1", text=False).stdout, command
    assert re.search(r" \d+/\d+@node1 ", gtrace("script").stdout)
    refusal = gtrace("export", "--format", "nsys-sqlite", "-o", "nsys", status=1).stderr
    assert "two hosts have the same pid" in refusal


def test_the_same_events_in_a_second_file_of_one_host_count_once():
    shutil.copy(golden(), "again.sqlite")
    with sqlite3.connect("again.sqlite") as db:
        db.execute("UPDATE property SET value = value + 1 WHERE key = 'events'")
    merge("one.sqlite", "again.sqlite")
    merged, one = contents("gtrace.sqlite"), contents("one.sqlite")
    assert merged | {"diagnostics": None} == one | {"diagnostics": None}


def test_one_recording_that_ended_before_its_job_gives_the_stop_reason():
    for name, reason in ("a", "job-exited"), ("b", "signal"), ("c", "job-exited"):
        recording(name, name, stop_reason=reason).process(1, name, host=name)
    assert merge("a", "b", "c").meta("stop_reason") == "signal"


def test_hosts_are_aligned_by_wall_clock_and_one_boot_by_its_own():
    for name, host, wall, monotonic in [("a", "x", 5, 100), ("b", "x", 900, 107), ("c", "y", 0, 3)]:
        timeline = recording(name, host, start=wall, boot_id="b", start_monotonic_ns=ns(monotonic))
        timeline.samples(timeline.process(ord(name), name, host=host), 1, None, start=MS)
    merged = merge("b", "a", "c")
    assert merged.rows("SELECT pid, time_ns FROM samples ORDER BY pid") == [
        (ord("a"), 6 * MS), (ord("b"), 13 * MS), (ord("c"), MS)]
    assert merged.meta("start_wall_ns") == WALL
    assert merged.meta("duration_ns") == 1012 * MS
    assert merged.rows("SELECT path, clock_error_ns FROM inputs") == [
        ("b", 0), ("a", 0), ("c", None)]
    assert "for 1 of 3 files no collectives match, so the error is unknown" in merged.run.stderr


@pytest.mark.parametrize("skew_ms", [0.3, -0.3, 250])
def test_collectives_state_a_wrong_clock_and_move_nothing(skew_ms):
    train("a", rank=0, compute=10, slowest=30)
    train("b", rank=1, compute=30, slowest=30, start=skew_ms)
    merged = merge("a", "b")
    assert merged.meta("clock_host_error_ns") == abs(ns(skew_ms))
    first, second = merged.column("SELECT max(end_ns) FROM gpu_ops GROUP BY gpu_id")
    assert second - first == ns(skew_ms)
    assert ("merge-clock" in merged.diagnostics()) == (skew_ms > 1)


def test_two_machines_of_one_name_do_not_share_a_clock():
    for rank, start in enumerate((0, 250)):
        train(f"rank{rank}", rank, 10, 10, start=start).meta(host="localhost", boot_id=f"b{rank}")
    recording("idle", "localhost", boot_id="b1", start=250)
    merged = merge("rank0", "rank1", "idle")
    assert merged.column("SELECT clock_error_ns FROM inputs ORDER BY input_id") == [
        0, 250 * MS, 250 * MS]
    assert "collectives typically end 250 ms apart" in merged.run.stderr


def sleeper(path, start, steps):
    """A recording of pid 7, which sleeps from 40 ms to 120 ms."""
    timeline = recording(path, "node", start=start, scope="all", duration_ns=100 * MS)
    thread = timeline.process(7, "job", host="node", start_ns=0, end_ns=100 * MS, unfinished=3)
    timeline.states(thread, 0, *steps)
    timeline.samples(thread, 100, None)
    return timeline, thread


def test_what_spans_the_end_of_an_earlier_recording_is_joined():
    first, thread = sleeper("a", 0, [("running", 40 * MS),
                                     ("sleeping", 60 * MS, {"unfinished": OPEN_AT_END})])
    first.kept(thread, "read", [(40 * MS, 60 * MS)], ret=None, unfinished=OPEN_AT_END, read=0,
               stack=first.stack("wait_here"))
    first.nvtx(thread, "step", 10 * MS, 90 * MS, unfinished=OPEN_AT_END)
    first.kept(thread, "write", [(30 * MS, 5)])
    second, thread = sleeper("b", 50, [
        ("sleeping", 70 * MS, {"unfinished": OPEN_AT_START, "off_cpu_ns": 0}),
        ("running", 30 * MS)])
    second.kept(thread, "read", [(0, 70 * MS), (80 * MS, 9)], ret=4, read=8,
                stack=second.stack("wait_here"))
    second.nvtx(thread, "step", 0, 90 * MS, unfinished=OPEN_AT_START)
    second.counted(thread, "getpid", 45 * MS, 75 * MS, [1, 1, 1])
    second.counted(thread, "getpid", 76 * MS, 77 * MS, [1, 1])

    merged = merge("b", "a")
    merged.check_states()
    assert merged.rows("SELECT start_ns / 1e6, end_ns / 1e6, state FROM thread_states") == [
        (0, 40, "running"), (40, 120, "sleeping"), (120, 150, "running")]
    assert merged.rows("SELECT start_ns, end_ns, unfinished FROM nvtx_ranges") == [
        (10 * MS, 140 * MS, 0)]
    assert merged.value("SELECT count(*) FROM samples") == 149
    assert merged.rows(
        """SELECT sum(count), sum(total_ns), max(max_ns), sum(unfinished_count), sum(read_bytes)
           FROM syscall_totals WHERE name = 'read'""") == [(2, 80 * MS + 9, 80 * MS, 0, 8)]
    assert merged.column("SELECT histogram FROM syscall_totals WHERE name = 'read'") == [
        "[[67108864,1]]", "[[0,1]]"]
    assert pick(report("offcpu"), "name", "total_ns") == [("wait_here", 80 * MS)]
    assert merged.calls("getpid") == (2, 0) and merged.diagnostics()["merge-seam"] == 3


def test_work_that_only_a_later_dump_has_keeps_its_launch():
    for name, start, kernels in ("a", 0, 1), ("b", 50, 2):
        timeline, thread = sleeper(name, start, [("running", 100 * MS)])
        story = Story(timeline, thread, start=60 - start)
        story.launches(1, name="first")
        if kernels > 1:
            story.launches(1, delay=60, name="queued")
        else:
            story.calls_cuda(0.01, "cudaLaunchKernel")
        timeline.db.execute("UPDATE gpu SET uuid = 'GPU-1'")
    merged = merge("a", "b")
    assert merged.value("SELECT count(*) FROM cuda_calls") == 2
    assert merged.rows(
        """SELECT gpu_id, k.name, c.start_ns FROM gpu_ops k JOIN cuda_calls c USING (call_id)
           ORDER BY k.start_ns""") == [(0, "first", ns(60)), (0, "queued", ns(60.01))]


def test_overlapping_recordings_of_the_whole_system(bpf):
    in_pid_namespace(f"""
        begin() {{
            {GTRACE} record -a -o $1 & recorder=$!
            until [ "$(stat -c %s $1.spool)" -gt 20 ]; do sleep 0.05; done 2>/dev/null
        }}
        mkfifo pipe
        begin a; first=$recorder
        cat pipe & reader=$!; {workload('call_storm')} 1 100
        until grep -q '(cat) S ' /proc/$reader/stat; do sleep 0.01; done
        begin b
        {workload('call_storm')} 1 2000
        kill -INT $first; wait $first
        {workload('call_storm')} 1 30000; : > pipe; wait $reader
        kill -INT $recorder; wait""")
    merged = merge("a", "b")
    storms = """SELECT sum(count) FROM syscall_totals JOIN processes USING (process_id)
                WHERE name = 'getppid' AND comm = 'call_storm'"""
    assert [trace.value(storms) for trace in (Trace("a"), Trace("b"), merged)] == [
        2100, 32000, 32100]
    merged.check_states()
    assert merged.column("SELECT count(*) FROM processes WHERE pid = 1") == [1]
    ((start, end, result),) = merged.rows(
        """SELECT s.start_ns, s.end_ns, ret FROM syscalls s JOIN processes USING (process_id)
           WHERE comm = 'cat' AND name = 'openat' ORDER BY s.end_ns - s.start_ns DESC LIMIT 1""")
    assert start < merged.value("SELECT max(start_ns) FROM inputs")
    assert end > merged.value("SELECT min(end_ns) FROM inputs") and result >= 0
    assert merged.rows("SELECT sum(count), sum(total_ns) FROM syscall_totals WHERE kept") == (
        merged.rows("SELECT count(*), sum(end_ns - start_ns) FROM syscalls"))


@pytest.mark.parametrize("host, other, processes", [
    ("node", {}, 1), ("far", {}, 2), ("node", {"pid_namespace": 9}, 2), ("node", {"boot_id": 9}, 2),
    ("node", {"start": 2000}, 2),
], ids=["same", "host", "namespace", "boot", "reused"])
def test_a_pid_is_one_process_only_in_one_place_at_one_time(host, other, processes):
    recording("a", "node").process(7, "job", host="node")
    recording("b", host, events=1, **other).process(7, "job", host=host)
    assert merge("a", "b").value("SELECT count(*) FROM processes") == processes


def one_kernel(path, host, uuid, start=0):
    timeline = recording(path, host, start=start, duration_ns=30 * MS)
    thread = timeline.process(7 + start, path, host=host)
    Story(timeline, thread).launches(5).runs(10).launches(5).runs(10).end()
    timeline.db.execute("UPDATE gpu SET uuid = ?, host = ?", (uuid, host))
    return timeline


def test_a_gpu_is_its_uuid_and_the_time_between_its_recordings_is_not_idle():
    one_kernel("a", "node", "GPU-1")
    one_kernel("b", "node", "GPU-1", start=100)
    one_kernel("c", "node", "GPU-2", start=1)
    assert "merge-apart" in merge("a", "b", "c").diagnostics()
    assert pick(report("gpus"), "uuid", "count", "unknown_ns") == [
        ("GPU-1", 4, 70 * MS), ("GPU-2", 2, 0)]


def test_a_loss_puts_only_its_own_hosts_gpus_in_doubt_and_names_its_file():
    one_kernel("a", "near", "GPU-1").diagnostic("error", "spool-damaged", "frames are missing")
    one_kernel("b", "far", "GPU-2")
    merged = merge("a", "b")
    assert merged.column("SELECT uuid FROM gpu_losses JOIN gpus USING (gpu_id)") == ["GPU-1"]
    assert "a: frames are missing" in merged.run.stderr
    assert "Error: a: frames are missing" in gtrace("report").stdout


def test_unlike_sampling_rates_keep_the_sum_and_are_pointed_out():
    for name, hz in ("a", 100), ("b", 400):
        timeline = recording(name, name, sample_hz=hz)
        timeline.samples(timeline.process(7, "job", host=name), hz, timeline.stack("main"))
    assert "merge-sample-rates" in merge("a", "b").diagnostics()
    assert sum(pick(report("cpu"), "total_ns")) == 2000 * MS


def test_a_container_seen_from_its_host_too_is_pointed_out():
    recording("a", "node", boot_id="b", pid_namespace=4026531836, scope="all")
    recording("b", "container", boot_id="b", pid_namespace=4026532999)
    assert "b: another file has the same host under other pids" in merge("a", "b").run.stderr


def test_files_without_ranks_take_them_from_their_names():
    for name in "run7.r10.sqlite", "run7.r2.sqlite":
        recording(name, name).process(7, "job", host=name)
    train("own.99", rank=3, compute=1, slowest=1)
    assert "--rank-from-name" in merge(*Path().glob("run7*")).run.stderr
    merge("--rank-from-name", "own.99", *Path().glob("run7*"))
    assert sorted(pick(report("ranks"), "rank", "host")) == [
        (2, "run7.r2.sqlite"), (3, "node3"), (10, "run7.r10.sqlite")]


@pytest.mark.parametrize("names, unranked", [
    ("r0 r1 own", None), ("r0 last own", "last"), ("r0 last first", "first and 1 more"),
    ("last first", "any file")])
def test_names_that_give_no_rank_are_pointed_out(names, unranked):
    for name in names.split():
        recording(name, name).process(7, "job", host=name, rank=5 if name == "own" else None)
    said = merge("--rank-from-name", *names.split()).run.stderr
    assert (f"no rank for {unranked};" in said) if unranked else "rank" not in said


@pytest.mark.parametrize("pid, start, warns", [(8, 0, True), (7, 0, False), (8, 2000, False)],
                         ids=["another-process", "same-process", "restarted"])
def test_one_rank_in_two_processes_at_once_is_pointed_out(pid, start, warns):
    recording("r0.run5", "node").process(7, "job", host="node")
    recording("r1.run5", "node", start, events=1).process(pid, "job", host="node")
    said = merge("--rank-from-name", "r0.run5", "r1.run5").run.stderr
    assert ("r0.run5 and r1.run5 both have rank 5" in said) == warns


def damage(path, sql):
    with sqlite3.connect(shutil.copy("b", path)) as db:
        db.executescript(sql)


@pytest.mark.parametrize("second, prepare, complaint", [
    ("a", None, "a and a are the same recording"),
    ("copy", lambda: shutil.copy("a", "copy"), "a and copy are the same recording"),
    ("absent", None, "cannot open absent"),
    ("out", None, "would replace out itself"),
    ("both", lambda: gtrace("merge", "a", "b", "-o", "both"), "both is a merged trace"),
    ("cut", lambda: Path("cut").write_bytes(Path("b").read_bytes()[:9000]), "cut is cut off"),
    ("x", lambda: damage("x", "DROP TABLE sample"), "cannot read x: it is damaged"),
    ("x", lambda: damage("x", "DELETE FROM gpu"), "cannot read x: it is damaged"),
    ("x", lambda: damage("x", "DELETE FROM property WHERE key = 'start_wall_ns'"),
     "x does not say when it was recorded"),
], ids="twice copy absent output merged cut no-table no-gpu no-clock".split())
def test_a_refusal_is_one_line_and_changes_no_file(second, prepare, complaint):
    train("a", rank=0, compute=1, slowest=2)
    train("b", rank=1, compute=2, slowest=2)
    shutil.copy("b", "out")
    if prepare:
        prepare()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    (line,) = gtrace("merge", "a", second, "-o", "out", status=1).stderr.splitlines()
    assert complaint in line and "; " in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_wild_values_are_merged_or_refused_without_a_crash():
    first, second = copies_of(golden(), 2)
    for wild in "'text'", 2**63 - 1, -2**63 + 1, "NULL":
        with sqlite3.connect(shutil.copy(second, "wild")) as db:
            for table in "thread_state", "syscall", "gpu_op", "cuda_call", "nvtx_range", "thread":
                for (column,) in db.execute(
                        "SELECT name FROM pragma_table_info(?) WHERE NOT pk", (table,)).fetchall():
                    db.execute(f"UPDATE OR IGNORE {table} SET {column} = {wild}"
                               f" WHERE start_ns % 13 = {len(column) % 13}")
        result = run(f"{GTRACE}-sanitized", "merge", first, "wild", status=None)
        assert result.returncode == 0 or re.fullmatch(r"gtrace: .*; .*\n", result.stderr)


def test_a_full_disk_or_a_kill_leaves_the_earlier_output():
    files = copies_of(golden(), 24)
    Path("gtrace.sqlite").write_text("earlier")
    before = set(Path().iterdir())
    result = run("prlimit", "--fsize=500000", GTRACE, "merge", *files, status=1)
    assert result.stderr.startswith("gtrace: cannot write gtrace.sqlite: ")

    killed = run("strace", "-y", "-e", "trace=fsync", "-e", "inject=fsync:signal=KILL",
                 GTRACE, "merge", *files, status=-signal.SIGKILL)
    assert f"<{Path.cwd()}/#" in killed.stderr, "it had written the output, which has no name yet"
    assert set(Path().iterdir()) == before and Path("gtrace.sqlite").read_text() == "earlier"


def peak_kb(*files):
    """Through `time`, since a child of ours would start from our own peak."""
    return int(run("time", "-f", "%M", GTRACE, "merge", *files).stderr.split()[-1])


@pytest.mark.slow
def test_64_files_take_no_more_memory_than_32():
    gtrace("import", real_traces.path(real_traces.A100), "-o", "one.sqlite")
    files = copies_of("one.sqlite", 64)
    few, many = peak_kb(*files[:32]), peak_kb(*files)
    assert many < few + 16_000 and many < 128_000
    one, merged = Trace("one.sqlite"), Trace("gtrace.sqlite")
    for view in "gpu_ops", "cuda_calls", "nvtx_ranges", "gpu_ops WHERE call_id NOT NULL", "gpus":
        rows = f"SELECT count(*) FROM {view}"
        assert merged.value(rows) == 64 * one.value(rows)
    idle = "SELECT sum(idle_ns) FROM gpu_stalls GROUP BY gpu_id"
    assert len(set(merged.column(idle))) == 1


def test_more_files_than_the_soft_limit_on_descriptors():
    train("one", rank=0, compute=1, slowest=2)
    run("prlimit", "--nofile=32:", GTRACE, "merge", *copies_of("one", 64))
    assert pick(report("ranks"), "rank", "gpu_id") == [(n, n) for n in range(64)]
    assert sum(pick(report("kernels"), "count")) == 64 * Trace("one").value(
        "SELECT count(*) FROM gpu_ops")
    assert gtrace("why").stdout.count(" was idle for ") == 2
    assert len(json.loads(gtrace("why", "--format", "json").stdout)["subjects"]) == 64


def test_two_real_nccl_ranks():
    files = [real_traces.path(name) for name in real_traces.RANKS]
    merged = merge(*reversed(files))
    assert pick(report("gpus"), "span_ns", "busy_ns") == [
        real_traces.SPAN_AND_BUSY[name] for name in real_traces.RANKS]
    # Five collectives are in both of these thinned files, and end 0, 8, 55, 189 and 332 us apart.
    assert merged.rows("SELECT clock_error_ns, clock_matches FROM inputs") == [
        (55_000, 5), (0, None)]
    kernels = [[event for event in json.loads(real_traces.unpacked(name))["traceEvents"]
                if event.get("cat") == "kernel" and "nccl" in event["name"]]
               for name in real_traces.RANKS]
    assert sorted(pick(report("ranks"), "rank", "waited_ns", "straggler")) == [
        (rank, sum(pick(events, "dur")) * 1000, False) for rank, events in enumerate(kernels)]
    text = gtrace("why").stdout
    assert text.startswith("No clear straggler") and "2 of the job's 128 ranks" in text
    assert merged.rows(
        """SELECT DISTINCT gpu_id, rank FROM gpu_stalls JOIN processes USING (process_id)
           WHERE cause = 'collective'""") == [(0, 1)]
