"""A real PyTorch training run, with DataLoader workers."""

import contextlib
import re
from pathlib import Path

import pytest

from harness import ROOT, gtrace, record
from python.interpreters import interpreter
from python.stacks import python_frames, sleeps

pytestmark = pytest.mark.slow

SCRIPT = ROOT / "tests" / "python" / "train.py"
DEPTH, STEPS, BATCH = 20, 30, 4  # as in the script


def line_of(comment):
    lines = SCRIPT.read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"# {comment}")]
    return number


OUTERMOST = [("train", line_of("steps")), ("<module>", line_of("trains"))]
IN_MODEL = [("Block.forward", line_of("descends"))] * DEPTH + OUTERMOST
AWAITING_BATCH = [("train", line_of("waits for a batch")), OUTERMOST[-1]]
# A worker still has the frames that forked it.
IN_WORKER = [("Slow.__getitem__", line_of("loads")), *AWAITING_BATCH]


@pytest.fixture(scope="module")
def trace(bpf, tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("pytorch")):
        trace = record("--", interpreter("pytorch").path, SCRIPT)
        trace.path = Path("gtrace.sqlite").resolve()
    return trace


def own_frames(trace, stack_id):
    frames = python_frames(trace, stack_id)
    return [(function, line) for function, file, line in frames if file == str(SCRIPT)]


def test_waits_show_the_script(trace):
    stacks = [(tid, own_frames(trace, stack_id)) for tid, stack_id in sleeps(trace)]
    in_model = [("Leaf.forward", line_of("stalls in the model")), *IN_MODEL]
    in_worker = [("load_sample", line_of("waits for storage")), *IN_WORKER]
    main = [tid for tid, stack in stacks if stack == in_model]
    workers = [tid for tid, stack in stacks if stack == in_worker]
    assert len(main) == STEPS and len(workers) == STEPS * BATCH
    assert len(set(workers) - set(main)) == 2

    polls = trace.column("SELECT stack_id FROM syscalls WHERE name = 'poll' AND tid = ?", main[0])
    assert AWAITING_BATCH in [own_frames(trace, stack_id) for stack_id in polls]


def test_samples_show_the_script(trace):
    stacks = [own_frames(trace, s) for s in trace.column("SELECT DISTINCT stack_id FROM samples")]
    assert [("Leaf.forward", line_of("multiplies")), *IN_MODEL] in stacks
    assert [("load_sample", line_of("decodes")), *IN_WORKER] in stacks


def test_osrt_report_shows_the_script(trace):
    text = gtrace("report", "osrt", "-g", "-i", trace.path).stdout
    assert f"load_sample  train.py:{line_of('waits for storage')}\n" in text
    assert f"Leaf.forward  train.py:{line_of('stalls in the model')}\n" in text
    assert text.count(f"Block.forward  train.py:{line_of('descends')}\n") >= DEPTH


def test_cpu_report_shows_the_script(trace):
    text = gtrace("report", "cpu", "--children", "-s", "sym,srcline", "-i", trace.path).stdout
    for function, comment in [("load_sample", "decodes"), ("Leaf.forward", "multiplies")]:
        assert re.search(rf" {function} +\S*train.py:{line_of(comment)}$", text, re.MULTILINE)


def test_threads_of_workers_are_labelled(trace):
    labels = trace.column(
        """SELECT label FROM threads JOIN processes p USING (process_id)
           WHERE p.comm = 'pt_data_worker' AND label NOT NULL ORDER BY 1"""
    )
    assert labels == ["Queue._feed"] * 2 + ["_ResourceSharer._serve"] * 2
