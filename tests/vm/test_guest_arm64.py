"""What depends on registers and instructions. tests/e2e checks it for this machine's own."""

from types import SimpleNamespace

import pytest

from e2e.test_native_stacks import PROGRAMS, check_waits
from harness import BUILD, ROOT

in_guest = pytest.mark.in_guest

UNIT_NAMES = sorted(source.stem for source in (ROOT / "tests" / "unit").glob("test_*.c"))
STACK_PROGRAMS = {f"/tests/stack_programs/{path.name}": path for path in PROGRAMS.glob("waits-*")}
UTF_8 = "/usr/lib/locale/C.utf8/LC_CTYPE"
UNIT_FILES = {UTF_8: UTF_8, **STACK_PROGRAMS}
REPEATS = 1000  # as in tests/workloads/odd_calls.c


def cases(names, script, files):
    return [pytest.param(name, marks=in_guest(script(name), files=files(name))) for name in names]


@pytest.mark.parametrize("name", cases(
    UNIT_NAMES,
    lambda name: f"/tests/unit/{name}",
    lambda name: {f"/tests/unit/{name}": BUILD / "tests" / "unit" / name, **UNIT_FILES},
))
def test_unit(guest, name):
    assert guest.status == 0 and "[  PASSED  ]" in guest.stderr, guest.stdout + guest.stderr


@pytest.mark.parametrize("build", cases(
    ["plt", "fortified", "got", "ibt", "static"],
    lambda build: f"gtrace record -- /tests/stack_programs/waits-{build}",
    lambda _: STACK_PROGRAMS,
))
def test_each_wait_has_its_name_its_length_and_its_callers(guest, build):
    trace = guest.trace()
    trace.run = SimpleNamespace(stdout=guest.stdout)
    check_waits(trace)


@in_guest("""
    head -c 5000 /dev/zero > in
    gtrace record -- /bin/dd if=in of=out bs=10
""")
def test_descriptors_and_results_name_files_and_count_bytes(guest):
    assert guest.trace().rows(
        """SELECT substr(path, -3), name, sum(count), sum(read_bytes), sum(written_bytes)
           FROM syscall_totals WHERE path GLOB '*/work/*' AND name IN ('read', 'write')
           GROUP BY 1, 2 ORDER BY 2"""
    ) == [("/in", "read", 501, 5000, 0), ("out", "write", 500, 0, 5000)]


@in_guest("gtrace record -- call_storm 2 5000")
def test_every_threads_calls_are_counted(guest):
    assert guest.trace().calls("getppid") == (10_000, 0)


@in_guest("gtrace record -- odd_calls refused")
def test_calls_refused_by_seccomp_are_counted(guest):
    assert guest.trace().calls("getpgid") == (REPEATS, REPEATS)


@in_guest("gtrace record --min-duration 1ns -- odd_calls yield")
def test_yields_are_counted_but_get_no_rows(guest):
    trace = guest.trace()
    assert trace.calls("sched_yield") == (REPEATS, 0)
    assert trace.rows("SELECT * FROM syscalls WHERE name = 'sched_yield'") == []


@in_guest("gtrace record --min-duration 0 -- odd_calls restart")
def test_a_restarted_call_is_no_error(guest):
    trace = guest.trace()
    reads = trace.rows("SELECT ret, failed FROM syscalls WHERE name = 'read' ORDER BY start_ns")
    assert reads == [(None, 0), (1, 0)]
    assert trace.calls("rt_sigreturn") == (1, 0)
    assert trace.calls("execve") == (1, 0)


@in_guest("""
    dd if=/dev/urandom of=/dev/null bs=400M count=1 &
    busy=$!
    while true; do :; done &
    sleep 1
    gtrace record -p $busy,$! -d 200ms
""")
def test_a_call_that_keeps_the_cpu_busy_throughout_is_told_from_spinning(guest):
    assert guest.trace().rows("SELECT name, path, unfinished FROM syscalls") == [
        ("read", "/dev/urandom", 3)
    ]


@in_guest(
    "LD_LIBRARY_PATH=/fake gtrace record --cuda-stacks -- /fake/job kernels=20 ranges=30",
    files={f"/fake/{name}": BUILD / "tests" / "fake_cuda" / name
           for name in ("job", "libcuda.so.1", "libcupti.so.13")},
)
def test_the_injection_records_the_stand_in(guest):
    trace = guest.trace()
    assert trace.value("SELECT count(call_id) FROM gpu_ops") == 20
    assert trace.value("SELECT count(*) FROM nvtx_ranges") == 30
    callers = "SELECT function FROM cuda_calls JOIN stack_frames USING (stack_id)"
    assert "job_kernels" in trace.column(callers)
