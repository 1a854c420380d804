"""Python frames, GIL waits and thread labels, from real interpreters."""

import re
from pathlib import Path

import pytest

from harness import background, record, report, run, wait_for
from python.interpreters import EVERY, SYSTEM, interpreter
from python.stacks import (
    SCENES, python_frames, recorded, sleeps, user_frames, with_handshakes, witnessed,
)

pytestmark = pytest.mark.usefixtures("bpf")

MAX_FRAMES = 224
NAP = "import select; select.select([], [], [], 0.003)"
EXACT = "calls generators threads forks names reused_addresses long_function deep callback".split()


@pytest.fixture(params=EVERY)
def python(request):
    return interpreter(request.param)


def play(python, *scenes, options=()):
    return record(*options, "--", python.path, SCENES, *scenes)


def is_evaluation_loop(function):
    """The compiler moves cold parts of it away, and those have no name in a stripped file."""
    return function is None or function.startswith("_PyEval_EvalFrameDefault")


def check_interleaving(trace):
    """For the scene `callback`."""
    ((_, stack_id),) = sleeps(trace)
    frames = user_frames(trace, stack_id)
    short_names = [(function or "").split(".")[-1] for _, function in frames]
    expected = ["nap", "compare", "bsearch", "callback", "<module>", "Py_BytesMain"]
    assert [name for name in short_names if name in expected] == expected
    assert "truncated" not in dict(frames)
    for (kind, _), (next_kind, next_function) in zip(frames, frames[1:]):
        if kind == "python" and next_kind == "native":
            assert is_evaluation_loop(next_function), frames


def test_frames_are_those_that_python_sees(python):
    trace = play(python, *EXACT)
    assert recorded(trace) == witnessed()


def test_shared_libpython(python):
    trace = record("--", *python.shared(), SCENES, "calls", "threads", "forks")
    assert recorded(trace) == witnessed()
    assert trace.value("SELECT count(*) FROM stack_frames WHERE module LIKE '%/libpython3%'")


def test_stripped_interpreter(python):
    run("strip", "-o", "python", python.path)
    trace = record("--", "env", f"PYTHONHOME={python.prefix}", "./python", SCENES, "callback")
    assert recorded(trace) == witnessed()
    check_interleaving(trace)


def test_frames_lie_between_the_right_native_ones(python):
    trace = play(python, "callback")
    check_interleaving(trace)


def test_frames_go_on_where_the_native_stack_is_cut(python):
    trace = play(python, "deep")
    frames = user_frames(trace, sleeps(trace)[1][1])
    kinds = [kind for kind, _ in frames]
    assert kinds.count("truncated") == 1
    beyond = frames[kinds.index("truncated") + 1:]
    assert {kind for kind, _ in beyond} == {"python"}
    assert beyond[-1] == ("python", "<module>")


def test_recursion_beyond_the_limit_is_marked(python):
    trace = play(python, "too_deep")
    ((tid, stack_id),) = sleeps(trace)
    assert python_frames(trace, stack_id) == witnessed()[tid][0][:MAX_FRAMES]
    frames = user_frames(trace, stack_id)
    last = max(depth for depth, (kind, _) in enumerate(frames) if kind == "python")
    assert "truncated" in (frames[last - 1][0], frames[last + 1][0])
    if python.minor > 10:
        assert is_evaluation_loop(frames[last + 2][1]) and frames[last + 2][0] == "native"


def test_forgotten_code_is_sent_again():
    trace = play(interpreter(SYSTEM), "much_code")
    ((tid, stacks),) = witnessed().items()
    assert recorded(trace)[tid][-1] == stacks[-1]


def test_samples(python):
    trace = play(python, "spin", options=("-F", "500"))
    ((expected,),) = witnessed().values()
    stacks = [python_frames(trace, s) for s in trace.column("SELECT stack_id FROM samples")]
    spinning = [stack for stack in stacks if stack and stack[0][0] == "spin"]
    assert len(spinning) >= 20
    assert all(stack == expected for stack in spinning)


def test_first_line_of_each_interpreter_started(python):
    # The first passes only if its start woke the recorder, and the second needs no recorder.
    script = f"""{python.path} -S -c 'import handshakes; handshakes.wait_for_recorder(); {NAP}'
                 {python.path} -S -c '{NAP}'"""
    trace = record("sh", "-c", script, env=with_handshakes())
    assert list(recorded(trace).values()) == [[[("<module>", "<string>", 1)]]] * 2


