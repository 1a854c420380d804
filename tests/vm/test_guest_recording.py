"""Recording on older kernels, and on machines set up in ways that only a VM may be."""

import shutil

import pytest

from harness import MS

in_guest = pytest.mark.in_guest

WAKE_ROUNDS = 20  # as in tests/workloads/wake_sources.c
WRITES = 20_000
WRITER = f"/bin/dd if=/dev/zero of=/dev/null bs=1 count={WRITES} status=none"

WHOLE_SYSTEM = """
    sleep 1000 &
    echo $! > sleeper.pid
    while true; do wake_sources; done &
    sleep 0.5
    gtrace record -a -d 2 && gtrace report
"""
WAKE_UPS = "gtrace record -- wake_sources"


def assert_states_cover_lifetimes(trace):
    trace.check_states()
    trace.check_nothing_lost()
    assert trace.unreported() == 0  # nothing hides from the hooks here, so no time is unknown


def write_count(trace):
    return trace.value(
        "SELECT sum(count) FROM syscall_totals JOIN threads USING (thread_id)"
        " WHERE comm = 'dd' AND name = 'write'"
    )


def wake_ups(trace, comm):
    """The source and the waker's name for each wake-up of a thread, but from waits for memory."""
    return trace.rows(
        "SELECT wake_source, waker.comm FROM thread_states AS state"
        " JOIN threads AS woken USING (thread_id)"
        " LEFT JOIN threads AS waker ON waker.thread_id = waker_thread_id"
        " WHERE woken.comm = ? AND state = 'sleeping'",
        comm,
    )


def assert_kernel_unavailable(guest, cause, remedy):
    trace = guest.trace()
    message = trace.value("SELECT message FROM diagnostics WHERE severity != 'info'")
    said_cause, said_remedy = message.split("; ", 1)
    assert cause in said_cause and remedy in said_remedy and guest.stderr.count(message) == 1
    assert trace.rows("SELECT comm, exit_status FROM processes") == [("sleep", 0)]


@in_guest(WHOLE_SYSTEM)
def test_whole_system_is_recorded_and_reported(guest):
    trace = guest.trace()
    assert (trace.meta("scope"), trace.meta("stop_reason")) == ("all", "duration")
    assert int(trace.meta("duration_ns")) >= 2000 * MS
    assert "sender" in guest.stdout
    assert "warning" not in guest.stderr + guest.stdout


@in_guest(WHOLE_SYSTEM)
def test_states_add_up_for_every_thread_of_the_system(guest):
    assert_states_cover_lifetimes(guest.trace())


@in_guest(WHOLE_SYSTEM)
def test_kernel_threads_are_traced_and_the_recorder_is_not(guest):
    traced = guest.trace().column("SELECT comm FROM threads WHERE traced")
    assert {"init", "kthreadd", "ksoftirqd/0", "ksoftirqd/1"} <= set(traced)
    assert [comm for comm in traced if comm.startswith(("gtrace", "swapper"))] == []


@in_guest(WHOLE_SYSTEM)
def test_a_wait_that_outlasts_the_recording_is_marked(guest):
    trace = guest.trace()
    pid = int((guest.directory / "sleeper.pid").read_text())
    whole = (0, int(trace.meta("duration_ns")), 3)
    span = "start_ns, end_ns, unfinished"
    states = trace.rows(f"SELECT state, {span} FROM thread_states WHERE pid = ?", pid)
    calls = trace.rows(f"SELECT name, {span} FROM syscalls WHERE pid = ?", pid)
    assert states == [("sleeping", *whole)]
    assert calls == [("clock_nanosleep", *whole)]


@in_guest(WAKE_UPS)
def test_a_timer_wakes_from_a_hard_interrupt(guest):
    # A timer may expire before its thread is asleep, so not every round need show.
    assert set(wake_ups(guest.trace(), "timer")) == {("hardirq", None)}


@in_guest(WAKE_UPS)
def test_a_pipe_is_woken_by_its_writer(guest):
    assert wake_ups(guest.trace(), "pipe") == [("task", "sender")] * WAKE_ROUNDS


