"""Fixtures for every test, and the lines that end a run. Plain functions are in harness.py."""

import os
import signal
from collections import Counter

import pytest

import harness
from browser import browser  # noqa: F401 (a fixture)
from timeline import Timeline
from users import user  # noqa: F401 (a fixture)

# So that a planted stall's failed check shows its figures.
pytest.register_assert_rewrite("stalls")


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    """Each test runs in an empty directory, with nothing from the caller that steers gtrace."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith("SUDO_") or name in ("NO_COLOR", "PAGER", "COLUMNS", "MAKEFLAGS"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session", autouse=True)
def no_ignored_signals():
    """Programs inherit what nohup or a shell's & ignores, but not a handler that does nothing."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def bpf():
    """For tests that record."""
    harness.require(harness.can_record(), "recording needs CAP_BPF, CAP_PERFMON and kernel BTF")


@pytest.fixture
def timeline(own_directory):
    """An empty gtrace.sqlite, for a test to fill row by row."""
    return Timeline()


@pytest.fixture
def job(timeline):
    """The main thread of a process in that timeline."""
    return timeline.process(100, "job")


def lane(test):
    """Recorders compete for dormant jobs. The VM's tests share their boots, and pages a browser."""
    if "bpf" in test.fixturenames:
        return "recording"
    if "browser" in test.fixturenames:
        return "browser"
    return "vm" if test.path.parent.name == "vm" else test.path.name


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """When two processes run the tests, each lane stays in one, and the longest start first."""
    if hasattr(config, "workerinput"):
        items.sort(key=lambda test: (lane(test) != "recording", lane(test) != "vm"))
        for test in items:
            test.add_marker(pytest.mark.xdist_group(lane(test)))


def pytest_unconfigure(config):
    """Follows pytest's own summary with what was skipped and why, and then the tally."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if terminal is None or not terminal.stats:
        return
    passed, failed, errors, skipped = (
        terminal.stats.get(outcome, []) for outcome in ("passed", "failed", "error", "skipped")
    )
    if skipped:
        terminal.write_sep("!", f"{len(skipped)} TESTS WERE SKIPPED", yellow=True, bold=True)
    groups = Counter((test.location[0], test.longrepr[2]) for test in skipped)
    for (path, reason), count in groups.items():
        terminal.write_line(f"{count:4} in {path}: {reason.removeprefix('Skipped: ')}", yellow=True)
    terminal.write_line(
        f"{len(passed)} passed, {len(failed) + len(errors)} failed, {len(skipped)} skipped"
    )
