"""What a newcomer does first: make, make demo, make install, and the set-up behind them."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from fake_cuda import stand_in
from harness import ROOT, Trace, require, run
from installed import GPU_STEPS, check_installation, make

INSTALL_PACKAGES = ROOT / "scripts" / "install-packages"


class FakeCommands:
    """Shell scripts that come first on PATH. Those that are watched log how they were called."""

    def __init__(self, directory):
        self.directory = directory
        self.log = directory / "log"
        directory.mkdir()
        self.log.touch()

    def add(self, name, script):
        path = self.directory / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def watch(self, name, script):
        self.add(name, f'echo "{name} $*" >> "{self.log}"\n{script}')

    def calls(self):
        return [line.split() for line in self.log.read_text().splitlines()]


@pytest.fixture
def fakes(tmp_path, monkeypatch):
    commands = FakeCommands(tmp_path / "fakes")
    monkeypatch.setenv("PATH", str(commands.directory), prepend=os.pathsep)
    return commands


def copy_sources(tree):
    shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".git", "build", "*.sqlite*"))
    return tree


@pytest.fixture
def clean_tree(tmp_path, monkeypatch):
    """Enters a copy of the sources in which nothing has been built."""
    monkeypatch.chdir(copy_sources(tmp_path / "gtrace"))
    for name in ("BUILD", "MAKELEVEL"):
        monkeypatch.delenv(name, raising=False)


def clone(target):
    """From a repository of the files as they are now, whatever the state of the project's own."""
    require(shutil.which("git"), "git is not installed")
    origin = copy_sources(target.with_name("origin"))
    bare = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    identity = "-c user.name=test -c user.email=test@localhost"
    for step in "init", "add --all", f"{identity} commit --message=sources":
        run("git", *step.split(), cwd=origin, env=bare)
    run("git", "clone", origin.as_uri(), target, env=bare)
    shutil.rmtree(origin)
    return target


@pytest.fixture(scope="module")
def newcomer(bpf, tmp_path_factory):
    """What is left after `git clone`, `make demo`, `make install` and removing the checkout."""
    home = tmp_path_factory.mktemp("newcomer")
    checkout = clone(home / "gtrace")
    # The tests already hold the capabilities that sudo would give.
    (home / "demo.txt").write_text(make("demo", "SUDO=", "CFLAGS=-O0", cwd=checkout).stdout)
    make("install", f"PREFIX={home}/.local", cwd=checkout)
    shutil.move(checkout / "gtrace.sqlite", home)
    shutil.rmtree(checkout)
    return home


def test_installed_from_a_clone_that_is_gone_it_records_the_kernel_and_the_gpu(newcomer):
    installed = newcomer / ".local"
    result = run("sh", "-ec", f"gtrace doctor; gtrace record {stand_in.JOB} {GPU_STEPS}",
                 env=stand_in.environment(PATH=f"{installed}/bin:{os.environ['PATH']}"))
    check_installation(result.stdout, installed)


def test_make_demo_reports_the_lock_that_the_example_waits_for(newcomer):
    *_, overview, why = (newcomer / "demo.txt").read_text().split("$ build/gtrace ")
    assert overview.count(" packer\n") == 3
    assert re.search(r" lock +(\d+% of it: )?held by packer .* at pack \(log_archiver.py:", why)

    trace = Trace(newcomer / "gtrace.sqlite")
    assert trace.rows("SELECT comm, exit_status FROM processes WHERE traced ORDER BY comm") == [
        (comm, 0) for comm in ("archiver", "packer", "packer", "packer", "reader")
    ]
    assert trace.value("SELECT sum(count) FROM syscall_totals WHERE name = 'flock'") == 45


@pytest.mark.slow
def test_plain_make_installs_nothing_and_needs_no_toolkit(clean_tree, fakes):
    for name in ("sudo", "apt-get", "micromamba", "curl", "wget", "nvcc", "bpftool", "python3"):
        fakes.watch(name, "exit 1")
    listing = make(f"-j{os.cpu_count()}", "CFLAGS=-O0 -H").stderr  # -H names each header read
    headers = {Path(word).name for word in listing.split()}
    assert fakes.calls() == []
    assert "sqlite3.h" in headers
    assert not headers & {"cuda.h", "cupti_result.h", "nvToolsExt.h"}
    assert run("build/gtrace", "--version").stdout.startswith("gtrace ")
    assert Path("build/libgtrace-inject.so").is_file()
    assert make().stdout == "", "a second make has nothing to do"


