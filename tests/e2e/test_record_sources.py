"""record --trace, and what --cgroup does without changing any cgroup."""

import os
import re
from contextlib import suppress
from pathlib import Path

import pytest

from harness import GTRACE, background, gtrace, record, report, wait_for_recording, workload

TABLES = {
    "sched": "thread_states",
    "syscalls": "syscall_totals",
    "samples": "samples",
    "stacks": "thread_states WHERE stack_id",
}
REPORTS = {"sched": "sched", "syscalls": "osrt", "samples": "cpu", "cuda": "kernels"}
JOB = workload("spinners"), 1, 3, 20, 5


def count_links(*flags):
    """How many hooks a recorder has attached."""
    with background(GTRACE, "record", *flags, "-p", os.getpid()) as recorder:
        wait_for_recording()
        infos = ""
        for path in Path(f"/proc/{recorder.pid}/fdinfo").iterdir():
            with suppress(FileNotFoundError):  # it opens and closes files as it runs
                infos += path.read_text()
        recorder.terminate()
        recorder.wait()
    return len(re.findall(r"^link_type:\s+raw_tracepoint", infos, re.MULTILINE))


@pytest.mark.parametrize("asked, recorded", [
    ("sched", "sched"),
    ("syscalls", "sched,syscalls"),
    ("samples", "samples"),
    ("stacks", "sched,stacks"),
])
def test_only_the_chosen_sources_are_recorded_and_reports_say_so(bpf, asked, recorded):
    trace = record("--trace", asked, *JOB)
    assert trace.meta("sources") == recorded
    sources = recorded.split(",")
    filled = [name for name, table in TABLES.items() if trace.rows(f"SELECT 1 FROM {table}")]
    assert filled == sources
    lives = "SELECT comm, end_ns > start_ns, unfinished FROM threads WHERE traced"
    assert trace.rows(lives) == [("spinners", 1, 0)] * 2
    assert trace.rows("SELECT * FROM diagnostics WHERE code GLOB '*-lost'") == []
    for source, name in REPORTS.items():
        result = gtrace("report", name)
        assert (f"add {source} to --trace" in result.stderr) == (source not in sources)


def test_samples_name_libraries_without_the_syscall_hooks(bpf):
    record("--trace", "samples", "-F", 999, "sh", "-c", "for i in $(seq 100000); do :; done")
    assert any("libc.so" in (row["module"] or "") for row in report("cpu"))


def test_the_hooks_of_other_sources_are_not_attached(bpf):
    assert count_links("--trace", "sched,syscalls") - count_links("--trace", "sched") == 3


def test_all_sources_are_on_by_default(bpf):
    assert record("true").meta("sources") == "sched,syscalls,stacks,samples,faults,memory,cuda"
    trace = record("--no-cuda", "-F0", "true")
    assert trace.meta("sources") == "sched,syscalls,stacks,faults,memory"


@pytest.mark.parametrize("flags, complaint", [
    ("--trace sched,osrt", "'osrt' is not a source; choose from sched,syscalls,stacks,"),
    ("--trace sched,", "'' is not a source"),
    ("--trace cuda --no-cuda", "contradicts"),
    ("--trace sched --cuda-allocations", "add cuda to --trace"),
    ("--trace cuda --cuda-stacks", "needs syscalls and stacks"),
    ("--trace cuda --trigger blocked:1s", "add sched to --trace"),
    ("--trace sched --trigger gpu-idle:1s", "add cuda to --trace"),
    ("--cgroup /no/such/group", "there is no cgroup '/no/such/group'"),
    ("--cgroup /usr/bin", "there is no cgroup"),
    ("--cgroup 3:nonsense:/", "there is no cgroup"),
    ("--cgroup / -p 1", "--cgroup chooses the tasks"),
])
def test_a_bad_choice_is_refused(flags, complaint):
    (line,) = gtrace("record", *flags.split(), "true", status=125).stderr.splitlines()
    assert complaint in line and not os.listdir()
