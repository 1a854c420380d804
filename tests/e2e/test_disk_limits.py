"""--max-size and the reserve of free disk end the recording cleanly, and never the job."""

from pathlib import Path

import pytest

from flight import flying, wait_for_expiry
from harness import GTRACE, Trace, gtrace, in_pid_namespace, record, workload

pytestmark = pytest.mark.usefixtures("bpf")

MB = 1 << 20


def storm_until(condition):
    """A job that makes calls for as long as it is recorded, and then exits with 42."""
    return f"until {condition}; do {workload('call_storm')} 1 5000; sleep 0.01; done; exit 42"


@pytest.mark.slow
def test_max_size_stops_the_recording_and_the_job_goes_on():
    job = storm_until("[ -e gtrace.sqlite ]").replace("sleep", "ln gtrace.sqlite.spool kept; sleep")
    trace = record("--max-size", "1M", "--min-duration", "0", "--", "sh", "-c", job, status=42)
    assert MB / 8 < Path("kept").stat().st_size <= MB
    assert (trace.meta("stop_reason"), trace.meta("complete")) == ("max-size", 1)
    assert "max-size-reached" in trace.diagnostics() and "raise --max-size" in trace.run.stderr


@pytest.mark.slow
def test_max_size_shortens_a_window():
    with flying("--last", "10m", "--max-size", "256K", "--", workload("steady_calls")) as recorder:
        wait_for_expiry()
        recorder.communicate("")
    trace = Trace("gtrace.sqlite")
    assert trace.meta("stop_reason") == "job-exited" and trace.meta("window_offset_ns") > 0
    assert "window-shortened" in trace.diagnostics()
    trace.check_states()


@pytest.mark.parametrize("flags", ["", pytest.param("--last 9m", marks=pytest.mark.slow)])
def test_a_storm_into_a_small_disk_leaves_room_and_a_trace_that_opens(flags):
    """Other files take all but 3 MB of the 16, which saves converting millions of rows."""
    job = storm_until("grep -q 'waiting for the job' messages")
    result = in_pid_namespace(
        f"""mkdir small
            mount -t tmpfs -o size=16m none small
            head -c 13M /dev/zero >small/other
            {GTRACE} record {flags} --min-duration 0 -o small/t.sqlite -- sh -c "{job}" \\
                2>messages || echo $?
            stat -f -c '%a %S' small
            {GTRACE} import small/t.sqlite.spool -o rescued.sqlite"""
    )
    status, blocks, block_size = map(int, result.stdout.split())
    assert status == 42 and blocks * block_size >= 2 * MB * 0.9
    messages = Path("messages").read_text()
    assert "recording stopped early" in messages
    assert "gtrace import small/t.sqlite.spool" in messages
    trace = Trace("rescued.sqlite")
    assert (trace.meta("stop_reason"), trace.meta("complete")) == ("min-free", 1)
    assert "min-free-reached" in trace.diagnostics()
    assert trace.calls("getppid")[0] > 5000


def test_a_disk_with_no_room_is_refused_before_the_job_runs():
    result = gtrace("record", "--min-free", "1000000G", "touch", "ran", status=125)
    (line,) = result.stderr.splitlines()
    assert "lower --min-free" in line
    assert not list(Path().iterdir())
