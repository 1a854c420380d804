"""`gtrace export --format chrome`, as Chromium's Trace-Viewer reads it."""

import gzip
import json
import os
import pty
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import harness
import real_traces
from fake_cuda import stand_in
from harness import BUILD, GTRACE, MS, ROOT, gtrace, pick
from stories import cast
from timeline import OPEN_AT_END, busy_timeline, python

EXPORT = "export", "--format", "chrome"
VIEWER = BUILD / "trace-viewer"
VIEWS = {
    "state": "thread_states", "nvtx": "nvtx_ranges", "mark": "nvtx_marks", "cuda": "cuda_calls",
    "osrt": "syscalls", "overhead": "gpu_overheads",
}


class Loaded:
    """What the reader made of an export. Times are in ns."""

    def __init__(self, *flags):
        harness.require(shutil.which("node") and (VIEWER / "tracing").exists(),
                        "needs node, and the reader that scripts/fetch-trace-viewer installs")
        gtrace(*EXPORT, "-o", "out.json", *flags)
        found = json.loads(
            harness.run("node", ROOT / "tests" / "trace_viewer.js", VIEWER, "out.json").stdout)
        assert found["warnings"] == []
        self.slices, self.flows = found["slices"], found["flows"]
        assert all(each["process"] and each["track"] for each in self.slices)
        self.check_perfettos_rules()

    def check_perfettos_rules(self):
        """It drops what begins before 0, or partly overlaps on a lane, or ends before its start."""
        open_ends = {}
        for each in sorted(self.slices, key=lambda each: (each["start"], -each["end"])):
            ends = open_ends.setdefault(each["tid"], [])
            while ends and ends[-1] <= each["start"]:
                ends.pop()
            assert 0 <= each["start"] <= each["end"] and (not ends or each["end"] <= ends[-1])
            ends.append(each["end"])
            assert len(ends) < 256
        events = json.loads(Path("out.json").read_text())["traceEvents"]
        starts, ends = ({event["id"]: event["ts"] for event in events if event["ph"] == phase}
                        for phase in "sf")
        assert len(starts) == len(ends) == len(self.flows)
        assert all(starts[id] <= ts for id, ts in ends.items())
        owners = {(event["tid"], event["pid"]) for event in events}
        assert len(owners) == len(dict(owners)), "a tid is in one process"

    def of(self, category, *keys):
        return sorted(pick([each for each in self.slices if each["category"] == category], *keys))

    def only(self, name):
        (found,) = [each for each in self.slices if each["name"] == name]
        return found

    def arrows(self, kind, *keys):
        return sorted(tuple(pick(ends, *keys)) for name, *ends in self.flows if name == kind)

    def check_it_has_all_of(self, trace):
        counts = Counter(pick(self.slices, "category"))
        for category, view in VIEWS.items():
            assert counts[category] == trace.value(f"SELECT count(*) FROM {view}"), view
        assert self.of("kernel", "start", "end", "name") == sorted(trace.rows(
            "SELECT start_ns, end_ns, name FROM gpu_ops WHERE kind = 'kernel'"))
        for kind, count in trace.rows("SELECT kind, count(*) FROM gpu_ops GROUP BY kind"):
            assert counts[kind] == count
        assert sum(each["args"]["idle_ns"] for each in self.slices if each["category"] == "stall") \
            == trace.value("SELECT total(idle_ns) FROM gpu_stalls")

        launches = [(call, op) for name, call, op in self.flows if name == "launch"]
        assert len(launches) == trace.value(
            """SELECT count(*) FROM gpu_ops op JOIN cuda_calls c USING (call_id)
               WHERE op.start_ns >= c.start_ns""")
        assert all(call["args"]["call_id"] == op["args"]["call_id"] for call, op in launches)


@pytest.fixture
def gpu(timeline):
    timeline.insert("gpu", id=1, name="made-up")


