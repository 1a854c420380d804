"""Stacks, samples and file names on Debian's kernels."""

import pytest


def functions(trace, kind, stack_query):
    sql = f"SELECT function FROM stack_frames WHERE kind = ? AND stack_id IN ({stack_query})"
    return set(trace.column(sql, kind))


@pytest.mark.in_guest("gtrace record sh -c 'spinners 2 3 100 20 > times'")
def test_waits_and_samples_have_stacks(guest):
    trace = guest.trace()
    sleeps = "SELECT stack_id FROM syscalls WHERE function = 'nanosleep'"
    assert len(trace.rows(sleeps)) == 6
    assert "hrtimer_nanosleep" in functions(trace, "kernel", sleeps)
    assert "spin" in functions(trace, "native", sleeps)
    assert "spin" in functions(trace, "native", "SELECT stack_id FROM samples")
    preempted = "SELECT stack_id FROM thread_states WHERE preempted_by_thread_id"
    assert "spin" in functions(trace, "native", preempted)
    assert not {name for name in functions(trace, "kernel", preempted) if "bpf_trace_run" in name}
    written = trace.value("SELECT sum(written_bytes) FROM syscall_totals WHERE path GLOB '*/times'")
    assert written == (guest.directory / "times").stat().st_size


@pytest.mark.in_guest("sleep 60 | call_storm 1 0 wait & sleep 1; gtrace record -p $! -d 1; kill $!")
def test_a_thread_blocked_throughout_has_its_stack(guest):
    trace = guest.trace()
    call = "SELECT stack_id FROM syscalls WHERE function = 'read' AND unfinished = 3"
    assert "pipe_read" in functions(trace, "kernel", call)
    assert "main" in functions(trace, "native", call)
