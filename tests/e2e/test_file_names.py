"""Calls and major faults are attributed to the files that they work on."""

import os
from pathlib import Path

import pytest

from harness import (
    GTRACE, Trace, background, record, skip_without_a_disk, wait_for_recording, workload
)

pytestmark = pytest.mark.usefixtures("bpf")

TRAFFIC = """SELECT path, sum(read_bytes), sum(written_bytes) FROM syscall_totals
             WHERE path GLOB ? GROUP BY path ORDER BY path"""


def record_python(script):
    return record("/usr/bin/python3", "-S", "-c", script)


def test_every_call_and_byte_is_counted_by_path():
    Path("in").write_bytes(bytes(50_000))
    trace = record("dd", "if=in", "of=out", "bs=10")
    here = Path.cwd()
    assert trace.rows(TRAFFIC, f"{here}/*") == [
        (f"{here}/in", 50_000, 0), (f"{here}/out", 0, 50_000)
    ]
    calls = "SELECT sum(count) FROM syscall_totals WHERE path = ? AND name = ?"
    assert trace.value(calls, f"{here}/in", "read") == 5001
    assert trace.value(calls, f"{here}/in", "openat") == 1


def test_a_reused_descriptor_follows_its_file():
    trace = record_python(
        "import os\n"
        "for size in range(1, 301):\n"
        "    fd = os.open(f'f{size:03}', os.O_WRONLY | os.O_CREAT)\n"
        "    os.write(fd, bytes(size)); os.close(fd); os.unlink(f'f{size:03}')\n"
    )
    assert trace.rows(TRAFFIC, f"{Path.cwd()}/f*") == [
        (f"{Path.cwd()}/f{size:03}", 0, size) for size in range(1, 301)
    ]


def test_a_renamed_file_goes_by_its_new_name():
    trace = record("sh", "-c", "echo data > part; mv part whole; read line < whole")
    assert trace.rows(TRAFFIC, f"{Path.cwd()}/*") == [
        (f"{Path.cwd()}/part", 0, 5), (f"{Path.cwd()}/whole", 5, 0)
    ]


def test_descriptors_opened_before_the_recording():
    with open("log", "w") as log, background("cat", stdout=log) as copier:
        with background(GTRACE, "record", "-p", copier.pid) as recorder:
            wait_for_recording()
            pipe = os.readlink(f"/proc/{copier.pid}/fd/0")
            copier.communicate("hello")
            assert recorder.wait() == 0
    trace = Trace("gtrace.sqlite")
    assert trace.rows(TRAFFIC, "*/log") == [(f"{Path.cwd()}/log", 0, 5)]
    assert [row for row in trace.rows(TRAFFIC, "pipe:*") if any(row[1:])] == [(pipe, 5, 0)]


def test_sockets_are_named_by_their_peer():
    trace = record_python(
        "import socket\n"
        "for family, address in (socket.AF_INET, ('127.0.0.1', 0)), (socket.AF_UNIX, 'door'):\n"
        "    server = socket.socket(family); server.bind(address); server.listen()\n"
        "    client = socket.socket(family); client.connect(server.getsockname())\n"
        "    accepted, _ = server.accept()\n"
        "    client.send(bytes(7)); accepted.recv(100)\n"
        "    if family == socket.AF_INET:\n"
        "        print(server.getsockname()[1], client.getsockname()[1])\n"
    )
    server, client = trace.run.stdout.split()
    assert set(trace.rows(TRAFFIC, "tcp:*")) == {
        (f"tcp:*:{server}", 0, 0),
        (f"tcp:127.0.0.1:{server}", 0, 7),
        (f"tcp:127.0.0.1:{client}", 7, 0),
    }
    assert trace.rows(TRAFFIC, "unix:door") == [("unix:door", 7, 7)]


def test_paths_cross_mounts_and_a_very_deep_one_is_marked():
    deep = Path(*["d" * 200] * 6)
    deep.mkdir(parents=True)
    trace = record("sh", "-c", f"echo > {deep}/file; echo > /dev/null; read x < /proc/version")
    paths = trace.column("SELECT DISTINCT path FROM syscall_totals WHERE path IS NOT NULL")
    assert {"/dev/null", "/proc/version"} <= set(paths)
    (cut,) = [path for path in paths if path.endswith("/file")]
    assert cut.startswith(".../ddd") and str(deep / "file").endswith(cut[3:])


def test_major_faults_name_the_mapped_file():
    skip_without_a_disk()
    trace = record(workload("cold_pages"), "data", 40)
    faults, sleeps = map(int, trace.run.stdout.split())
    spans = trace.rows(
        "SELECT start_ns, end_ns FROM major_faults WHERE path GLOB '*/data' ORDER BY end_ns"
    )
    assert len(spans) == faults >= 40
    assert all(end <= start for (_, end), (start, _) in zip(spans, spans[1:]))
    lengths = [end - start for start, end in spans if end > start]
    # A fault may sleep twice, and has no length if it never does.
    assert sleeps / 2 <= len(lengths) <= sleeps
    # If no hook saw the thread return, a length also has the rest of its fault.
    if "state-inferred" not in trace.diagnostics():
        blocked = "SELECT total(end_ns - start_ns) FROM thread_states WHERE state != 'running'"
        assert sum(lengths) <= trace.value(blocked)
