"""Fitting, colour and paging, on a real pseudo-terminal."""

import contextlib
import os
import pty
import re
import signal
import struct
import subprocess
import unicodedata
from fcntl import ioctl
from pathlib import Path
from termios import TIOCSWINSZ

import pytest

from harness import GTRACE, TIMEOUT_S, gtrace, wait_for
from terminals import read_all
from timeline import busy_timeline

REPORTS = """cpu offcpu osrt syscalls sched locks files gpus kernels memops cuda-api launches
    nvtx""".split()
COLOUR = re.compile(r"\x1b\[\d*m")


@contextlib.contextmanager
def terminal(arguments, width=80, **environment):
    """Starts gtrace and yields it, and our end of its terminal. None unsets a variable."""
    ours, theirs = pty.openpty()
    ioctl(theirs, TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
    environment = {**os.environ, "TERM": "xterm", "PAGER": "", "LESS": None, **environment}
    with open(ours, "rb", buffering=0) as screen, subprocess.Popen(
        [GTRACE, *arguments], stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs,
        env={name: value for name, value in environment.items() if value is not None},
    ) as process:
        os.close(theirs)
        yield process, screen


def on_terminal(*arguments, **options):
    with terminal(arguments, **options) as (process, screen):
        shown = read_all(screen.fileno())
        assert process.wait(TIMEOUT_S) == 0, shown
    return shown.decode().replace("\r\n", "\n")


def cells(line):
    return sum(1 + (unicodedata.east_asian_width(character) == "W") for character in line)


@pytest.fixture(autouse=True)
def timeline(own_directory):
    return busy_timeline()


@pytest.fixture
def many_events(timeline):
    """More than a pipe holds."""
    timeline.states(timeline.process(9, "spinner"), 0, *[("running", 1), ("runnable", 1)] * 3000)


@pytest.mark.parametrize("width", [50, 63, 80, 132])
def test_tables_fit_the_terminal(timeline, width):
    timeline.meta(command="train " * 50)
    timeline.diagnostic("warning", "wordy", "a long warning " * 20)
    overview = on_terminal("report", width=width, NO_COLOR="1", LC_ALL="C")
    assert overview.count("warning") == 20
    timeline.db.execute("DELETE FROM diagnostic")
    reports = on_terminal("report", *REPORTS, width=width, NO_COLOR="1", LC_ALL="C")
    for text in (overview, reports):
        assert width - 1 <= max(map(cells, text.splitlines())) <= width
        assert "步骤 8" in text and re.search("elementwise_kernel<.*Functor8", text)


def test_a_narrow_terminal_loses_the_least_useful_columns():
    def headings(**options):
        return on_terminal("report", "syscalls", NO_COLOR="1", **options).splitlines()[1].split()

    assert headings(width=132) == (
        "Share Total Calls Errors Avg Median Min Max StdDev PID Command Syscall".split()
    )
    assert headings(width=80) == "Share Total Calls Errors Median PID Command Syscall".split()
    assert headings(width=132, COLUMNS="80") == headings(width=80)


def test_wide_characters_keep_columns_aligned(timeline):
    timeline.counted(timeline.process(5, "训练"), "syscall_wide", 0, 9, [9])
    lines = on_terminal("report", "syscalls", NO_COLOR="1").splitlines()
    rows = [line for line in lines if "syscall_" in line]
    assert len(rows) == 9 and len({cells(row.split("syscall_")[0]) for row in rows}) == 1


@pytest.mark.parametrize("verb", ["report", "script"])
def test_colour_is_only_for_a_terminal_that_wants_it(verb):
    plain = gtrace(verb).stdout
    coloured = on_terminal(verb, width=200, NO_COLOR="")
    assert COLOUR.search(coloured) and COLOUR.sub("", coloured) == plain
    assert on_terminal(verb, width=200, NO_COLOR="1") == plain
    assert on_terminal(verb, width=200, TERM="dumb", PAGER="false") == plain


@pytest.mark.parametrize("pager", ["sed 's/^/paged: /'", "cat | sed 's/^/paged: /'"])
def test_text_and_warnings_go_through_the_pager(timeline, pager):
    timeline.diagnostic("warning", "lost", "events were lost")
    lines = on_terminal("report", "sched", PAGER=pager).splitlines()
    assert lines[0] == "paged: gtrace: warning: events were lost [lost]"
    assert len(lines) == 11 and all(line.startswith("paged: ") for line in lines)


def test_only_text_on_a_terminal_is_paged():
    assert "paged" not in gtrace("report", env={**os.environ, "PAGER": "echo paged"}).stdout
    for name in ("csv", "json"):
        shown = on_terminal("report", "--format", name, PAGER="echo paged")
        assert shown == gtrace("report", "--format", name).stdout


def test_the_default_pager_is_less():
    Path("less").write_text('#!/bin/sh\necho "less with $LESS"\n')
    Path("less").chmod(0o755)
    assert on_terminal("report", PAGER=None, PATH=os.getcwd()) == "less with FRX\n"
    assert on_terminal("report", PAGER=None, PATH=os.getcwd(), LESS="S") == "less with S\n"


@pytest.mark.parametrize("pager", [None, "no-such-pager --flag"])
def test_a_missing_pager_is_no_error(pager):
    assert on_terminal("report", PAGER=pager, PATH=os.getcwd()) == on_terminal("report")


def test_quitting_the_pager_early_is_no_error(many_events):
    assert on_terminal("script", PAGER="head -n 2").count("\n") == 2


def test_an_interrupt_leaves_the_terminal_to_the_pager_until_it_quits(many_events):
    pager = "head -n 1 > started; until [ -e go ]; do sleep 0.01; done; cat > rest; touch done"
    with terminal(["script"], PAGER=pager) as (process, _):
        wait_for(lambda: Path("started").exists() and Path("started").read_text(), "the pager")
        process.send_signal(signal.SIGINT)
        Path("go").touch()
        assert process.wait(TIMEOUT_S) == -signal.SIGINT
        assert Path("done").exists()