@pytest.mark.parametrize(
    "setting, missing", [("CLANG=no-such-clang", "clang"), ("CFLAGS=-Ihidden", "zstd")]
)
def test_plain_make_names_a_missing_dependency_in_one_line(clean_tree, setting, missing):
    Path("hidden").mkdir()
    Path("hidden/zstd.h").write_text("#error\n")
    result = run("make", setting, status=2)
    (line,) = (result.stdout + result.stderr).splitlines()
    assert f"missing {missing};" in line and "scripts/install-packages build" in line


def pretend_packages_are_missing(fakes, pattern):
    fakes.add("dpkg-query", f"for p; do case $p in {pattern});; [a-z]*) echo installed; esac; done")
    fakes.add("id", "echo 1000")
    fakes.add("sudo", 'VIA=sudo exec "$@"')
    fakes.watch("apt-get", '[ "$VIA $DEBIAN_FRONTEND" = "sudo noninteractive" ]')


def test_only_missing_packages_are_installed(fakes):
    pretend_packages_are_missing(fakes, "clang|strace|shellcheck|busybox-static")
    result = run(INSTALL_PACKAGES, "build", "test")
    update, install = fakes.calls()
    assert update[-1] == "update"
    assert [word for word in install[install.index("install"):] if word[0] != "-"] == [
        "install", "clang", "strace"
    ]
    assert result.stderr == "Installing the missing packages: clang strace\n"


def test_a_complete_machine_is_left_alone(fakes):
    pretend_packages_are_missing(fakes, "none")
    fakes.watch("sudo", "exit 1")
    assert run(INSTALL_PACKAGES, "build", "demo", "test", "lint").stderr == ""
    assert fakes.calls() == []


def test_without_sudo_the_packages_to_ask_for_are_named(fakes):
    pretend_packages_are_missing(fakes, "clang")
    fakes.add("sudo", "exit 1")
    assert "'apt-get install clang'" in run(INSTALL_PACKAGES, "build", status=1).stderr
    assert fakes.calls() == []


SAMPLE_TESTS = """
import harness
def test_passes(): pass
def test_fails(): assert False
def test_cannot_be_set_up(no_such_fixture): pass
def test_lacks_something(): harness.require(False, "needs a widget")
"""


def last_lines_of_sample_run(monkeypatch, ci):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    Path("test_sample.py").write_text(SAMPLE_TESTS)
    return run(sys.executable, "-m", "pytest", "-p", "conftest", status=1).stdout.splitlines()[-3:]


def test_a_run_ends_with_its_skips_and_its_tally(monkeypatch):
    banner, skip, tally = last_lines_of_sample_run(monkeypatch, ci="")
    assert "SKIPPED" in banner
    assert skip.strip() == "1 in test_sample.py: needs a widget"
    assert tally == "1 passed, 2 failed, 1 skipped"


def test_in_ci_a_missing_requirement_is_a_failure(monkeypatch):
    assert last_lines_of_sample_run(monkeypatch, ci="true")[-1] == "1 passed, 3 failed, 0 skipped"


@pytest.mark.parametrize(
    "check, lint, status, tally",
    [
        ("echo 7 passed, 0 failed, 1 skipped", "echo clean", 0, "7 passed, 0 failed, 1 skipped"),
        ("echo 7 passed, 2 failed, 0 skipped; false", "true", 1, "7 passed, 2 failed, 0 skipped"),
        ("echo 7 passed, 0 failed, 0 skipped; false", "true", 1, "7 passed, 1 failed, 0 skipped"),
        ("echo 7 passed, 0 failed, 0 skipped", "false", 1, "7 passed, 1 failed, 0 skipped"),
        ("true", "true", 1, "0 passed, 1 failed, 0 skipped"),
    ],
    ids=["clean", "tests-fail", "run-is-cut-short", "lint-fails", "no-tests-run"],
)
def test_ci_ends_with_a_tally_that_matches_its_status(fakes, check, lint, status, tally):
    pretend_packages_are_missing(fakes, "none")
    fakes.add("apt-get", "true")
    fakes.add("make", f"case $1 in check) {check} ;; lint) {lint} ;; esac")
    assert run("bash", ROOT / ".ci" / "run", status=status).stdout.splitlines()[-1] == tally
