"""Labelling ranks, choosing among them, and naming the straggler."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from harness import MS, Trace, gtrace, pick, record, report, wait_for, wait_for_recording
from ranks import STEPS, merge, recording, train
from stories import Story, blame, subjects, why
from timeline import libc, python

HOST = socket.gethostname()
C10D = "/env/torch/distributed/distributed_c10d.py"


def job(*computes):
    for rank, compute in enumerate(computes):
        train(f"rank{rank}", rank, compute, max(computes))
    return merge(*sorted(Path().glob("rank*")))


def straggler(*flags):
    return json.loads(gtrace("why", "--format", "json", *flags).stdout)["straggler"]


def test_the_rank_that_waited_least_is_named_everywhere():
    trace = job(10, 11, 30, 10)
    assert pick(report("ranks"), "rank", "host", "gpu_id", "waited_ns", "straggler") == [
        (rank, f"node{rank}", rank, STEPS * wait * MS, rank == 2)
        for rank, wait in [(2, 1), (1, 20), (0, 21), (3, 21)]]
    assert trace.value("SELECT rank FROM rank_totals ORDER BY waited_ns LIMIT 1") == 2
    assert pick([straggler()], "found", "rank", "host", "waited_ns", "usual_ns") == [
        (True, 2, "node2", STEPS * MS, STEPS * 21 * MS)]
    for command in ["why"], ["report"], ["report", "ranks"]:
        assert gtrace(*command).stdout.count("Straggler: rank 2 on node2. ") == 1
    assert report("ranks", "--time", "0,1000s") == report("ranks")


def test_a_gpus_wait_is_followed_to_the_late_rank_on_another_host():
    trace = job(10, 30)
    cause = why("--rank", 0)["causes"][0]
    assert pick([cause], "cause", "root_cause", "rank", "host", "ns") == [
        ("collective", "cpu", 1, "node1", STEPS * 20 * MS)]
    assert "rank 1 was late: trainer (100@node1)" in cause["detail"]
    assert trace.rows("SELECT gpu_id, sum(idle_ns) FROM gpu_stalls WHERE cause = 'collective'") == [
        (0, cause["ns"])]
    assert pick(subjects(), "gpu_id", "rank", "host") == [(0, 0, "node0"), (1, 1, "node1")]


@pytest.mark.parametrize("computes, words", [
    ((20, 20, 20), "the ranks waited from"),
    ((100, 102, 100), "the ranks waited from"),
    ((10, 11), "the ranks waited from"),
    ((10, 30, 10, 29, 10), "rank 1 on node1 and rank 3 on node3 both waited little"),
    ((30, 30, 30, 10), "rank 0 on node0 and rank 1 on node1 both waited little"),
], ids=["even", "slight", "brief", "two-late", "most-late"])
def test_there_may_be_no_clear_straggler(computes, words):
    job(*computes)
    assert not any(pick(report("ranks"), "straggler"))
    assert (straggler()["found"], straggler()["rank"]) == (False, None)
    assert straggler()["detail"].startswith(f"No clear straggler: {words}")


def test_a_lead_that_is_small_beside_the_waits_makes_no_straggler():
    for rank, compute in enumerate((10, 20)):
        train(f"rank{rank}", rank, compute, slowest=100)
    merge("rank0", "rank1")
    assert "the ranks waited from" in straggler()["detail"]


def test_a_rank_is_not_blamed_for_what_was_not_recorded():
    train("short", 0, 10, 30, steps=STEPS // 3)
    train("long", 1, 10, 30)
    merge("short", "long")
    assert "the ranks waited from" in straggler()["detail"]

    train("lossy", 2, 30, 30).diagnostic("warning", "cupti-lost", "records were dropped")
    merge("lossy", "long")
    assert "but some of its events were lost" in straggler()["detail"]

    recording("blind", "node9").process(7, "job", host="node9", rank=9)
    merge("blind", "long")
    assert pick(report("ranks"), "rank", "waited_ns") == [(1, STEPS * 21 * MS), (9, None)]
    assert "no two ranks were seen waiting" in straggler()["detail"]


def test_gloo_is_followed_to_another_host_and_joining_the_job_does_not_count():
    for rank, joins, works in (0, 1, 5), (1, 900, 45):
        timeline = recording(f"rank{rank}", f"node{rank}")
        timeline.process(99, "sh", host=f"node{rank}", rank=rank)
        story = Story(timeline, timeline.process(100, "python", host=f"node{rank}", rank=rank))
        story.runs(1, "gloo::load", python("_find_and_load", "<frozen importlib>", 1))
        story.runs(901 - joins).waits(joins, "poll", python("init_process_group", C10D, 1))
        for _ in range(STEPS):
            story.runs(works, "load")
            story.waits(46 - works, "recvfrom", libc("recv"), python("all_reduce", C10D, 2),
                        source="softirq", path="tcp:127.0.0.1:1")
        story.end()
    merge("rank0", "rank1")
    assert pick(report("ranks"), "rank", "pid", "waited_ns", "straggler") == [
        (1, 100, STEPS * MS, True), (0, 100, STEPS * 41 * MS, False)]
    late, early = subjects()
    assert blame(late)[0][0] == "cpu"
    assert pick(early["causes"][:1], "cause", "root_cause", "host") == [
        ("collective", "cpu", "node1")]


def test_calls_that_did_not_sleep_say_nothing_of_the_clocks():
    """Each rank makes the same quick calls as it sets gloo up, but in its own time."""
    for rank, delay in enumerate([40, 5]):
        timeline = recording(f"rank{rank}", f"node{rank}")
        story = Story(timeline, timeline.process(100, "python", host=f"node{rank}", rank=rank))
        calls = [(delay * MS + n * n * 10_000, 5000) for n in range(3 * STEPS)]
        timeline.kept(story.thread, "socket", calls, stack=timeline.stack("gloo::Socket::create"))
        story.runs(100)
        for step in range(STEPS):
            story.waits(10 + step, "futex", "c10d::Work::wait").runs(1)
        story.end()
    assert merge("rank0", "rank1").rows("SELECT clock_error_ns, clock_matches FROM inputs") == [
        (0, None), (0, STEPS)]


def test_an_mpi_rank_that_no_sample_found_waiting_waited_least(timeline):
    for rank, stacks in enumerate([("MPI_Allreduce", "main"), ("solve", "main"), ()]):
        thread = timeline.process(100 + rank, "solver", rank=rank)
        Story(timeline, thread).runs(50, *stacks[1:]).runs(200, *stacks).end()
    assert pick(report("ranks"), "rank", "waited_ns", "straggler") == [
        (1, 0, True), (0, 200 * MS, False), (2, None, False)]
    assert straggler()["detail"].endswith("That is among 2 of the job's 3 ranks.")


def test_rows_with_a_pid_say_whose_it_is_and_can_be_chosen():
    job(10, 11, 12, 13)
    assert pick(report("sched", "--pid", 100, "-s", "rank:desc"), "rank", "host") == [
        (rank, f"node{rank}") for rank in (3, 2, 1, 0)]
    assert pick(report("cpu", "-s", "rank"), "rank") == [3, 2, 1, 0]
    assert pick(report("gpus", "--rank", "0,2-3"), "gpu_id") == [0, 2, 3]
    assert pick(report("ranks", "--rank", 1, "--rank", 2, "--host", "node2,node3"), "rank") == [2]
    assert pick(subjects("--pid", 100, "--rank", 3), "host") == ["node3"]
    assert "widen --rank" in gtrace("report", "sched", "--rank", 4).stderr


@pytest.mark.parametrize("value", ["", "x", "1,", "-1", "3-2", "1-", "1 2"])
def test_a_bad_list_of_ranks_is_refused(value):
    assert "is not a list of ranks" in gtrace("report", f"--rank={value}", status=2).stderr


def test_a_trace_without_ranks_says_so(timeline):
    timeline.process(100, "job")
    assert "the trace has no ranks" in gtrace("report", "ranks").stderr


@pytest.mark.parametrize("variables, rank, has_own_name", [
    ("SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4", 3, True),
    ("SLURM_PROCID=0 SLURM_NTASKS=4", 0, False),
    ("SLURM_PROCID=3 OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 RANK=first", 5, True),
    ("PMI_RANK=1 PMI_SIZE=2 RANK=12 WORLD_SIZE=16", 12, True),
], ids=["srun", "sbatch", "mpirun", "torchrun"])
def test_without_privilege_a_rank_has_its_label_and_its_file(
    user, tmp_path, variables, rank, has_own_name
):
    name = f"gtrace.{HOST}.{rank}.sqlite" if has_own_name else "gtrace.sqlite"
    labels = "SELECT comm, rank, host FROM processes ORDER BY 1, 2"
    expected = [("cat", rank, HOST), ("cat", 40, HOST), ("sh", rank, HOST)]

    def has_seen_all():
        gtrace("import", shutil.copy(f"{name}.spool", tmp_path / "so-far.spool"))
        return Trace(tmp_path / "so-far").rows(labels) == expected

    # The recorder looks only now and then, so the job lives until it has been seen.
    job = "sh", "-c", "exec 3<&0; env -i cat <&3 & RANK=40 cat; wait"
    with user.background("env", *variables.split(), "gtrace", "record", *job) as recorder:
        wait_for_recording(name)
        wait_for(has_seen_all, "the ranks")
        recorder.communicate()
    assert (recorder.returncode, os.listdir()) == (0, [name])
    trace = Trace(name)
    assert "kernel-unavailable" in trace.diagnostics()
    assert trace.rows(labels) == expected


def test_a_name_with_the_rank_needs_one(bpf):
    assert "%r has no rank" in gtrace("record", "-o", "r%r", "true", status=125).stderr
    gtrace("record", "-o", "r%r", "true", env=os.environ | {"PMIX_RANK": "6"})
    assert Trace("r6").column("SELECT rank FROM processes WHERE traced") == [6]
    assert record("true").column("SELECT rank FROM processes WHERE traced") == [None]
