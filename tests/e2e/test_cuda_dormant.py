"""Jobs that gtrace did not start. In network namespaces, they meet only our recorders."""

import contextlib
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest

import harness
from fake_cuda import stand_in
from fake_cuda.stand_in import count, problems

WOKEN = {"gpu-head-missing"}
# A kernel or its launch may straddle the waking or the end.
AT_THE_EDGES = {"gpu-unmatched", "gpu-zero-time", "gpu-unfinished"}
NEW_NETWORK = ("unshare", "--net")
ALICE, BOB = 61001, 61002


@pytest.fixture
def namespaces(bpf):
    stand_in.require()
    harness.require(harness.has_capability(harness.CAP_SYS_ADMIN), "namespaces need CAP_SYS_ADMIN")


def beside(job):
    return ["nsenter", f"--net=/proc/{job.pid}/ns/net"]


@contextlib.contextmanager
def dormant(steps, prefix=NEW_NETWORK, gtrace=harness.GTRACE, job=stand_in.JOB, **settings):
    command = ["sh", "-c", 'eval "$("$0" env)" && exec "$@"', gtrace, job, *steps.split()]
    env = stand_in.environment(**settings)
    with harness.background(*prefix, *command, env=env) as process:
        while process.stdout.readline() != "ready\n":
            assert process.poll() is None, process.stderr.read()
        yield process


def finish(job):
    output, errors = job.communicate("\n", timeout=harness.TIMEOUT_S)
    assert (job.returncode, errors) == (0, "")
    return output


def attach(job, *flags):
    harness.run(*beside(job), harness.GTRACE, "record", "-p", job.pid, *flags)
    return harness.Trace("gtrace.sqlite")


def gpu_pids(trace):
    return trace.column("SELECT DISTINCT pid FROM gpu_ops WHERE call_id")


def test_env_quotes_its_path_and_leaves_another_tool_alone(tmp_path):
    directory = tmp_path / "it's $HERE"
    directory.mkdir()
    gtrace = shutil.copy(harness.GTRACE, directory)
    assert "libgtrace-inject.so was not found" in harness.run(gtrace, "env", status=1).stderr
    library = shutil.copy(stand_in.INJECTION, directory)
    script = 'eval "$("$0" env)"; printenv CUDA_INJECTION64_PATH NVTX_INJECTION64_PATH'
    env = {"PATH": os.environ["PATH"], "NVTX_INJECTION64_PATH": "rival.so"}
    result = harness.run("sh", "-c", script, gtrace, env=env)
    assert result.stdout.splitlines() == [library, "rival.so"]
    assert "rival.so" in result.stderr


def test_a_dormant_job_loads_no_cupti_and_has_nothing_new_to_see(namespaces):
    steps = "ranges=1 kernels=1 train=1 describe"
    with dormant(steps) as job:
        maps = Path(f"/proc/{job.pid}/maps").read_text()
        assert "libgtrace-inject" in maps and "libcupti" not in maps and "memfd" not in maps
        described = finish(job)
    assert described == harness.run(stand_in.JOB, "describe", env=stand_in.environment()).stdout


@pytest.mark.parametrize("version", [130001, stand_in.slow(28)])
def test_it_is_woken_again_and_again_and_knows_what_came_before(namespaces, version):
    steps = "every-point every-resource push=7 train=1 subscribe"
    with dormant(steps, FAKE_CUPTI_VERSION=version) as job:
        for _ in range(2):
            trace = attach(job, "-d", "900ms")
            assert gpu_pids(trace) == [job.pid]
            assert count(trace, "gpus WHERE uuid IS NOT NULL") == 2
            assert count(trace, "gpu_streams WHERE gpu_id IS NOT NULL") == 3
            assert count(trace, "threads WHERE label = 'trainer'") == 1
            outer = "SELECT name, start_ns, unfinished FROM nvtx_ranges WHERE depth = 0"
            assert trace.rows(outer) == [("step 7", 0, 3)]
            assert count(trace, "nvtx_ranges WHERE name = 'train' AND depth = 1") > 1
            assert set(problems(trace)) - AT_THE_EDGES == WOKEN
        assert finish(job) == "cuptiSubscribe 0\n"


@pytest.mark.slow
def test_a_killed_recorder_does_not_keep_it_from_the_next(namespaces):
    with dormant("train=1") as job:
        command = [*beside(job), harness.GTRACE, "record", "-o", "first", "-p", job.pid]
        with harness.background(*command):
            maps = Path(f"/proc/{job.pid}/maps")
            harness.wait_for(lambda: "libcupti" in maps.read_text(), "the job to wake")
        # This one waits until the job has noticed and come over.
        assert attach(job, "--capture-range", "nvtx:train").meta("stop_reason") == "range-ended"
        assert gpu_pids(attach(job, "-d", "900ms")) == [job.pid]
        finish(job)


