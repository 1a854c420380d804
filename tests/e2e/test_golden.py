"""Files that earlier versions wrote still open, and say what they said."""

import shutil
import sqlite3
from pathlib import Path

import pytest

import golden_files
import spool
import verbs
from harness import gtrace

each_file = pytest.mark.parametrize("golden", golden_files.every_file(), ids=lambda path: path.name)


@pytest.mark.parametrize("of_format, name", [("SPOOL", "spool-{}.spool"),
                                             ("TIMELINE", "trace-{}.sqlite")])
def test_every_version_has_a_golden_file(of_format, name):
    for version in range(1, golden_files.version(of_format) + 1):
        path = golden_files.DIRECTORY / name.format(version)
        assert path.exists(), "run tests/golden/write"
        if of_format == "SPOOL":
            assert path.read_bytes().startswith(spool.header(version))
        else:
            assert int.from_bytes(path.read_bytes()[60:64], "big") == version


def test_the_format_has_not_changed_without_a_new_version():
    gtrace("import", shutil.copy(golden_files.current_spool(), "copy.spool"), "-o", "new")
    shutil.copy(golden_files.current_trace(), "old")
    advice = "raise the version in correlate/format.h, and run tests/golden/write"
    assert golden_files.views_of("new") == golden_files.views_of("old"), advice
    recorded = golden_files.recorded_figures(golden_files.current_spool())
    assert recorded["layouts"] == golden_files.layouts(), advice


@each_file
def test_it_has_the_recorded_figures(golden):
    found = golden_files.figures(Path(shutil.copy(golden, ".")))
    recorded = golden_files.recorded_figures(golden)
    assert found == {key: recorded[key] for key in found}
    golden_files.check_what_the_job_did(found)


@each_file
def test_every_verb_opens_it(golden):
    copy = Path(shutil.copy(golden, "."))
    for command in verbs.outputs():
        result = gtrace(*command, "-i", copy, text=False)
        assert result.stdout and result.stderr == b"", command
    for command in verbs.comparisons(copy):
        command.remove("collectives")  # the job has none, which is a doubt once they are named
        result = gtrace(*command)
        assert "wall time" in result.stdout and result.stderr == "", command
    script = gtrace("script", "-i", copy).stdout
    assert script.count(" node") == golden_files.GRAPH_NODES
    assert copy.read_bytes() == golden.read_bytes()


def newer_spool(path, version):
    path.write_bytes(spool.header(version) + path.read_bytes()[spool.HEADER_SIZE:])


def newer_trace(path, version):
    sqlite3.connect(path).execute(f"PRAGMA user_version = {version}")


@pytest.mark.parametrize("of_format, current, make_newer", [
    ("SPOOL", golden_files.current_spool, newer_spool),
    ("TIMELINE", golden_files.current_trace, newer_trace),
])
def test_the_next_version_is_refused_by_name(of_format, current, make_newer):
    version = golden_files.version(of_format)
    path = Path(shutil.copy(current(), "."))
    make_newer(path, version + 1)
    before = path.read_bytes()
    for command in ["import"], *([*reader, "-i"] for reader in verbs.readers()):
        assert gtrace(*command, path, status=1).stderr == (
            f"gtrace: {path} has format version {version + 1}, and this gtrace reads up to"
            f" {version}; use a newer gtrace\n")
    assert list(Path().iterdir()) == [path] and path.read_bytes() == before


def test_a_trace_cut_at_any_page_or_inside_one_is_refused_and_left_alone():
    whole = golden_files.current_trace().read_bytes()
    path = Path("cut.sqlite")
    for length in 16, 99, 100, 8191, 8192, len(whole) // 2, len(whole) - 8192, len(whole) - 1:
        path.write_bytes(whole[:length])
        for command in ["import"], *([*reader, "-i"] for reader in verbs.readers()):
            result = gtrace(*command, path, status=1)
            assert result.stdout == "" and result.stderr.count("\n") == 1
            assert result.stderr.startswith(f"gtrace: {path} is cut off; "), length
        assert list(Path().iterdir()) == [path] and path.read_bytes() == whole[:length]
