"""Whatever a job calls its threads, files, ranges and kernels, every output has it as text."""

import csv
import io
import json
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

import harness
import verbs
from fake_cuda import stand_in
from harness import gtrace

# A thread's name has at most 15 bytes.
NAMES = [b"=\xff\n\"'\x1b[2J,;\t\\%s", b"</script>\r\xc2\x9b\xe2\x80\xae"]
NAMED = {
    "threads": "comm", "processes": "comm", "nvtx_ranges": "name", "nvtx_marks": "name",
    "gpu_ops": "name", "syscall_totals": "path", "stack_frames": "module",
}


def read_every_row(path):
    """Python's sqlite3 raises an error at text that is not UTF-8."""
    db = sqlite3.connect(path)
    for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type != 'index'").fetchall():
        db.execute(f"SELECT * FROM {name}").fetchall()


def check_text(output, command):
    text = output.decode()
    assert text.replace("\n", "").isprintable(), command
    if "json" in command:
        assert json.loads(text) and "</" not in text, command
    if "csv" in command:
        heading, *rows = csv.reader(io.StringIO(text), strict=True)
        assert {len(row) for row in rows} == {len(heading)}
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "+", "@"))]
    if "folded" in command:
        assert all(line.rpartition(" ")[2].isdigit() for line in text.splitlines())


@pytest.mark.parametrize("name", NAMES)
def test_every_output_of_a_recording_shows_them_as_text(bpf, name):
    program = os.fsdecode(b"./" + name.replace(b"/", b"-") + b".exe")
    environment = stand_in.environment(JOB_NAME=os.fsdecode(name))
    shutil.copy(stand_in.JOB, program)
    trace = harness.record("-F", 999, "--cuda-stacks", "--", program, "named", env=environment)
    assert trace.run.stderr.replace("\n", "").isprintable()

    read_every_row("gtrace.sqlite")
    stored = name.decode(errors="backslashreplace")
    for view, column in NAMED.items():
        wanted = stored.replace("/", "-") if column in ("path", "module") else stored
        assert trace.value(f"SELECT count(*) FROM {view} WHERE instr({column}, ?)", wanted), view

    for command in verbs.outputs() + verbs.comparisons("gtrace.sqlite"):
        result = gtrace(*command, text=False)
        check_text(result.stderr, [])
        if result.stdout.startswith(b"SQLite format 3"):
            Path("exported").write_bytes(result.stdout)
            read_every_row("exported")
        else:
            check_text(result.stdout, command)
    for report in "nvtx", "kernels":
        assert harness.pick(harness.report(report), "name") == [stored]


@pytest.mark.parametrize("name", NAMES)
def test_messages_show_a_files_name_as_text(name):
    path = os.fsdecode(name.replace(b"/", b"-"))
    Path(path).write_text("foreign")
    for command in ["import"], *([*reader, "-i"] for reader in verbs.readers()):
        message = gtrace(*command, path, status=1).stderr
        assert message[:-1].isprintable() and "is not a gtrace trace" in message