@pytest.mark.slow
def test_a_job_that_exits_while_awake_is_flushed(namespaces):
    with dormant("train=1 graph=5") as job:
        command = [*beside(job), harness.GTRACE, "record", "-p", job.pid]
        with harness.background(*command) as recorder:
            maps = Path(f"/proc/{job.pid}/maps")
            harness.wait_for(lambda: "libcupti" in maps.read_text(), "the job to wake")
            time.sleep(0.3)
            finish(job)
            assert recorder.wait() == 0
    trace = harness.Trace("gtrace.sqlite")
    assert count(trace, "gpu_ops WHERE name = 'node'") == 5
    assert set(problems(trace)) - {"gpu-unmatched"} == WOKEN


def test_only_the_targets_and_their_descendants_are_woken(namespaces):
    with dormant("fork=1 train=1") as parent, dormant("train=1", beside(parent)) as other:
        trace = attach(parent, "-d", "900ms")
        child = trace.value("SELECT pid FROM processes WHERE ppid = ?", parent.pid)
        assert gpu_pids(trace) == [child]
        assert "libcupti" not in Path(f"/proc/{other.pid}/maps").read_text()
        finish(parent)


def test_all_wakes_the_jobs_of_its_own_pid_namespace(namespaces):
    script = f"""eval "$({harness.GTRACE} env)"
        sleep 60 | {stand_in.JOB} train=1 & echo $! >pids
        sleep 60 | {stand_in.JOB} train=0 & echo $! >>pids
        {harness.GTRACE} record -a -d 1"""
    with dormant("train=1") as outside:
        unshare = "unshare --pid --fork --mount-proc sh -ec".split()
        harness.run(*beside(outside), *unshare, script, env=stand_in.environment())
        assert "libcupti" not in Path(f"/proc/{outside.pid}/maps").read_text()
    trace = harness.Trace("gtrace.sqlite")
    pids = [int(pid) for pid in Path("pids").read_text().split()]
    assert gpu_pids(trace) == pids[:1]
    assert trace.column("SELECT DISTINCT pid FROM nvtx_ranges ORDER BY 1") == pids


def as_user(uid, *flags):
    return ["setpriv", "--reuid", uid, "--regid", uid, "--clear-groups", *flags]


def test_a_job_feeds_only_roots_recorder_or_its_own_users(namespaces):
    harness.require(os.geteuid() == 0, "only root can act as two other users")
    with tempfile.TemporaryDirectory() as name:
        public = Path(name)
        public.chmod(0o777)
        driver = stand_in.DIRECTORY / "libcuda.so.1"
        for file in (harness.GTRACE, stand_in.INJECTION, stand_in.JOB, stand_in.CUPTI, driver):
            shutil.copy(file, public)
        gtrace = public / "gtrace"
        prefix = [*NEW_NETWORK, *as_user(ALICE)]
        with dormant("train=1", prefix, gtrace, public / "job", LD_LIBRARY_PATH=public) as job:
            for uid, expected in ((BOB, []), (ALICE, [job.pid]), (0, [job.pid])):
                user = as_user(uid, "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon")
                output = public / f"{uid}.sqlite"
                flags = ["-p", job.pid, "-d", "900ms", "-o", output]
                harness.run(*beside(job), *user, gtrace, "record", *flags)
                trace = harness.Trace(output)
                assert gpu_pids(trace) == expected
                assert trace.column("SELECT DISTINCT pid FROM nvtx_ranges") == expected


def test_a_job_may_exit_in_the_middle_of_a_slow_attach(namespaces):
    with dormant("train=1", FAKE_CUPTI_ATTACH_MS=2500) as job:
        with harness.background(*beside(job), harness.GTRACE, "record", "-p", job.pid) as recorder:
            maps = Path(f"/proc/{job.pid}/maps")
            harness.wait_for(lambda: "libcupti" in maps.read_text(), "the attach to begin")
            time.sleep(0.3)
            finish(job)
            assert recorder.wait(harness.TIMEOUT_S) == 0


def test_a_slow_attach_is_named(namespaces):
    with dormant("train=1", FAKE_CUPTI_ATTACH_MS=3500) as job:
        trace = attach(job, "-d", "700ms")
        finish(job)
    assert problems(trace).keys() == {"cupti-not-started"}
    assert "no-cuda" not in trace.diagnostics()


# Stands where a recorder would, and prints how many descriptors it was sent.
LISTENER = """
import socket
server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
server.bind("\\0gtrace/0")
server.listen()
server.settimeout(30)
peer, _ = server.accept()
print(len(socket.recv_fds(peer, 4096, 1)[1]))
"""


def test_a_job_hands_its_memory_to_no_other_users_listener(namespaces):
    harness.require(os.geteuid() == 0, "only root can act as another user")
    with dormant("train=1") as job:
        sent = [
            harness.run(*beside(job), *as_user(uid), "/usr/bin/python3", "-c", LISTENER, cwd="/")
            for uid in (BOB, 0)
        ]
        finish(job)
    assert [result.stdout for result in sent] == ["0\n", "1\n"]
