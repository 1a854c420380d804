"""Runs the cmocka programs of tests/unit, as shipped and under ASan and UBSan."""

import re

import pytest

from harness import BUILD, ROOT, run

NAMES = sorted(source.stem for source in (ROOT / "tests" / "unit").glob("test_*.c"))


@pytest.mark.parametrize("variant", ["unit", "unit-sanitized"])
@pytest.mark.parametrize("name", NAMES)
def test_unit(name, variant):
    result = run(BUILD / "tests" / variant / name, status=None, errors="backslashreplace")
    output = result.stdout + result.stderr
    assert result.returncode == 0, output
    assert re.search(r"^\[  PASSED  \] [1-9]", output, re.MULTILINE), output
    assert "[  SKIPPED ]" not in output, "a skip inside cmocka would go uncounted"
