"""docs/spool.md says what the code does."""

import os
import re

import golden_files
import spool
from harness import ROOT

MANUAL = (ROOT / "docs" / "spool.md").read_text()


def rows_under(heading):
    section = MANUAL.split(f"## {heading}\n")[1].split("\n## ")[0]
    lines = [line for line in section.splitlines() if line.startswith("| ")][1:]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def test_every_kind_of_record_has_its_fields_in_order():
    def spelled(field, of_type):
        return field if of_type == "unsigned" else f"{field}:{of_type}"

    rows = rows_under("Records")
    assert all(meaning for *_, meaning in rows)
    assert [row[:3] for row in rows] == [
        [str(number), f"`{name}`", ", ".join(spelled(*field) for field in fields)]
        for number, (name, fields) in sorted(spool.layouts().items())]


def test_every_code_has_its_value():
    headers = "".join(path.read_text() for path in ROOT.glob("correlate/records*.h"))
    expected = {}
    for name, body in re.findall(r"enum (\w+) \{(.*?)\};", headers, re.DOTALL):
        members = re.findall(r"^\t(\w+) = (\d+)", body, re.MULTILINE)
        prefix = os.path.commonprefix([member for member, _ in members]).rpartition("_")[0]
        expected[f"`{name}`"] = ", ".join(
            f"{value} {member[len(prefix) + 1:].lower()}" for member, value in members)
    del expected["`record_kind`"]
    assert {name: values for name, _, values in rows_under("Codes")} == expected


def test_every_type_of_field_is_described():
    types = {of_type for _, fields in spool.layouts().values() for _, of_type in fields}
    assert {row[0] for row in rows_under("Types")} == types


def test_the_versions_are_the_current_ones():
    assert f"This is version {golden_files.version('SPOOL')}." in MANUAL
    schema = (ROOT / "docs" / "schema.md").read_text()
    assert f"format version, now {golden_files.version('TIMELINE')}." in schema
