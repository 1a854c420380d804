"""What a user can record with two capabilities or with none, and what is said of the rest."""

import os
import signal
import struct
from pathlib import Path

import pytest

import flight
import users
from fake_cuda import stand_in
from fake_cuda.stand_in import count, message, problems
from harness import GTRACE, Trace, gtrace, run, wait_for, workload
from signals import SIGNAL_COUNTER

NOBODY = 65534
BOTH = "+bpf,+perfmon"
HIDE_BTF = "mount -t tmpfs none /sys/kernel/btf"
GPU_WORK = ["job", "threads=2", "paced-kernels=10"]


def warnings(trace):
    return trace.column("SELECT code FROM diagnostics WHERE severity != 'info'")


def assert_gpu_work_is_whole(trace):
    launched = "gpu_ops JOIN cuda_calls c USING (call_id) WHERE c.tid NOT NULL"
    assert (count(trace, launched), count(trace, "nvtx_ranges")) == (20, 20)
    assert problems(trace) == {}


def test_two_capabilities_give_states_syscalls_and_stacks(bpf, user):
    program = user.install(workload("ping_pong"))
    trace = user.record(program, 500, capabilities=BOTH)
    trace.check_states()
    assert trace.calls("read") == trace.calls("write") == (1000, 0)
    assert count(trace, "thread_states WHERE waker_thread_id") > 0
    assert count(trace, "stack_frames WHERE function = 'main'") > 0
    assert os.stat("gtrace.sqlite").st_uid == users.ID


def test_capabilities_on_the_file_do_not_reach_the_job(bpf, user):
    # What `setcap cap_bpf,cap_perfmon=ep` writes.
    words = (0x02000001, 0, 0, 1 << 38 - 32 | 1 << 39 - 32, 0)
    os.setxattr(user.gtrace, "security.capability", struct.pack("<5I", *words))
    trace = user.record("grep", "CapPrm", "/proc/self/status")
    assert trace.run.stdout.split() == ["CapPrm:", "0" * 16]
    assert trace.calls("write") == (1, 0)


@pytest.mark.parametrize("options, cause, remedy", [
    ({}, "lacked CAP_BPF and CAP_PERFMON;", "--sudo"),
    stand_in.slow({"capabilities": "+bpf"}, "lacked CAP_PERFMON;", "--sudo"),
    stand_in.slow({"capabilities": "+perfmon"}, "lacked CAP_BPF;", "--sudo"),
    ({"capabilities": BOTH, "setup": HIDE_BTF}, "BTF", "CONFIG_DEBUG_INFO_BTF"),
])
def test_without_the_kernel_cuda_and_nvtx_are_recorded(bpf, user, options, cause, remedy):
    stand_in.require()
    trace = user.record(*GPU_WORK, **options)
    assert_gpu_work_is_whole(trace)
    assert warnings(trace) == ["kernel-unavailable"]
    reason = message(trace, "kernel-unavailable")
    assert cause in reason and remedy in reason.split("; ")[1]
    said, summary = trace.run.stderr.splitlines()
    assert said == f"gtrace: warning: {reason}" and "with no kernel events" in summary
    assert count(trace, "thread_states") == 0


def test_kernel_events_that_were_not_asked_for_are_not_missed(bpf, user):
    stand_in.require()
    trace = user.record("--trace", "cuda", *GPU_WORK)
    assert_gpu_work_is_whole(trace)
    assert warnings(trace) == [] and "/proc" in message(trace, "kernel-unavailable")
    (summary,) = trace.run.stderr.splitlines()
    assert "of 1 process" in summary and "kernel" not in summary


def test_when_the_programs_cannot_be_loaded_cuda_and_nvtx_are_still_recorded(bpf, user):
    stand_in.require()
    garble_btf = "mount --bind /etc/group /sys/kernel/btf/vmlinux"
    trace = user.record(*GPU_WORK, capabilities=BOTH, setup=garble_btf)
    assert_gpu_work_is_whole(trace)
    assert "gtrace doctor" in message(trace, "kernel-unavailable")