def test_exec_leaves_python_behind():
    trace = play(interpreter(SYSTEM), "replace_self")
    ((tid, stacks),) = witnessed().items()
    assert recorded(trace) == {tid: [*stacks, []]}


def test_thread_blocked_before_the_recording(python):
    with background(python.path, SCENES, "hung_thread") as job:
        assert job.stdout.readline() == "hanging\n"
        wait_for(lambda: Path("witnessed").exists() and Path("witnessed").read_text(), "the nap")
        (tid,) = witnessed()
        status = Path(f"/proc/{job.pid}/task/{tid}/status")
        wait_for(lambda: "sleeping" in status.read_text(), "the thread to sleep")
        trace = record("-p", job.pid, "-d", "300ms")
    assert recorded(trace) == witnessed()
    assert trace.value("SELECT label FROM threads WHERE tid = ?", tid) == "hang"


def test_threads_are_labelled_by_their_entry(python):
    trace = play(python, "threads", "forks")
    labels = trace.column("SELECT label FROM threads WHERE traced AND tid != pid ORDER BY start_ns")
    assert labels == ["serve"] * 3 + ["Worker.run" if python.minor > 10 else "run"]
    assert trace.column("SELECT label FROM threads WHERE traced AND tid = pid") == [None] * 4


def test_gil_waits_under_a_hog(python):
    trace = play(python, "hog")
    rows = trace.rows("SELECT tid = pid, futex, stack_id FROM syscalls WHERE function = 'GIL'")
    addresses = [futex for _, futex, _ in rows]
    assert max(addresses) - min(addresses) < 208
    innermost = [python_frames(trace, stack_id)[:1] for is_main, _, stack_id in rows if is_main]
    # Each doze ends in a wait for the hog to let go.
    assert sum(frames[0][0].endswith("doze") for frames in innermost if frames) >= 10


def test_other_locks_are_not_the_gil(python):
    trace = play(python, "lock")
    functions = trace.column("SELECT function FROM syscalls WHERE futex IS NOT NULL")
    assert len(functions) == 1 and re.fullmatch("sem_(timed|clock)wait", functions[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, cause", [("3.9", "older than Python 3.10"), ("free-threaded", "free-threaded Python")]
)
def test_unsupported_builds_are_refused(name, cause):
    one = f"{interpreter(name).path} -c 'import time; time.sleep(0.05)'"
    trace = record("sh", "-c", f"{one}; {one}")
    assert cause in trace.value("SELECT message FROM diagnostics WHERE code = 'python-unsupported'")
    assert list(recorded(trace).values()) == [[[]]] * 2


def test_version_from_the_future_is_refused():
    source = """#include <unistd.h>
        const unsigned long Py_Version = 0x036300f0;
        void Py_InitializeEx(void) {}
        int main(void) { return usleep(50000); }"""
    run("cc", "-rdynamic", "-x", "c", "-", "-o", "future", input=source)
    message = record("./future").value(
        "SELECT message FROM diagnostics WHERE code = 'python-unsupported'"
    )
    assert f"{Path('future').resolve()} is newer than" in message


TWO_LOCKS = """import handshakes, threading, time
first, second = threading.Lock(), threading.Lock()
def work(lock):
    if lock is first:
        with first: time.sleep(0.01)
    else:
        with second: time.sleep(0.01)
threads = [threading.Thread(target=work, args=(lock,)) for lock in [first] * 2 + [second] * 3]
handshakes.wait_for_recorder()
with first, second:
    for thread in threads:
        thread.start()
        handshakes.wait_until_asleep(thread.native_id)
    time.sleep(0.01)
for thread in threads: thread.join()
"""


def test_each_lock_has_one_row(python):
    Path("job.py").write_text(TWO_LOCKS)
    record(python.path, "job.py", env=with_handshakes())
    rows = [row for row in report("locks") if row["wait_function"] == "work"]
    locks = [(row["wait_line"], row["waiters"]) for row in rows if row["kind"] == "python-lock"]
    assert sorted(locks) == [(5, 2), (7, 3)]


def test_the_gil_is_released_from_the_hogs_own_code(python):
    play(python, "hog")
    (gil,) = [row for row in report("locks") if row["kind"] == "gil"]
    assert gil["release_file"] == str(SCENES)