def test_kernels_that_overlap_on_a_stream_all_survive_with_their_arrows(timeline, job, gpu):
    kernels = [("a", 1000, 2000), ("b", 1500, 2500), ("c", 1600, 1700), ("d", 2000, 2100)]
    for n, (name, start, end) in enumerate(kernels):
        call = timeline.cuda_call(job, f"launch {name}", 100 * n, 100)
        timeline.gpu_op(job, name, start, end - start, call)
    loaded = Loaded()
    assert loaded.of("kernel", "name", "start", "end") == kernels
    assert loaded.of("kernel", "parent", "process") == [(None, "GPU 1, made-up on node")] * 4
    lanes = [loaded.only(name)["tid"] for name in "abcd"]
    assert len(set(lanes)) == 3 and lanes[0] == lanes[3]
    assert loaded.only("b")["track"] == "stream 7, job 100 (overlapping)"
    assert loaded.arrows("launch", "name") == [(f"launch {name}", name) for name in "abcd"]


def test_ranges_and_calls_nest_where_they_can_and_survive_where_they_cannot(timeline, job, gpu):
    timeline.nvtx(job, "inner", 100, 100)
    timeline.nvtx(job, "outer", 100, 400)
    timeline.nvtx(job, "crossing", 400, 500, domain="io", ended_by=job)
    timeline.insert("nvtx_mark", thread_id=job.id, time_ns=150, name_id=timeline.string("now"))
    timeline.cuda_call(job, "first", 0, 300)
    timeline.gpu_op(job, "kernel", 900, 10, timeline.cuda_call(job, "second", 200, 300))
    loaded = Loaded()
    assert loaded.of("nvtx", "name", "parent", "track") == [
        ("crossing", None, "job 100: NVTX (overlapping)"), ("inner", "outer", "job 100: NVTX"),
        ("outer", None, "job 100: NVTX")]
    assert loaded.of("mark", "start", "parent") == [(150, "inner")]
    assert loaded.arrows("launch", "name") == [("second", "kernel")]


def test_ranges_that_never_end_are_not_too_deep_for_a_reader(timeline, job):
    for start in range(300):
        timeline.nvtx(job, "leak", start, 1000 - start, unfinished=OPEN_AT_END)
    assert Loaded().of("nvtx", "start") == list(range(300))


def test_a_graph_launch_has_an_arrow_to_each_node(timeline, job, gpu):
    call = timeline.cuda_call(job, "cudaGraphLaunch", 100, 50)
    for n in range(3):
        timeline.gpu_op(job, f"node {n}", 200 + 10 * n, 10, call)
    timeline.gpu_op(job, "unmatched", 300, 10)
    timeline.gpu_op(job, "before its launch", 50, 10, call)
    loaded = Loaded()
    assert len(loaded.of("kernel", "name")) == 5
    assert loaded.arrows("launch", "name") == [("cudaGraphLaunch", f"node {n}") for n in range(3)]


@pytest.fixture
def relay(timeline):
    """The waker goes on until 9 ms, and the sleeper is woken at 5."""
    waker, sleeper = cast(timeline, "waker", "sleeper")
    waker.runs(6).sleeps(3).end()
    sleeper.runs(1).waits(4, "read", python("load", "/src/job.py", 12), by=waker, path="pipe:[7]",
                          function="fread").state("runnable", 1).runs(2).end()


def test_an_arrow_leads_from_the_waker_to_the_woken(relay):
    loaded = Loaded()
    assert loaded.arrows("wake-up", "track", "name", "start") == [
        (("waker 100: state", "running", 0), ("sleeper 101: state", "runnable", 5 * MS))]
    call = loaded.only("fread")
    assert (call["track"], call["start"], call["end"]) == ("sleeper 101: OS runtime", MS, 5 * MS)
    assert call["args"] == {
        "syscall": "read", "ret": 0, "path": "pipe:[7]", "site": "load (job.py:12)"}


@pytest.mark.parametrize("flags, arrows", [
    ("--pid 101", 0), ("--time ,5ms", 0), ("--time 5.5ms,", 0), ("--time 4ms,5.5ms", 1)])
def test_an_arrow_needs_both_its_ends(relay, flags, arrows):
    assert len(Loaded(*flags.split()).flows) == arrows