@in_guest(WAKE_UPS)
def test_loopback_tcp_wakes_from_a_soft_interrupt(guest):
    sources, wakers = zip(*wake_ups(guest.trace(), "tcp"))
    assert sources == ("softirq",) * WAKE_ROUNDS
    # A busy kernel defers soft interrupts to a thread of its own, and then nobody is the waker.
    assert set(wakers) - {None} == {"sender"}


@pytest.mark.slow
@in_guest(f"gtrace record -- {WRITER}")
def test_syscalls_are_counted_exactly(guest):
    assert write_count(guest.trace()) == WRITES


@in_guest("""
    while true; do sleep 0.01; done &
    gtrace record -- sh -c '/bin/true; sh -c "/bin/false; exit 5"; exit 3' || echo $?
""")
def test_a_launched_tree_is_traced_and_nothing_else(guest):
    trace = guest.trace()
    tree = trace.rows(
        "SELECT child.comm, child.exit_status, parent.exit_status FROM processes AS child"
        " LEFT JOIN processes AS parent ON parent.pid = child.ppid AND parent.traced"
        " WHERE child.traced ORDER BY child.start_ns"
    )
    assert tree == [("sh", 3, None), ("true", 0, 3), ("sh", 5, 3), ("false", 1, 5)]
    assert guest.stdout == "3\n"
    assert_states_cover_lifetimes(trace)


@in_guest("mount -t tmpfs tmpfs /sys/kernel/btf; gtrace record -- /bin/sleep 1")
def test_a_kernel_without_btf_is_named_in_one_line(guest):
    assert_kernel_unavailable(guest, cause="BTF", remedy="CONFIG_DEBUG_INFO_BTF")


def with_second_cpu_offline(command):
    return f"""
        export switch=/sys/devices/system/cpu/cpu1/online
        trap 'echo 1 > $switch' EXIT
        echo 0 > $switch
        {command}
    """


def cpus_of_writer(trace):
    return set(trace.column(
        "SELECT cpu FROM thread_states JOIN threads USING (thread_id)"
        " WHERE comm = 'dd' AND state = 'running'"
    ))


@pytest.mark.slow
@in_guest(with_second_cpu_offline(f"gtrace record -- {WRITER}"))
def test_a_cpu_may_be_offline(guest):
    trace = guest.trace()
    assert (write_count(trace), cpus_of_writer(trace)) == (WRITES, {0})
    assert_states_cover_lifetimes(trace)


@in_guest(with_second_cpu_offline(
    f"gtrace record -- sh -c '(echo 1 > $switch); taskset -c 1 {WRITER}'"
))
def test_a_cpu_may_come_online_while_recording(guest):
    trace = guest.trace()
    assert write_count(trace) == WRITES
    assert 1 in cpus_of_writer(trace)
    assert_states_cover_lifetimes(trace)


def as_nobody(capabilities, command):
    """A mark that runs a command without root. Busybox's own setpriv cannot change the user."""
    return in_guest(
        "chmod 777 .; /usr/local/bin/setpriv --reuid 65534 --regid 65534 --clear-groups"
        f" --inh-caps {capabilities} --ambient-caps {capabilities} {command}",
        files={"/usr/local/bin/setpriv": shutil.which("setpriv")},
    )


@as_nobody("+bpf,+perfmon", f"""gtrace record -- sh -c '
    id -u; cat /proc/sys/kernel/perf_event_paranoid; wake_sources; {WRITER}'""")
def test_cap_bpf_and_cap_perfmon_are_enough(guest):
    trace = guest.trace()
    assert guest.stdout.split() == ["65534", "3"]
    assert set(trace.diagnostics()) - {"stacks-thinned"} == {
        "samples-unavailable", "faults-unavailable", "no-cuda"
    }
    assert trace.value("SELECT count(*) FROM stack_frames WHERE function = '__schedule'")
    assert write_count(trace) == WRITES
    assert wake_ups(trace, "pipe") == [("task", "sender")] * WAKE_ROUNDS
    assert_states_cover_lifetimes(trace)


@as_nobody("+bpf", "gtrace record -- /bin/sleep 1")
def test_cap_bpf_alone_is_named_in_one_line(guest):
    assert_kernel_unavailable(guest, cause="CAP_PERFMON", remedy="sudo")
