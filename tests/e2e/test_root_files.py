"""As root, gtrace follows no link of another user's, and writes only where its caller could."""

import os
from pathlib import Path

import pytest

import users
from fake_cuda.stand_in import slow
from harness import GTRACE, Trace, background, gtrace, record, wait_for_recording

pytestmark = pytest.mark.usefixtures("bpf", "user")

EXPORT = ["export", "--format", "folded", "--off-cpu"]
PLANTED = "another user may have put there"


@pytest.fixture
def vault(user):
    """A folder of root's that no test may change. An empty file is a valid SQLite database."""
    folder = user.root / "vault"
    folder.mkdir(mode=0o700)
    contents = {"file": "precious", "empty": "", "trace": "precious", "trace.spool": "precious"}
    for name, text in contents.items():
        (folder / name).write_text(text)
    yield folder
    assert {path.name: path.read_text() for path in folder.iterdir()} == contents


def plant(name, target):
    os.symlink(target, name)
    os.lchown(name, users.STRANGER_ID, users.STRANGER_ID)


def leave_spool():
    """Leaves gtrace.sqlite and kept.spool, as the user's."""
    record("sh", "-c", "ln gtrace.sqlite.spool kept.spool; sleep 0.01")
    for name in os.listdir():
        os.chown(name, users.ID, users.ID)


@pytest.mark.parametrize("target", ["empty", slow("new")])
def test_links_at_the_names_beside_the_output_are_not_followed(vault, target):
    for suffix in "old", "partial", "partial-journal", "partial-wal", "partial-shm", "journal":
        plant(f"gtrace.sqlite.{suffix}", vault / target)
    record("true")
    assert record("echo").meta("command") == "echo"
    assert not Path("gtrace.sqlite.old").is_symlink()
    plant("gtrace.sqlite.spool", vault / target)
    assert "goes to gtrace.1.sqlite" in gtrace("record", "true").stderr


@pytest.mark.parametrize("output", [
    "to-file", slow("to-new"), slow("to-folder/new"), "roots-link/new",
])
def test_no_verb_writes_through_a_planted_link(vault, output):
    leave_spool()
    plant("to-file", vault / "file")
    plant("to-new", vault / "new")
    plant("to-folder", vault)
    os.symlink("to-folder", "roots-link")
    for status, *command in ((125, "record", "-o", output, "true"), (1, *EXPORT, "-o", output),
                             (1, "import", "kept.spool", "-o", output)):
        (line,) = gtrace(*command, status=status).stderr.splitlines()
        assert PLANTED in line or "not a regular file" in line


def test_a_flight_recorder_keeps_its_window_behind_no_link(vault):
    plant("gtrace.sqlite.spool.d", vault)
    assert "gtrace.sqlite.spool" in gtrace("record", "--last", "1s", "true", status=125).stderr


def test_a_folder_swapped_for_a_link_while_recording_is_not_followed(vault):
    os.mkdir("out")
    with background(GTRACE, "record", "-o", "out/trace", "cat") as recorder:
        wait_for_recording("out/trace")
        os.rename("out", "moved")
        plant("out", vault)
        assert PLANTED in recorder.communicate()[1]
    gtrace("import", "moved/trace.spool")
    assert Trace("moved/trace").meta("complete") == 1


def test_export_overwrites_only_what_is_roots_alone(vault):
    leave_spool()
    os.link(vault / "file", "hard-link")
    os.mkfifo("fifo")
    Path("readable").touch()
    for name in "fifo", "readable":
        os.chown(name, users.STRANGER_ID, users.STRANGER_ID)
    for name in "hard-link", "fifo", "readable":
        assert PLANTED in gtrace(*EXPORT, "-o", name, status=1).stderr
    assert Path("readable").read_text() == ""


def test_roots_own_links_and_files_work_as_ever():
    os.makedirs("real/deep")
    os.symlink("real/deep", "relative")
    os.symlink(Path("relative").absolute(), "absolute")
    os.symlink("loop", "loop")
    gtrace("record", "-o", "absolute//../trace", "sleep", "0.01")
    export = [*EXPORT, "-i", "real/trace"]
    Path("real/deep/out").write_text("long " * 10_000)
    gtrace(*export, "-o", "absolute/out")
    assert Path("real/deep/out").read_text() == gtrace(*export, "-o", "/dev/stdout").stdout != ""
    assert "Too many levels" in gtrace(*export, "-o", "loop", status=1).stderr


def test_under_sudo_no_verb_writes_where_its_caller_could_not(user, vault):
    leave_spool()
    vault.chmod(0o755)
    os.symlink(vault, "link")
    sudo = ["sudo", user.gtrace]
    for output in vault / "file", "link/new":
        for status, *command in ((125, *sudo, "record", "-o", output, "true"),
                                 (125, "gtrace", "record", "--sudo", "-o", output, "true"),
                                 (1, *sudo, "import", "kept.spool", "-o", output),
                                 (1, *sudo, *EXPORT, "-o", output)):
            (line,) = user.run(*command, status=status).stderr.splitlines()
            assert "Permission denied" in line or "who ran sudo" in line


def test_under_sudo_what_is_written_is_the_callers(user):
    leave_spool()
    user.run("sudo", user.gtrace, "import", "kept.spool", "-o", "gtrace.sqlite")
    user.run("sudo", user.gtrace, *EXPORT, "-o", "out")
    assert {name: os.stat(name).st_uid for name in os.listdir()} == dict.fromkeys(
        ["gtrace.sqlite", "gtrace.sqlite.old", "out"], users.ID
    )


@pytest.mark.slow
def test_under_sudo_temporary_files_are_made_with_the_callers_rights(user, vault):
    vault.chmod(0o755)
    before = vault.stat().st_mtime_ns
    storm = "dd if=/dev/zero of=/dev/null bs=1 count=20000"
    user.record("--sudo", "--min-duration", "0", *storm.split(), env={"SQLITE_TMPDIR": str(vault)})
    user.run("sudo", f"SQLITE_TMPDIR={vault}", user.gtrace, "export", "--format", "nsys-sqlite",
             "-o", "out")
    assert vault.stat().st_mtime_ns == before


def test_under_sudo_roots_own_trace_stays_private(user):
    record("true")
    assert "unset SUDO_UID" in user.run("sudo", user.gtrace, "report", status=1).stderr
