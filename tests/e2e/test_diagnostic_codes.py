"""docs/troubleshooting.md has a row for each diagnostic code in the source, and no other."""

import re

from harness import ROOT

WORD = r"[a-z][a-z0-9]*"
CODE = rf"{WORD}(?:-{WORD})*"
# In a file that gives severities, so is any string of this form that is no entry of a name table.
HYPHENATED = rf'(?<!\] = )"({WORD}(?:-{WORD})+)"'
CODE_PATTERNS = (
    rf'SEVERITY_[A-Z]+\)?,\s+(?:TEXT\()?"({CODE})"',
    rf'\.code = "({CODE})"',
    rf"INTO \w*diagnostic\b[^;]*?(?:SELECT|VALUES)[\s\"(]+[^';]*?, '({CODE})',",
)


def codes_in(source):
    gives_severities = re.search(r"(?<![=!]= )SEVERITY_", source)
    patterns = (*CODE_PATTERNS, HYPHENATED) if gives_severities else CODE_PATTERNS
    return {code for pattern in patterns for code in re.findall(pattern, source)}


def codes_in_source():
    paths = [path for folder in ("correlate", "userspace") for path in (ROOT / folder).rglob("*")]
    sources = [path.read_text() for path in paths if path.suffix in (".c", ".h", ".sql")]
    return set().union(*map(codes_in, sources))


def rows_in(manual):
    """The code, the cause and the remedy, for each code in the tables that have those columns."""
    tables = re.findall(r"^\| Code \| Cause \| Remedy \|\n.*\n((?:\|.*\n)+)", manual, re.MULTILINE)
    for line in "".join(tables).splitlines():
        codes, cause, remedy = (cell.strip() for cell in line.split("|")[1:-1])
        assert re.fullmatch(rf"`{CODE}`(, `{CODE}`)*", codes), line
        yield from ((code, cause, remedy) for code in re.findall(CODE, codes))


def rows_in_manual():
    return list(rows_in((ROOT / "docs" / "troubleshooting.md").read_text()))


def test_every_code_has_a_cause_and_a_remedy():
    explained = {code for code, cause, remedy in rows_in_manual() if cause and remedy}
    assert codes_in_source() - explained == set()


def test_every_row_has_a_code_behind_it():
    assert {code for code, _, _ in rows_in_manual()} - codes_in_source() == set()


def test_each_way_to_give_a_code_is_recognised():
    samples = [
        'diagnose(sink, SEVERITY_INFO, "one", "a message");',
        'f(SEVERITY_INFO); static const struct loss l = { "in-a-table", "a message" };',
        '{ .severity = severity, .code = "a-field" }',
        'CELLS(INTEGER(SEVERITY_ERROR), TEXT("cell"), INTEGER(0))',
        "INSERT INTO diagnostic (severity, code)\nSELECT DISTINCT 1, 'in-sql', 'a message';",
        'f(SEVERITY_INFO); names[] = { [STOP_JOB_EXITED] = "no-code" };',
    ]
    assert [codes_in(sample) for sample in samples] == [
        {"one"}, {"in-a-table"}, {"a-field"}, {"cell"}, {"in-sql"}, set()
    ]
