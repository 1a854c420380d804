"""What is recorded and when: -p, -a, -d and -D."""

import signal
from mmap import PAGESIZE
from pathlib import Path

import pytest

from harness import (
    GTRACE, MS, Trace, background, gtrace, in_pid_namespace, record, wait_for, wait_for_recording,
    wait_for_state, workload,
)

pytestmark = pytest.mark.usefixtures("bpf")


def traced_names(trace):
    return trace.column("SELECT comm FROM processes WHERE traced ORDER BY comm")


def test_a_call_that_never_returns_covers_the_whole_trace():
    with background("cat") as reader, background("cat") as other:
        wait_for_state(reader.pid, "S")
        trace = record("-p", reader.pid, "-d", "300ms")
    end = trace.meta("duration_ns")
    assert end >= 300 * MS and trace.meta("stop_reason") == "duration"
    assert trace.rows("SELECT pid, name, start_ns, end_ns, ret, unfinished FROM syscalls") == [
        (reader.pid, "read", 0, end, None, 3)
    ]
    assert trace.rows("SELECT state, start_ns, end_ns, unfinished FROM thread_states") == [
        ("sleeping", 0, end, 3)
    ]
    assert trace.rows("SELECT count, total_ns, unfinished_count FROM syscall_totals") == [
        (1, end, 1)
    ]
    assert other.pid not in trace.column("SELECT pid FROM processes")
    assert "no-cuda" in trace.diagnostics()


def test_calls_open_at_either_end_are_marked():
    with background("cat") as reader:
        wait_for_state(reader.pid, "S")
        with background(GTRACE, "record", "-p", reader.pid) as recorder:
            wait_for_recording()
            print("hello", file=reader.stdin, flush=True)
            assert reader.stdout.readline() == "hello\n"
            wait_for_state(reader.pid, "S")
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
    trace = Trace("gtrace.sqlite")
    reads = trace.rows("SELECT ret, unfinished FROM syscalls WHERE name = 'read' ORDER BY start_ns")
    assert reads == [(6, 2), (None, 1)]
    assert trace.calls("read") == (2, 0) and trace.calls("write") == (1, 0)
    states = trace.rows("SELECT state, unfinished FROM thread_states ORDER BY start_ns")
    assert (states[0], states[-1]) == (("sleeping", 2), ("sleeping", 1))
    assert trace.meta("stop_reason") == "signal"


def test_pid_takes_old_and_new_descendants_and_ends_with_them():
    script = f"sleep 30 & echo $!; read go; kill $!; {workload('call_storm')} 2 1000"
    with background("sh", "-c", script) as shell:
        wait_for_state(int(shell.stdout.readline()), "S")
        with background(GTRACE, "record", "-p", shell.pid) as recorder:
            wait_for_recording()
            shell.communicate("\n")
            assert recorder.wait() == 0
    trace = Trace("gtrace.sqlite")
    trace.check_states()
    assert traced_names(trace) == ["call_storm", "sh", "sleep"]
    assert trace.calls("getppid") == (2000, 0)
    assert trace.meta("stop_reason") == "targets-exited"


def test_with_pid_a_command_only_sets_the_length():
    with background("cat") as reader:
        trace = record("-p", reader.pid, "sh", "-c", "exit 5", status=5)
    assert traced_names(trace) == ["cat"]


def test_a_thread_that_never_leaves_its_cpu():
    with background("sh", "-c", "while :; do :; done") as spinner:
        trace = record("-p", spinner.pid, "-d", "0.3")
    trace.check_states()
    trace.check_nothing_lost()
    assert trace.rows("SELECT running_ns + runnable_ns + unknown_ns FROM thread_totals") == [
        (trace.meta("duration_ns"),)
    ]


def test_a_call_that_keeps_the_cpu_busy_throughout():
    script = "import os\nwhile True: os.getrandom(2**30)"
    with background("/usr/bin/python3", "-c", script) as busy:
        statm = Path(f"/proc/{busy.pid}/statm")
        wait_for(lambda: int(statm.read_text().split()[1]) * PAGESIZE > 2**25, "the call to begin")
        trace = record("-p", busy.pid, "-d", "100ms")
    assert trace.rows("SELECT name, start_ns FROM syscalls WHERE unfinished & 2") == [
        ("getrandom", 0)
    ]


def test_all_means_the_pid_namespace():
    job = f"echo $$; exec {workload('spinners')} 2 5 10 10"
    output = in_pid_namespace(f"sleep 30 & {GTRACE} record -a -- sh -c '{job}'; kill $!").stdout
    trace = Trace("gtrace.sqlite")
    trace.check_states()
    assert trace.rows("SELECT pid, comm FROM processes WHERE traced ORDER BY pid") == [
        (1, "sh"), (2, "sleep"), (int(output.split()[0]), "spinners")
    ]
    others = set(trace.rows("SELECT pid, comm FROM processes WHERE NOT traced"))
    assert others <= {(3, "gtrace"), (None, "[outside]")}
    trace.check_nothing_lost()


def test_pids_are_those_that_the_recorder_sees():
    job = "echo $$; unshare -pf true; unshare -pf true"
    shell = int(in_pid_namespace(f"{GTRACE} record -- sh -c '{job}'; true").stdout)
    trace = Trace("gtrace.sqlite")
    # Each `true` calls itself pid 1.
    assert trace.column("SELECT pid FROM processes WHERE comm = 'true' ORDER BY pid") == [
        shell + 2, shell + 4
    ]


def test_reused_pids_are_different_processes():
    # clone3() can ask for a pid, which leaves the namespace's settings alone.
    in_pid_namespace(f"{GTRACE} record -- {workload('same_pid')} 77 2000; true")
    trace = Trace("gtrace.sqlite")
    assert trace.rows(
        """SELECT exit_status, sum(count) FROM processes p JOIN syscall_totals USING (process_id)
           WHERE p.pid = 77 AND name = 'getppid' GROUP BY process_id ORDER BY p.start_ns"""
    ) == [(number % 256, number + 1) for number in range(2000)]


def test_duration_ends_the_capture_but_not_the_job():
    script = "while [ ! -e gtrace.sqlite ]; do sleep 0.05; done; echo alive; exit 9"
    trace = record("-d", "0.3", "sh", "-c", script, status=9)
    assert trace.run.stdout == "alive\n"
    assert trace.meta("stop_reason") == "duration"
    shells = "SELECT exit_status, unfinished FROM processes WHERE traced AND comm = 'sh'"
    assert trace.rows(shells)[0] == (None, 1)


def test_delay_skips_the_start_but_follows_the_tree():
    storm = workload("call_storm")
    script = f"{storm} 1 111; (read go; {storm} 1 222) <&3 & echo; wait"
    command = ["sh", "-c", f"exec 3<&0; {script}"]
    with background(GTRACE, "record", "-D", "1s", *command) as recorder:
        recorder.stdout.readline()
        wait_for_recording()
        recorder.communicate("\n")
    trace = Trace("gtrace.sqlite")
    trace.check_states()
    assert trace.calls("getppid") == (222, 0)
    assert trace.column("SELECT unfinished FROM processes WHERE traced") == [2, 2]


def test_a_job_that_ends_during_the_delay():
    result = gtrace("record", "-D", "1m", "sh", "-c", "exit 4", status=4)
    assert "lower -D" in result.stderr
    assert not list(Path().iterdir())