def test_filters_choose_threads_and_their_gpu_work(timeline, gpu):
    for story in cast(timeline, "wanted", "other"):
        story.launches(1, name=f"kernel of {story.id}").end()
    for flags in "--pid 100", "--tid 100", "--comm wanted":
        loaded = Loaded(*flags.split())
        assert sorted(pick(loaded.slices, "name")) == ["cudaLaunchKernel", "kernel of 1", "running"]
        assert len(loaded.flows) == 1 and "other" not in Path("out.json").read_text()
    result = gtrace(*EXPORT, "--pid", 9)
    assert "widen --pid" in result.stderr and '"X"' not in result.stdout


def test_a_slice_that_is_cut_keeps_its_true_times(timeline, job, gpu):
    timeline.gpu_op(job, "early", -20, 5020, timeline.cuda_call(job, "launch", -50, 10))
    timeline.gpu_op(job, "late", 8000, 100)
    loaded = Loaded()
    assert loaded.of("cuda", "start", "end") == [(0, 0)]
    assert pick([loaded.only("early")], "start", "end") == [(0, 5000)]
    loaded = Loaded("--time", "1us,2us")
    assert pick(loaded.slices, "name", "start", "end") == [("early", 1000, 2000)]
    assert loaded.flows == []
    assert pick([loaded.only("early")["args"]], "start_ns", "end_ns") == [(-20, 5000)]


def test_nanoseconds_survive_a_week(timeline, job):
    week = 7 * 86400 * 10**9
    timeline.nvtx(job, "brief", week + 1, 2)
    assert '"ts":604800000000.001,"dur":0.002,' in gtrace(*EXPORT).stdout
    assert Loaded().of("nvtx", "start", "end") == [(week + 1, week + 3)]


def test_processes_with_one_pid_stay_apart(timeline, gpu):
    for host, rank in ("a", 0), ("b", 1), ("b", None):
        thread = timeline.process(100, "train", host=host, rank=rank)
        timeline.gpu_op(thread, f"{host}{rank}", 50, 10, timeline.cuda_call(thread, "go", 0, 10))
    loaded = Loaded()
    assert len(set(pick(loaded.slices, "tid"))) == 6
    assert sorted((call["process"], op["name"]) for _, call, op in loaded.flows) == [
        ("rank 0: train 100 on a", "a0"), ("rank 1: train 100 on b", "b1"),
        ("train 100 on b", "bNone")]


def test_a_stall_is_one_slice_named_after_its_main_cause(timeline, job, gpu):
    for cause, start, length, idle in (
            ("cpu", 0, 4, 1), ("file-io", 0, 4, 3), ("launch-latency", 5, 90, 2)):
        timeline.insert("gpu_stall", gpu_id=1, start_ns=start * MS, duration_ns=length * MS,
                        idle_ns=idle * MS, cause_id=timeline.string(cause), thread_id=job.id)
    loaded = Loaded()
    assert loaded.of("stall", "name", "track") == [
        ("file-io", "stalls"), ("launch-latency", "short stalls, summed")]
    assert loaded.only("file-io")["args"] == {
        "idle_ns": 4 * MS, "causes": "file-io 3.000 ms, cpu 1.000 ms", "culprit": "job 100"}


def test_what_was_missed_is_on_the_timeline(timeline, job, gpu):
    timeline.gpu_op(job, "kernel", 0, 10)
    timeline.fault(job, "/data/shard", 20, 30)
    timeline.diagnostic("warning", "gpu-tail-missing", "it was killed", job, start=100, end=900)
    timeline.diagnostic("error", "sched-lost", "a ring was full", count=3)
    loaded = Loaded()
    assert loaded.of("warning", "process", "name", "start", "end") == [
        ("gtrace", "gpu-tail-missing", 100, 900), ("gtrace", "sched-lost", 0, 10**9)]
    assert loaded.of("loss", "process", "start", "end") == [("GPU 1, made-up on node", 100, 900)]
    assert loaded.of("memory", "name", "start", "end") == [("major fault", 20, 50)]