def test_root_of_a_user_namespace_is_told_about_containers(bpf):
    command = ["unshare", "-r", GTRACE, "record", stand_in.JOB, *GPU_WORK[1:]]
    run(*command, env=stand_in.environment())
    trace = Trace("gtrace.sqlite")
    assert_gpu_work_is_whole(trace)
    assert "the host's CAP_BPF" in message(trace, "kernel-unavailable")


NAMED_THREADS = """
import ctypes, os, subprocess, threading, time
def work():
    ctypes.CDLL(None).prctl(15, b"a) b\\nc")
    print(os.getppid(), os.getpid(), threading.get_native_id(), flush=True)
    time.sleep(1)
worker = threading.Thread(target=work)
worker.start()
subprocess.run(["sleep", "1"])
worker.join()
time.sleep(0.5)
raise SystemExit(7)
"""


def test_nobody_can_record_but_is_not_mistaken_for_an_unmapped_user(user):
    stand_in.require()
    os.chown(user.home, NOBODY, NOBODY)
    record = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups gtrace record".split()
    run(*record, *GPU_WORK, env=user.environment)
    assert_gpu_work_is_whole(Trace("gtrace.sqlite"))
    # With no users mapped, the job and any listener both look like nobody.
    trace = stand_in.record("kernels=1 sleep=200", wrapper=("unshare", "--user"))
    assert count(trace, "gpu_ops") == 0


def test_processes_and_threads_are_named_from_proc(user):
    trace = user.record("python3", "-c", NAMED_THREADS, status=7)
    recorder, pid, tid = map(int, trace.run.stdout.split())
    assert trace.rows("SELECT comm, ppid, exit_status, unfinished FROM processes ORDER BY 1") == [
        ("python3", recorder, 7, 0), ("sleep", pid, None, 0)
    ]
    ((comm, start, end),) = trace.rows(
        "SELECT comm, start_ns, end_ns FROM threads WHERE tid = ?", tid
    )
    assert comm == "a) b\nc" and 0 < start < end - 900e6 and end < trace.meta("duration_ns")


def test_a_worker_too_brief_to_be_seen_is_named_by_its_injection(user):
    stand_in.require()
    script = "echo; read go; job ranges=3; echo; read go"
    with user.background("gtrace", "record", "sh", "-c", script) as job:
        job.stdout.readline()
        job.send_signal(signal.SIGSTOP)
        stand_in.resume(job)
        job.send_signal(signal.SIGCONT)
        job.communicate("\n")
    assert Trace("gtrace.sqlite").rows(
        """SELECT p.comm, t.comm, t.tid = p.pid, p.traced, count(*) FROM nvtx_ranges
           JOIN threads t USING (thread_id) JOIN processes p ON p.process_id = t.process_id"""
    ) == [("job", "job", 1, 1, 3)]


@pytest.mark.slow
def test_a_flight_recorder_needs_no_privilege_either(user):
    stand_in.require()
    script = "job kernels=3; echo; read go; exec job kernels=5 sleep=300"
    with user.background("gtrace", "record", "--last", "1s", "sh", "-c", script) as recorder:
        recorder.stdout.readline()
        flight.wait_until_window_is_past(2)
        recorder.communicate("\n")
    trace = Trace("gtrace.sqlite")
    assert trace.rows("SELECT comm, exit_status FROM processes") == [("job", 0)]
    assert (count(trace, "gpu_ops"), warnings(trace)) == (5, ["kernel-unavailable"])


@pytest.mark.slow
def test_survivors_and_workers_that_lost_the_injection_are_still_named(user):
    stand_in.require()
    bare = "env -u CUDA_INJECTION64_PATH -u NVTX_INJECTION64_PATH job kernels=1 sleep=1000"
    trace = user.record("sh", "-c", f"sleep 30 >/dev/null 2>&1 & echo $!; {bare}")
    os.kill(int(trace.run.stdout), signal.SIGKILL)
    assert trace.rows(
        "SELECT code, comm FROM diagnostics JOIN processes USING (process_id) ORDER BY 1"
    ) == [("cuda-not-injected", "job"), ("survivor", "sleep")]


