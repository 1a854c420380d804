"""The fuzz targets: their seeds and past findings always, and a short search in the full run."""

import sys
from pathlib import Path

import pytest

from fuzz import seeds
from harness import BUILD, ROOT, run

FUZZ = ROOT / "tests" / "fuzz"
each_target = pytest.mark.parametrize(
    "target", sorted(path.stem.removeprefix("fuzz_") for path in FUZZ.glob("fuzz_*.c")))


@each_target
def test_seeds_and_past_findings_do_no_harm(target):
    inputs = [*seeds.write(target, Path("seeds")), *FUZZ.glob(f"findings/{target}/*")]
    run(BUILD / "fuzz" / f"replay_{target}", *inputs, errors="replace")


@pytest.mark.slow
@each_target
def test_a_short_search_finds_nothing(target):
    Path(f"fuzz_{target}").symlink_to(BUILD / "fuzz" / f"fuzz_{target}")
    result = run(sys.executable, FUZZ / "run", ".", 5, target, status=None)
    assert result.returncode == 0 and "clean after" in result.stdout, result.stdout + result.stderr
