"""The reports that need stacks and paths, on real recordings."""

import os
import re
import shutil
import sys
from collections import Counter

import pytest

from harness import gtrace, pick, record, report, require, run, workload
from python.stacks import with_handshakes

pytestmark = pytest.mark.usefixtures("bpf")

SPLIT = {"sixty": 60, "thirty": 30, "ten": 10}

FILES_JOB = """
import os, socket
fd = os.open("data", os.O_RDWR | os.O_CREAT)
for _ in range(100):
    os.write(fd, b"x" * 1000)
os.pread(fd, 700, 0)
theirs, ours = os.pipe()
os.write(ours, b"x" * 30)
os.read(theirs, 20)
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
client.send(b"x" * 55)
print(os.fstat(ours).st_ino, server.getsockname()[1])
"""

PYTHON_JOB = """
import handshakes, queue, select, threading, time

def crunch():
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        for n in range(20000):
            n * n

def hold():
    with lock:
        waiter.start()
        crunch()

def want():
    with lock:
        pass

def serve():
    select.select([], [], [], 0.005)  # its other wait ends only after the interpreter has gone
    queue.Queue().get()

handshakes.wait_for_recorder()
lock = threading.Lock()
waiter = threading.Thread(target=want)
threading.Thread(target=serve, daemon=True).start()
hold()
waiter.join()
"""


def test_cpu_agrees_with_perf():
    require(shutil.which("perf"), "needs perf")
    job = workload("cpu_split"), 1000
    run("perf", "record", "--no-buildid-cache", "-o", "perf.data", "-e", "cpu-clock", "-F", 997,
        "--", *job)
    table = run("perf", "report", "-i", "perf.data", "--stdio", "--sort", "sym", "--quiet").stdout
    perf = {line.split()[-1]: float(line.split("%")[0]) for line in table.splitlines() if line}

    trace = record("-F", 997, "--", *job)
    ours = dict(pick(report("cpu", "--sort", "sym"), "name", "percent"))
    for name, share in SPLIT.items():
        assert ours[name] == pytest.approx(perf[name], abs=5)
        assert ours[name] == pytest.approx(share, abs=5)
    assert dict(pick(report("cpu", "--children"), "name", "percent"))["main"] > 95

    stacks = [line.rsplit(" ", 1)
              for line in gtrace("export", "--format", "folded").stdout.splitlines()]
    assert sum(int(count) for _, count in stacks) == trace.value("SELECT count(*) FROM samples")
    assert ";main;sixty" in max(stacks, key=lambda line: int(line[1]))[0]


def test_a_held_mutex_names_its_releaser():
    trace = record(workload("held_mutex"))
    pid = trace.value("SELECT pid FROM processes WHERE traced")
    keys = "kind", "waiters", "wait_function", "release_stacks"
    ((kind, waiters, function, releases),) = pick(report("locks", "-g")[:1], *keys)
    assert (kind, waiters, function) == ("mutex", 2, "want_prize")
    assert len(releases) == 2

    # The first waiter hands the mutex on to the second.
    rows = [row for row in report("locks", "--per-thread") if row["wait_function"] == "want_prize"]
    second, first = sorted(rows, key=lambda row: row["releaser_tid"] == pid)
    assert pick([first, second], "releaser_tid", "release_function") == [
        (pid, "hold_prize"), (first["tid"], "want_prize")
    ]

    rows = report("osrt")
    assert rows[0]["name"] == "pthread_mutex_lock"
    assert [row["name"] for row in rows if row["idle"]] == ["pthread_cond_wait"]
    assert pick(report("offcpu")[:1], "state", "call", "name") == [
        ("sleeping", "pthread_mutex_lock", "want_prize")
    ]


def test_osrt_adds_up_to_the_syscalls():
    record("sh", "-c", f"{workload('ping_pong')} 2000; {sys.executable} -c 'import json'; ls -lR .")
    totals = {name: Counter() for name in ("osrt", "syscalls")}
    for name, total in totals.items():
        for row in report(name):
            total.update({(row["process_id"], key): row[key]
                          for key in ("total_ns", "count", "errors", "unfinished_count")})
    assert totals["osrt"] == totals["syscalls"] and len(totals["osrt"]) >= 3 * 4


def test_files_go_by_path_pipe_and_peer():
    pipe, port = record("--", sys.executable, "-c", FILES_JOB).run.stdout.split()
    rows = {row["name"]: row for row in report("files")}
    paths = os.path.realpath("data"), f"pipe:[{pipe}]", f"tcp:127.0.0.1:{port}"
    assert pick([rows[path] for path in paths], "kind", "read_bytes", "written_bytes") == [
        ("file", 700, 100_000), ("pipe", 20, 30), ("socket", 0, 55)
    ]
    assert rows[paths[0]]["count"] >= 101


def test_python_is_reported_by_its_own_functions():
    with open("job.py", "w") as file:
        file.write(PYTHON_JOB)
    record("-F", 499, "--", sys.executable, "job.py", env=with_handshakes())
    top = report("cpu")[0]
    assert (top["name"], os.path.basename(top["module"])) == ("crunch", "job.py")
    assert re.search(r"job\.py +crunch +job\.py:[78]\n", gtrace("report").stdout)
    assert pick(report("locks")[:1], "kind", "wait_function", "release_function") == [
        ("python-lock", "want", "hold")
    ]
    assert {row["label"] for row in report("osrt", "--per-thread") if row["idle"]} == {"serve"}


def test_a_lock_that_was_never_released_has_no_releaser():
    deadlock = "import threading; lock = threading.Lock(); lock.acquire(); lock.acquire()"
    record("timeout", "--foreground", "1", "/usr/bin/python3", "-c", deadlock, status=124)
    (row,) = report("locks")
    assert (row["kind"], row["count"], row["releaser_tid"]) == ("python-lock", 1, None)
