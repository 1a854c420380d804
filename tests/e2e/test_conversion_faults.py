"""Whatever fails during a conversion, the spool stays or the trace is whole."""

import os
import re
import shutil
import signal
import sqlite3
from collections import Counter
from pathlib import Path

import pytest

import golden_files
from fake_cuda import stand_in
from fake_cuda.stand_in import slow
from harness import BUILD, GTRACE, Trace, background, gtrace, run

IMPORT = GTRACE, "import", "trace.spool"
# `make check-faults` fails every one.
FAULT_STEP = int(os.environ.get("GTRACE_FAULT_STEP", 17))
EARLIER = b"the trace of an earlier recording"
NO_MEMORY = BUILD / "tests" / "faults" / "no_memory.so"


def dump(path):
    return sorted(sqlite3.connect(path).iterdump())


class Conversion:
    """A spool that is about to replace an earlier trace, and what it converts to."""

    def __init__(self, spool):
        self.spool = spool
        self.directory = Path("work").resolve()
        self.reset()
        run(*IMPORT, cwd=self.directory)
        self.whole = Path(shutil.move(self.directory / "trace", "whole"))
        self.whole_bytes = self.whole.read_bytes()
        self.reset()

    def reset(self):
        shutil.rmtree(self.directory, ignore_errors=True)
        self.directory.mkdir()
        (self.directory / "trace.spool").write_bytes(self.spool)
        (self.directory / "trace").write_bytes(EARLIER)

    def check(self, directory, status, stderr, fault):
        """Returns what became of it. `status` is negative after a signal."""
        files = {path.name: path.read_bytes() for path in directory.iterdir()}
        context = fault, status, stderr, sorted(files)
        is_converted = files.get("trace", EARLIER) != EARLIER
        assert EARLIER in (files.get("trace"), files.get("trace.old")), context
        if is_converted and files["trace"] != self.whole_bytes:
            assert dump(directory / "trace") == dump(self.whole), context
        assert set(files) <= {"trace", "trace.old", "trace.spool"}, context
        if status == -signal.SIGKILL:
            assert is_converted or files.get("trace.spool") == self.spool, context
            return "killed"
        if status == 0:
            assert is_converted, context
            return "converted"
        assert status == 1 and files.get("trace.spool") == self.spool, context
        assert re.fullmatch("gtrace: .*\n", stderr), context
        return "failed"


@pytest.fixture
def conversion():
    conversion = Conversion(golden_files.current_spool().read_bytes())
    trace = Trace(conversion.whole)
    for view in "thread_states", "syscalls", "samples", "stack_frames", "gpu_ops", "nvtx_ranges":
        assert trace.value(f"SELECT count(*) FROM {view}"), view
    return conversion


def fail_allocations(conversion, every, **settings):
    outcomes = Counter()
    copy, messages = Path("copy"), Path("stderr")
    copy.mkdir()
    environment = os.environ | {"LD_PRELOAD": str(NO_MEMORY), "FAIL_EVERY": str(every), **settings}
    with background(*IMPORT, cwd=conversion.directory, env=environment) as process:
        for line in process.stdout:
            number, status = map(int, line.split())
            status = os.waitstatus_to_exitcode(status)
            assert status >= 0, f"signal {-status} when allocation {number} failed"
            outcomes[conversion.check(copy, status, messages.read_text(), number)] += 1
            for path in copy.iterdir():
                path.unlink()
            print(file=process.stdin, flush=True)
        assert conversion.check(conversion.directory, process.wait(), "", None) == "converted"
    print(dict(outcomes))
    return outcomes


@pytest.mark.parametrize("every", [151, slow(FAULT_STEP)])
def test_each_allocation_fails(conversion, every):
    assert fail_allocations(conversion, every)["failed"] > 10_000 // every


@pytest.mark.parametrize("every", [499, slow(61)])
def test_memory_runs_out_for_good(conversion, every):
    assert fail_allocations(conversion, every, FAIL_FOR_GOOD="1")["failed"] > 10_000 // every


# Those that take a file or a descriptor, less the allocator's.
TRACED = "trace=%file,%desc"
IGNORED = "execve", "mmap"


