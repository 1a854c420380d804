"""The frame that stands for Python's garbage collector."""

import json
from pathlib import Path

import pytest

from harness import record
from python.interpreters import EVERY, interpreter
from python.stacks import SCENES, python_frames, sleeps

pytestmark = pytest.mark.usefixtures("bpf")

COLLECTOR = ("[garbage collector]", None, None)
SAMPLES = "SELECT stack_id FROM samples"
EVERY_STACK = "SELECT DISTINCT stack_id FROM stack_frames"


@pytest.fixture(params=EVERY)
def play(request):
    python = interpreter(request.param).path
    job = f"exec {python} -W ignore {SCENES.with_name('garbage.py')} $0 > output"
    return lambda scene, hz=2000: record("-F", hz, "--", "sh", "-c", job, scene)


def marks(trace, query, function):
    """For each of the query's stacks that is inside the function: is it in the collector?"""
    stack_ids = trace.column(query)
    stacks = {stack_id: python_frames(trace, stack_id) for stack_id in set(stack_ids)}
    assert not any(COLLECTOR in stack[1:] for stack in stacks.values())
    return [
        stacks[stack_id][0] == COLLECTOR
        for stack_id in stack_ids
        if any(name.split(".")[-1] == function for name, _, _ in stacks[stack_id] if name)
    ]


def check_bystander(trace):
    assert len(marks(trace, SAMPLES, "bystand")) >= 10
    assert not any(marks(trace, EVERY_STACK, "bystand"))


def test_share_of_samples_is_what_python_measures(play):
    trace = play("shares")
    measured = json.loads(Path("output").read_text())
    for phase in ("automatic", "explicit"):
        samples = marks(trace, SAMPLES, phase)
        assert len(samples) >= 150 and measured[phase] > 0.2
        assert sum(samples) / len(samples) == pytest.approx(measured[phase], abs=0.08)
    check_bystander(trace)


@pytest.mark.slow
def test_finalizer_that_gives_up_the_gil(play):
    trace = play("finalizer")
    assert set(marks(trace, SAMPLES, "linger")) == {True}
    stacks = [python_frames(trace, stack_id) for _, stack_id in sleeps(trace)]
    waits = [stack[:2] for stack in stacks if stack and stack[0] == COLLECTOR]
    assert [caller for _, (caller, _, _) in waits] == ["linger"] * 3
    check_bystander(trace)
    labels = trace.column("SELECT label FROM threads WHERE label NOT NULL ORDER BY start_ns")
    assert labels == ["bystand", "collect", "collect"]


def test_no_guess_at_who_began_a_brief_collection(play):
    trace = play("brief", hz=99)
    waits = marks(trace, "SELECT stack_id FROM syscalls", "bystand")
    assert len(waits) >= 10 and not any(marks(trace, EVERY_STACK, "bystand"))


@pytest.mark.slow
def test_child_forked_during_another_threads_collection(play):
    trace = play("fork")
    assert any(marks(trace, EVERY_STACK, "hold"))
    assert set(marks(trace, SAMPLES, "compute")) == {False}
