"""What a thread ran under: who held its CPU, its affinity, its creator and its rank."""

import os
import shutil
import subprocess

import pytest

from harness import (
    GTRACE, MS, Trace, background, gtrace, record, require, run, wait_for, wait_for_recording,
    workload
)

pytestmark = pytest.mark.usefixtures("bpf")

CPUS = sorted(os.sched_getaffinity(0))
RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")
UNRANKED = {name: value for name, value in os.environ.items() if name not in RANK_VARIABLES}


def ranks(trace):
    return trace.rows("SELECT comm, rank FROM processes WHERE traced ORDER BY start_ns, pid")


def test_threads_on_one_cpu_queue_behind_each_other():
    trace = record(workload("spinners"), 2, 1, 200, 0)
    pairs = trace.rows(
        """SELECT s.tid, b.tid FROM thread_states s
           JOIN threads b ON b.thread_id = s.behind_thread_id WHERE s.end_ns - s.start_ns > ?""",
        MS // 2,
    )
    first, second = (int(line.split()[0]) for line in trace.run.stdout.splitlines())
    assert {(first, second), (second, first)} <= set(pairs)
    assert not trace.rows(
        """SELECT * FROM thread_states s JOIN threads b ON b.thread_id = s.behind_thread_id
           WHERE b.traced AND NOT EXISTS (SELECT 1 FROM thread_states r
               WHERE r.thread_id = b.thread_id AND r.state IN ('running', 'unknown')
                   AND r.start_ns <= s.end_ns AND r.end_ns >= s.start_ns)"""
    )
    assert not trace.rows(
        """SELECT * FROM thread_states WHERE behind_thread_id = thread_id
               OR (state != 'runnable' AND behind_thread_id IS NOT NULL)
               OR (state = 'runnable' AND cpu IS NULL AND NOT unfinished)"""
    )


@pytest.mark.parametrize("program, woken, wakers", [
    ("wake_sources", "tcp", {"sender"}), ("socket_timeouts", "waiter", set())
])
def test_a_softirq_has_a_waker_only_if_it_delivers_that_threads_packet(program, woken, wakers):
    found = record(workload(program)).column(
        """SELECT w.comm FROM thread_states s JOIN threads t USING (thread_id)
           LEFT JOIN threads w ON w.thread_id = s.waker_thread_id
           WHERE t.comm = ? AND s.wake_source = 'softirq'""", woken
    )
    assert len(found) >= 10 and set(found) - {None} == wakers


def test_each_thread_names_its_creator():
    trace = record("sh", "-c", f"{workload('ping_pong')} 1; true")
    assert trace.rows(
        """SELECT t.comm, c.comm, t.is_kernel FROM threads t
           LEFT JOIN threads c ON c.thread_id = t.creator_thread_id
           WHERE t.traced ORDER BY t.start_ns"""
    ) == [("sh", None, 0), ("ping", "sh", 0), ("pong", "ping", 0)]


def test_affinity_is_recorded_at_first_and_when_anyone_changes_it():
    require(len(CPUS) > 1, "changing affinity needs two CPUs")
    first, second = CPUS[:2]
    script = f"sleep 0.05; taskset -pc {second} $$; sleep 0.05"
    run("taskset", "-c", f"{first},{second}", GTRACE, "record", "taskset", "-c", first,
        "sh", "-c", script + "; true")
    trace = Trace("gtrace.sqlite")
    histories = {}
    for thread, *mask in trace.rows(
        """SELECT thread_id, cpu_count, cpus FROM thread_affinities
           JOIN threads USING (thread_id) ORDER BY start_ns, time_ns"""
    ):
        histories.setdefault(thread, []).append(tuple(mask))
    both = (2, f"{first}{'-' if second == first + 1 else ','}{second}")
    one, other = (1, str(first)), (1, str(second))
    assert list(histories.values()) == [[both, one, other], [one], [one], [other]]
    assert not trace.rows(
        """SELECT 1 FROM thread_affinities JOIN threads USING (thread_id)
           GROUP BY thread_id HAVING min(time_ns) != start_ns"""
    )


def test_the_innermost_launcher_gives_the_rank():
    variables = {name: str(10 + index) for index, name in enumerate(RANK_VARIABLES)}
    unset = [f"unset {name}; /bin/true" for name in RANK_VARIABLES[:-1]]
    trace = record("sh", "-c", "; ".join([*unset, ":"]), env=UNRANKED | variables)
    assert [rank for _, rank in ranks(trace)] == [10, 11, 12, 13, 14]


@pytest.mark.parametrize("variables, rank", [
    ({"LOCAL_RANK": "1", "RANKS": "2", "A": "x" * 30 + "RANK=3"}, None),
    ({"RANK": "first", "PMI_RANK": "", "PMIX_RANK": "-1", "SLURM_PROCID": "1" * 12}, None),
    ({"RANK": "2x", "PADDING": "x" * 100_000, "OMPI_COMM_WORLD_RANK": "0"}, 0),
])
def test_only_a_launchers_number_is_a_rank(variables, rank):
    trace = record("--no-cuda", "true", env=UNRANKED | variables)
    assert ranks(trace) == [("true", rank)]


def test_children_inherit_the_rank():
    trace = record("sh", "-c", "(:); env -i /bin/true; :", env=UNRANKED | {"RANK": "7"})
    assert ranks(trace) == [("sh", 7), ("sh", 7), ("true", 7)]


def recorded_so_far():
    gtrace("import", shutil.copy("gtrace.sqlite.spool", "copy.spool"), "-o", "so-far.sqlite")
    return Trace("so-far.sqlite")


def test_a_running_process_gives_its_rank_and_nothing_else():
    require(shutil.which("zstd"), "reading the spool needs zstd")
    secret = "a-value-that-must-stay-private"
    environment = UNRANKED | {"SLURM_PROCID": "5", "TOKEN": secret}
    with background("sh", "-c", "echo; read go; /bin/true; read go", env=environment) as job:
        job.stdout.readline()
        with background(GTRACE, "record", "-p", job.pid) as recorder:
            wait_for_recording()
            os.link("gtrace.sqlite.spool", "kept")
            wait_for(lambda: ranks(recorded_so_far()) == [("sh", 5)], "the environment to be read")
            job.communicate("\n\n")
            recorder.communicate()
    assert ranks(Trace("gtrace.sqlite")) == [("sh", 5), ("true", 5)]
    content = subprocess.check_output(["zstd", "-dc", "kept"])
    assert b"execve" in content and secret.encode() not in content