def calls_on_files(conversion):
    """Each call from the spool's opening on, as its name and its number among those so named."""
    run("strace", "-o", "../calls", "-e", TRACED, *IMPORT, cwd=conversion.directory)
    counts, calls = Counter(), []
    for name, rest in re.findall(r"^(\w+)\((.*)", Path("calls").read_text(), re.MULTILINE):
        counts[name] += 1
        # A run that happens to be slow also asks stderr whether it can show a progress bar.
        is_on_stderr = rest.startswith("2,")
        if name not in IGNORED and not is_on_stderr and (calls or "trace.spool" in rest):
            calls.append((name, counts[name]))
    return calls


def disturb_calls(conversion, calls, action, onwards=""):
    outcomes = Counter()
    for name, number in calls:
        conversion.reset()
        fault = f"inject={name}:{action}:when={number}{onwards}"
        result = run("strace", "-o", "/dev/null", "-e", f"trace={name}", "-e", fault, *IMPORT,
                     cwd=conversion.directory, status=None)
        outcome = conversion.check(conversion.directory, result.returncode, result.stderr, fault)
        assert outcome != "converted" or name not in ("pwrite64", "fsync"), fault
        outcomes[outcome] += 1
    print(dict(outcomes))
    return outcomes


def first_and_last(calls):
    totals = dict(calls)
    firsts = dict(reversed(calls))
    return [(name, number) for name, number in calls if number in (firsts[name], totals[name])]


@pytest.mark.parametrize("choose, action, onwards", [
    (first_and_last, "error=ENOSPC", ""),
    (first_and_last, "signal=KILL", ""),
    slow(list, "error=EIO", ""),
    slow(list, "error=ENOSPC", "+"),
    slow(list, "signal=KILL", ""),
])
def test_each_call_on_a_file_fails(conversion, choose, action, onwards):
    calls = choose(calls_on_files(conversion))
    assert {"pwrite64", "fsync"} <= dict(calls).keys()
    outcomes = disturb_calls(conversion, calls, action, onwards)
    assert outcomes["killed"] == len(calls) if "KILL" in action else outcomes["failed"] >= 4


@pytest.mark.slow
def test_writes_fail_in_a_conversion_that_outgrows_its_caches(bpf):
    with stand_in.recording("wait kernels=150000") as recorder:
        os.link("gtrace.sqlite.spool", "kept.spool")
        stand_in.resume(recorder)
        assert recorder.wait() == 0
    conversion = Conversion(Path("kept.spool").read_bytes())
    writes = [call for call in calls_on_files(conversion) if call[0] == "pwrite64"]
    assert "etilqs" in Path("calls").read_text(), "SQLite made no temporary file"
    chosen = writes[::len(writes) // 3]
    assert disturb_calls(conversion, chosen, "error=ENOSPC") == {"failed": len(chosen)}


def test_where_a_file_must_have_a_name_the_next_conversion_clears_up_after_a_kill(conversion):
    calls_on_files(conversion)
    opened = re.findall(r"^openat.*", Path("calls").read_text(), re.MULTILINE)
    number = 1 + ["O_TMPFILE" in call for call in opened].index(True)
    as_on_nfs = "strace", "-o", "/dev/null", "-e", f"inject=openat:error=EOPNOTSUPP:when={number}"
    conversion.reset()
    run(*as_on_nfs, "-e", "inject=fsync:signal=KILL", *IMPORT, cwd=conversion.directory, status=-9)
    assert (conversion.directory / "trace.partial").exists()
    for fault, outcome in (["-e", "inject=pwrite64:error=EIO"], "failed"), ([], "converted"):
        result = run(*as_on_nfs, *fault, *IMPORT, cwd=conversion.directory, status=None)
        assert conversion.check(conversion.directory, result.returncode, result.stderr,
                                fault) == outcome


def test_the_spool_of_a_failed_conversion_converts_later(conversion):
    command = "prlimit", "--fsize=100000", *IMPORT
    result = run(*command, cwd=conversion.directory, status=1)
    assert "gtrace import trace.spool" in result.stderr
    gtrace("import", "trace.spool", cwd=conversion.directory)
    assert conversion.check(conversion.directory, 0, "", None) == "converted"
