"""A harmed spool gives the events of every sound frame, and says how many frames it lacks."""

import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

import golden_files
import spool
from harness import BUILD, Trace, gtrace, run

KINDS = spool.layouts()
PATH = Path("harmed.spool")
# Kinds of record that make one row each, whatever else is lost.
VIEWS = {"sample": "samples", "cuda_call": "cuda_calls", "gpu_op": "gpu_ops",
         "nvtx_mark": "nvtx_marks", "syscall": "syscalls WHERE NOT unfinished & 1"}


@pytest.fixture(scope="module")
def frames():
    return spool.frames(golden_files.current_spool().read_bytes())


@pytest.fixture(scope="module")
def header():
    return spool.header(golden_files.version("SPOOL"))


def flipped(content, offset):
    return content[:offset] + bytes([content[offset] ^ 0xFF]) + content[offset + 1:]


def rows_in(frames):
    """By the tests' own reader. Bit 0 of a syscall's flags says that it is still in progress."""
    records = [(KINDS[kind][0], values)
               for frame in frames for kind, values in spool.Frame(frame, KINDS).records]
    return Counter(kind for kind, values in records
                   if kind in VIEWS and not (kind == "syscall" and values[5] & 1))


def imported(content):
    PATH.write_bytes(content)
    for verb in "report", "script":
        gtrace(verb, "-i", PATH)
    assert PATH.read_bytes() == content
    run(BUILD / "gtrace-sanitized", "import", PATH)
    trace = Trace("harmed")
    trace.check_states()
    return trace


def assert_has_rows_of(trace, frames):
    found = {kind: trace.value(f"SELECT count(*) FROM {view}") for kind, view in VIEWS.items()}
    assert +Counter(found) == rows_in(frames)


def losses(trace):
    return {code: n for code, n in trace.diagnostics().items() if code.startswith("spool-")}


def test_each_frame_in_turn_is_damaged(header, frames):
    assert len(frames) >= 4
    for victim, frame in enumerate(frames):
        before, after = frames[:victim], frames[victim + 1:]
        trace = imported(b"".join([header, *before, flipped(frame, len(frame) // 2), *after]))
        assert losses(trace) == {"spool-damaged": 1}, victim
        assert_has_rows_of(trace, before + after)


@pytest.mark.parametrize("offset", [0, 16])
def test_a_damaged_header_costs_no_event(header, frames, offset):
    trace = imported(flipped(header, offset) + b"".join(frames))
    assert losses(trace) == {"spool-damaged": 1} and trace.meta("complete") == 1
    assert_has_rows_of(trace, frames)


def test_the_header_and_the_first_frame_are_both_wiped(header, frames):
    trace = imported(bytes(len(header + frames[0])) + b"".join(frames[1:]))
    assert losses(trace) == {"spool-damaged": 2}
    assert_has_rows_of(trace, frames[1:])


def test_a_cut_inside_a_frame_is_counted(header, frames):
    whole = header + b"".join(frames[:-1])
    for tail, lost in (b"", {}), (frames[-1][:-1], {"spool-cut": 1}):
        trace = imported(whole + tail)
        assert losses(trace) == lost and "cut-short" in trace.diagnostics()
        assert_has_rows_of(trace, frames[:-1])


@pytest.mark.parametrize("length", [0, 7, 20, 21, 40])
def test_a_spool_cut_before_its_first_event_is_said_to_hold_none(header, frames, length):
    PATH.write_bytes((header + frames[0])[:length])
    assert "holds no events" in gtrace("import", PATH, status=1).stderr
    assert os.listdir() == [PATH.name]


def test_a_file_that_merely_holds_a_spool_is_not_taken_for_one():
    shutil.copy(golden_files.current_spool(), PATH)
    run("tar", "cf", "archive.tar", PATH)
    PATH.write_bytes(bytes(20) + spool.compress(b"any other text\n" * 9))
    for name in "archive.tar", PATH.name:
        assert "not a gtrace trace" in gtrace("import", name, status=1).stderr
        assert Path(name).exists()


def test_a_newer_spool_is_known_by_its_frames_when_its_header_is_damaged(frames):
    newer = golden_files.version("SPOOL") + 1
    stream_0 = bytes([0x80, 2 * (newer - 1)])
    PATH.write_bytes(bytes(20) + spool.compress(stream_0 + spool.content(frames[0])[1:]))
    assert f"format version {newer}" in gtrace("report", "-i", PATH, status=1).stderr
