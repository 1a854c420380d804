"""A page or an export takes its name whole, or leaves that name as it was."""

import os
import resource
import shutil
from pathlib import Path

import pytest

import users
from harness import GTRACE, background, gtrace, own_mounts, run
from timeline import Timeline, busy_timeline

CHROME = ["export", "--format", "chrome"]
WRITERS = [["view"], CHROME, [*CHROME, "--gzip"], ["export", "--format", "folded"]]


@pytest.fixture(autouse=True)
def trace(own_directory):
    busy_timeline()


def files():
    return {path.name: path.read_text() for path in Path().iterdir() if path.suffix != ".sqlite"}


@pytest.mark.parametrize("writer", WRITERS, ids=" ".join)
def test_passing_the_limit_on_a_files_size_changes_nothing(writer):
    Path("older").write_text("precious")
    for name in "older", "new":
        said = gtrace(*writer, "-o", name, status=1,
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
        assert said.stderr.startswith(f"gtrace: cannot write {name}: File too large;")
        assert files() == {"older": "precious"}


@pytest.mark.parametrize("setup", ["true", "mount -t tmpfs none /proc"], ids=["nameless", "named"])
def test_a_full_disk_changes_nothing(setup):
    os.mkdir("small")
    result = run(*own_mounts(f"""
        mount -t tmpfs -o size=8k none small && {setup} && cd small && echo precious > older
        {GTRACE} view -i ../gtrace.sqlite -o older || echo $? * $(cat older)
        {GTRACE} export --format folded -i ../gtrace.sqlite -o older
        echo $? * $(wc -l < older)"""))
    assert result.stdout.splitlines() == ["1 older precious", "0 older 8"]
    assert "cannot write older: No space left on device" in result.stderr


def test_an_export_that_is_refused_changes_nothing():
    timeline = Timeline("hosts.sqlite")
    for host in "a", "b":
        timeline.process(100, "job", host=host)
    Path("older").write_text("precious")
    said = gtrace("export", "--format", "nsys-sqlite", "-i", "hosts.sqlite", "-o", "older",
                  status=1).stderr
    assert "same pid" in said and files() == {"older": "precious"}


def test_a_file_that_is_replaced_keeps_its_mode():
    expected = gtrace(*CHROME).stdout
    longest = "n" * 255
    for name in "shared", longest:
        Path(name).write_text("older")
        os.chmod(name, 0o640)
    for name, mode in ("shared", 0o640), (longest, 0o640), ("new", 0o600):
        gtrace(*CHROME, "-o", name)
        assert os.stat(name).st_mode & 0o777 == mode
    assert files() == dict.fromkeys(["shared", longest, "new"], expected)


def test_pipes_links_and_stdout_are_written_in_place():
    expected = gtrace(*CHROME).stdout
    os.mkfifo("fifo")
    with background("cat", "fifo") as reader:
        gtrace(*CHROME, "-o", "fifo")
        assert reader.stdout.read() == expected
    os.symlink("target", "link")
    gtrace(*CHROME, "-o", "link")
    assert Path("link").is_symlink() and Path("target").read_text() == expected
    for name in "-", "/dev/stdout":
        assert gtrace(*CHROME, "-o", name).stdout == expected
        run("sh", "-c", f"{GTRACE} {' '.join(CHROME)} -o {name} > redirected")
        assert Path("redirected").read_text() == expected


def test_a_file_that_is_mounted_into_a_container_is_written_in_place():
    run(*own_mounts(f"touch outer inner; mount --bind outer inner; {GTRACE} view -o inner"))
    assert Path("outer").read_text() == gtrace("view", "-o", "-").stdout


def test_the_rights_of_the_file_decide_and_not_its_folders(user):
    busy_timeline()  # in the user's home
    os.mkdir("roots")
    for name, mode in ("protected", 0o400), ("roots/mine", 0o600):
        Path(name).write_text("older")
        os.chmod(name, mode)
        os.chown(name, users.ID, users.ID)
    assert "Permission denied" in user.run("gtrace", *CHROME, "-o", "protected", status=1).stderr
    assert Path("protected").read_text() == "older"
    user.run("gtrace", *CHROME, "-o", "roots/mine")
    assert Path("roots/mine").read_text() == gtrace(*CHROME).stdout


def test_an_input_with_the_partial_name_is_spared():
    shutil.copy("gtrace.sqlite", "out.partial")
    assert "would replace" in gtrace("view", "-i", "out.partial", "-o", "out", status=2).stderr