@pytest.mark.parametrize("name", [b"</script>", b"=1+1", b"\xff\"\\\n\x1b%s"])
def test_names_stay_text(timeline, name):
    thread = timeline.process(100, name, host=name)
    timeline.insert("gpu", id=1, name=name)
    timeline.nvtx(thread, name, 0, 10, domain=name)
    timeline.gpu_op(thread, name, 0, 10)
    text, loaded = name.decode(errors="backslashreplace"), Loaded()
    assert loaded.of("nvtx", "process", "track", "name", "args") == [
        (f"{text} 100 on {text}", f"{text} 100: NVTX", text, {"domain": text})]
    assert loaded.of("kernel", "name") == [text]
    written = Path("out.json").read_text()
    assert "</" not in written and written.replace("\n", "").isprintable()


def test_gzip_is_chosen_by_name_or_by_flag():
    db = busy_timeline().db
    db.executemany("INSERT INTO nvtx_mark VALUES (1, ?, 1, NULL)",
                   [(hash(str(n)) % 10**12,) for n in range(15000)])
    plain = gtrace(*EXPORT, text=False).stdout
    gtrace(*EXPORT, "-o", "out.json.gz")
    packed = Path("out.json.gz").read_bytes()
    assert gzip.decompress(packed) == plain and 65536 < len(packed) < len(plain) / 4
    assert gtrace(*EXPORT, "--gzip", text=False).stdout == packed


@pytest.mark.parametrize("flags", ["-o /dev/full", "-o /dev/full --gzip", "--gzip"])
def test_a_full_disk_gets_one_line(flags):
    busy_timeline()
    with open("/dev/full", "w") as full:
        result = subprocess.run([GTRACE, *EXPORT, *flags.split()], stdout=full,
                                stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert "No space left" in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize("flag", ["--off-cpu", "--per-thread"])
def test_the_flags_of_folded_are_refused_and_not_ignored(timeline, flag):
    result = gtrace(*EXPORT, flag, status=2)
    assert result.stderr.startswith(f"gtrace: {flag}: ") and result.stdout == ""


def test_gzip_is_kept_from_a_terminal(timeline):
    ends = pty.openpty()
    result = subprocess.run([GTRACE, *EXPORT, "--gzip"], stdout=ends[1], stderr=subprocess.PIPE)
    for end in ends:
        os.close(end)
    assert result.returncode == 2 and b"give a file with -o" in result.stderr


def test_a_recording_is_whole_with_every_wake_up(bpf):
    trace = harness.record("--", harness.workload("ping_pong"), 200)
    loaded = Loaded()
    loaded.check_it_has_all_of(trace)
    woken = trace.value("""SELECT count(*) FROM thread_states WHERE waker_thread_id IN
                               (SELECT thread_id FROM threads WHERE traced)""")
    assert len(loaded.flows) == woken >= 100


@pytest.mark.slow
def test_a_recording_on_the_stand_in_is_whole(bpf):
    trace = harness.record("--", stand_in.DIRECTORY / "stalls", "distant-producer",
                           env=stand_in.environment())
    loaded = Loaded()
    loaded.check_it_has_all_of(trace)
    assert {"launch", "wake-up"} == {name for name, *_ in loaded.flows}


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[] if name == real_traces.RANKS[0] else pytest.mark.slow)
    for name in real_traces.ALL])
def test_a_real_trace_is_whole(name):
    trace = real_traces.imported(real_traces.path(name))
    Loaded().check_it_has_all_of(trace)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_trace(timeline, job, gpu):
    name, peaks = timeline.string("k" * 200), []
    for first, last in (1, 100_000), (100_001, 600_000):
        timeline.db.executescript(f"""
            WITH n (i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {last})
            INSERT INTO cuda_call (id, thread_id, start_ns, duration_ns, name_id, api)
            SELECT i, {job.id}, 100 * i, 50, {name}, 0 FROM n;
            INSERT INTO gpu_op (gpu_id, start_ns, tie, duration_ns, process_id, call_id, stream,
                kind, name_id)
            SELECT 1, start_ns + 60, 0, 450, {job.process_id}, id, id % 4, 0, name_id
            FROM cuda_call WHERE id >= {first}""")
        result = harness.run("bash", "-o", "pipefail", "-c", '/usr/bin/time -f %M "$@" | wc -l',
                             "-", GTRACE, *EXPORT)
        assert 4 * last < int(result.stdout) < 4 * last + 100
        peaks.append(int(result.stderr))
    assert peaks[1] < peaks[0] + 16_000, "kB"