def test_reports_give_the_reason_instead_of_empty_tables(user):
    stand_in.require()
    user.record(*GPU_WORK)
    for name in "cpu", "offcpu", "osrt", "syscalls", "sched", "locks", "files":
        result = gtrace("report", name)
        assert f"{name}: the trace has no " in result.stderr
        assert result.stderr.endswith(": gtrace lacked CAP_BPF and CAP_PERFMON\n")
    overview = gtrace("report").stdout
    assert overview.startswith("Warning: only CUDA and NVTX") and "Kernel" in overview


@pytest.mark.slow
def test_a_dormant_job_of_ones_own_can_be_attached_to(user):
    stand_in.require()
    script = 'eval "$(gtrace env)"; exec job init wait paced-kernels=3000'
    # Dormant jobs look for any recorder in their network namespace.
    together = f"""
        mkfifo go
        sh -c '{script}' <go >said & exec 3>go
        until [ -s said ]; do sleep 0.05; done
        echo >&3
        gtrace record -p $! -d 2; kill $!"""
    run("unshare", "--net", *user.command("sh", "-ec", together), env=user.environment)
    trace = Trace("gtrace.sqlite")
    assert count(trace, "gpu_ops") > 0
    assert trace.rows("SELECT comm, unfinished FROM processes") == [("job", 3)]


@pytest.mark.parametrize("arguments", ["--no-cuda touch ran", "-p $$", "-a touch ran"])
def test_where_nothing_could_be_recorded_it_fails_in_one_line(user, arguments):
    command = user.command("sh", "-c", f"gtrace record {arguments}; exit $?")
    result = run("unshare", "--pid", "--fork", "--mount-proc", *command, status=125,
                 env=user.environment)
    (line,) = result.stderr.splitlines()
    assert "cannot record the kernel's events, as gtrace lacked" in line and "--sudo" in line
    assert not list(Path().iterdir())


def children(pid):
    return run("pgrep", "--parent", pid, status=None).stdout.split()


def kill_tree(pid, number):
    """As Slurm and systemd do."""
    for each in pid, *children(pid):
        os.kill(int(each), number)


@pytest.mark.parametrize("send, number", [
    (os.kill, signal.SIGTERM), (os.killpg, signal.SIGHUP), stand_in.slow(kill_tree, signal.SIGTERM),
])
def test_the_job_gets_a_signal_once(user, send, number):
    with user.background("gtrace", "record", *SIGNAL_COUNTER) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        send(recorder.pid, number)
        output, _ = recorder.communicate()
    assert (output, recorder.returncode) == (f"got {number.name}\n", 21)
    assert Trace("gtrace.sqlite").meta("stop_reason") == "signal"


@pytest.mark.slow
def test_a_job_that_left_the_process_group_still_gets_its_signal(user):
    with user.background("gtrace", "record", "setsid", *SIGNAL_COUNTER) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        os.killpg(recorder.pid, signal.SIGTERM)
        assert recorder.stdout.readline() == "got SIGTERM\n"


def test_a_killed_recorder_leaves_only_the_job_and_its_records(user):
    stand_in.require()
    with user.background("gtrace", "record", "job", "kernels=5", "wait") as recorder:
        assert recorder.stdout.readline() == "waiting\n"
        wait_for(lambda: '"count": 5' in gtrace("report", "kernels", "--format", "json").stdout,
                 "the kernels to reach the spool")
        recorder.kill()
        recorder.wait()
        left = ["pgrep", "--list-name", "--session", recorder.pid, "--runstates", "R,S,D"]
        wait_for(lambda: run(*left).stdout.split()[1::2] == ["job"], "the witness to go")
    assert "lacked CAP_BPF" in gtrace("report").stdout
