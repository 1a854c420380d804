"""Where jobs run: containers, terminal multiplexers, tight limits and foreign runtimes."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from fake_cuda import stand_in
from harness import (
    CAP_SYS_ADMIN, GTRACE, Trace, gtrace, has_capability, own_mounts, record, require, run,
    wait_for, workload,
)

pytestmark = pytest.mark.usefixtures("bpf")

CONTAINER = "unshare --pid --fork --mount-proc"


def kernels_by_thread(trace):
    """For each thread that launched any: its pid, and how many ran while it lived."""
    return trace.rows(
        """SELECT t.pid, count(*) FROM gpu_ops o JOIN cuda_calls USING (call_id)
           JOIN threads t USING (thread_id) WHERE o.process_id = t.process_id
               AND t.traced AND t.start_ns < o.start_ns AND o.end_ns < t.end_ns
           GROUP BY t.thread_id ORDER BY 2"""
    )


def test_two_containers_each_with_a_pid_1_from_outside():
    require(has_capability(CAP_SYS_ADMIN), "a PID namespace needs CAP_SYS_ADMIN")
    one, other = (f"{CONTAINER} {stand_in.JOB} threads=2 paced-kernels={n}" for n in (10, 20))
    trace = record("sh", "-c", f"{one} & {other}; wait", env=stand_in.environment())
    first, second = trace.column(
        """SELECT pid FROM processes p WHERE traced AND comm = 'job'
           ORDER BY (SELECT count(*) FROM gpu_ops o WHERE o.process_id = p.process_id)"""
    )
    assert len({1, first, second}) == 3
    assert kernels_by_thread(trace) == [(first, 10)] * 2 + [(second, 20)] * 2


def test_two_containers_each_with_a_pid_1_from_inside():
    require(has_capability(CAP_SYS_ADMIN), "a PID namespace needs CAP_SYS_ADMIN")
    one, other = (
        f"{CONTAINER} {GTRACE} record -a -o {n} {stand_in.JOB} threads=2 paced-kernels={n}"
        for n in (10, 20)
    )
    run("sh", "-ec", f"{one} & {other}; wait $!", env=stand_in.environment())
    for count in 10, 20:
        trace = Trace(str(count))
        pid = trace.value("SELECT pid FROM processes WHERE traced AND comm = 'job'")
        assert pid < 10 and kernels_by_thread(trace) == [(pid, count)] * 2


def test_nothing_is_run_from_the_temporary_directory():
    os.mkdir("tmp")
    script = f"mount -t tmpfs -o noexec none tmp; {GTRACE} record {stand_in.JOB} paced-kernels=10"
    run(*own_mounts(script), env=stand_in.environment(TMPDIR=Path("tmp").absolute()))
    assert [count for _, count in kernels_by_thread(Trace("gtrace.sqlite"))] == [10]


@pytest.mark.parametrize("multiplexer", ["tmux", stand_in.slow("screen")])
def test_in_a_detached_terminal_multiplexer(multiplexer):
    require(shutil.which(multiplexer), f"{multiplexer} is not installed")
    stand_in.require()
    # screen is setgid on some systems, and then drops LD_LIBRARY_PATH.
    script = f"""export LD_LIBRARY_PATH={stand_in.DIRECTORY}
        {GTRACE} record {stand_in.JOB} paced-kernels=10
        echo $? >status; mv status done"""
    # A socket's path must be short, and this server must be no one else's.
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        start = {"tmux": f"tmux -f /dev/null -S {sockets}/tmux new-session -d",
                 "screen": "screen -c /dev/null -d -m"}[multiplexer]
        run(*start.split(), "sh", "-c", script, env=stand_in.environment(SCREENDIR=sockets))
        wait_for(Path("done").exists, "the recording to end")
    assert Path("done").read_text() == "0\n"
    assert [count for _, count in kernels_by_thread(Trace("gtrace.sqlite"))] == [10]


def test_a_low_soft_descriptor_limit_is_the_jobs_alone():
    job = f"ulimit -n; {workload('call_storm')} 1 100"
    result = run("prlimit", "--nofile=16:", GTRACE, "record", "sh", "-c", job)
    assert result.stdout.split()[0] == "16" and "warning" not in result.stderr
    assert Trace("gtrace.sqlite").calls("getppid") == (101, 0)  # one is the shell's


@pytest.mark.parametrize("limit", [*range(9, 18), 32])  # some run out in one of libbpf's probes
def test_a_hard_descriptor_limit_that_is_too_low_is_named(user, limit):
    result = user.run("prlimit", f"--nofile={limit}", "gtrace", "record", "touch", "ran",
                      capabilities="+bpf,+perfmon", status=125)
    assert result.stderr.endswith("; raise 'ulimit -n'\n") and os.listdir() == []


GO_PROGRAM = """package main

import ("fmt"; "runtime"; "sync"; "syscall"; "time")

func work(group *sync.WaitGroup) {
    defer group.Done()
    runtime.LockOSThread()
    for i := 0; i < 250; i++ { syscall.Getppid() }
    syscall.Nanosleep(&syscall.Timespec{Nsec: int64(50 * time.Millisecond)}, nil)
}

func main() {
    var group sync.WaitGroup
    group.Add(4)
    for i := 0; i < 4; i++ { go work(&group) }
    group.Wait()
    runtime.GC()
    fmt.Println("done on", runtime.NumCPU())
    syscall.Exit(3)
}
"""


@pytest.mark.slow
def test_a_go_program_runs_as_it_does_untraced():
    require(shutil.which("go"), "Go is not installed")
    Path("job.go").write_text(GO_PROGRAM)
    offline = {"GOCACHE": str(Path("cache").absolute()), "GOPROXY": "off", "CGO_ENABLED": "0"}
    run("go", "build", "job.go", env=os.environ | offline)
    trace = record("./job", status=3)
    trace.check_states()
    assert trace.run.stdout == run("./job", status=3).stdout != ""
    assert trace.calls("getppid") == (1000, 0)
    assert "nanosleep" in gtrace("report", "syscalls").stdout


@pytest.mark.parametrize("flags", [[], stand_in.slow(["--sudo"])])
def test_an_ordinary_users_secrets_stay_out_of_the_trace_and_the_spool(user, flags):
    holder = user.install(workload("hold_secret"))
    secret = {"TOKEN": "made-up-token-" + "5ca1ab1e" * 3}
    with user.background("sh", "-c", "read go", secret["TOKEN"]):
        user.record(*flags, "sh", "-c", f"{holder} 300; ln *.spool copy", env=secret)
    spool = run("zstd", "-dc", "copy", text=False).stdout
    for content in spool, Path("gtrace.sqlite").read_bytes():
        assert b"hold_secret" in content and b"5ca1ab1e" not in content
