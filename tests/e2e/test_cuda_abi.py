"""The stand-in against NVIDIA's library, and the injection against what a job's loader offers."""

import os
import shutil
from pathlib import Path

import pytest

from fake_cuda import stand_in
from harness import BUILD, ROOT, require, run

RECORDS = 41
KINDS = {1, 2, 4, 5, 8, 9, 10, 17, 22, 37, 38, 49}


def dump(**settings):
    env = stand_in.environment(**settings)
    return run(stand_in.DIRECTORY / "dump_buffer", env=env, text=False).stdout


def walk(library, buffer, **settings):
    env = stand_in.environment(**settings)
    result = run(stand_in.DIRECTORY / "walk_buffer", library, input=buffer, text=False, env=env)
    return result.stdout.decode()


@pytest.mark.parametrize(
    "alter, records, result",
    [
        pytest.param(lambda buffer: buffer, RECORDS, 12, id="whole"),
        pytest.param(lambda buffer: buffer[:-8], RECORDS - 1, 12, id="cut"),
        pytest.param(lambda buffer: buffer + bytes(64), RECORDS, 21, id="padded"),
        pytest.param(lambda buffer: b"", 0, 12, id="empty"),
    ],
)
def test_real_cupti_reads_the_stand_ins_buffers_as_it_does(alter, records, result):
    whole = dump()
    real = walk(stand_in.DIRECTORY / "real-cupti.so", alter(whole))
    assert real == walk(stand_in.CUPTI, alter(whole))
    *lines, last = real.splitlines()
    assert (len(lines), last) == (records, f"result {result}")
    if records == RECORDS:
        assert {int(line.split()[1]) for line in lines} == KINDS


def fetch(release, *packages):
    """Installs one CUDA release's packages from conda-forge, and returns the directory of both."""
    stand_in.require()
    installer = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    require(installer, "other CUPTI releases are fetched with micromamba, mamba or conda")
    platform = "linux-aarch64" if os.uname().machine == "aarch64" else "linux-64"
    wanted = [f"{name}={release}" for name in (*packages, f"cuda-cudart-dev_{platform}")]
    flags = "--yes --quiet --no-deps --override-channels --channel conda-forge".split()
    run(installer, "create", *flags, "--prefix", Path("cuda").resolve(), *wanted)
    (target,) = Path("cuda/targets").iterdir()
    return target.resolve()


@pytest.mark.slow
@pytest.mark.parametrize("release", ["12.1", "12.4", "12.8", "12.9", "13.1", "13.2"])
def test_offsets_hold_in_the_headers_of_other_releases(release):
    headers = fetch(release, "cuda-cupti-dev") / "include"
    assert (headers / "cupti_activity.h").exists()
    found = run(ROOT / "scripts/find-cupti", env=os.environ | {"BUILD": str(BUILD)})
    _, *usual = found.stdout.split()
    includes = [f"-isystem{directory}" for directory in (headers, *usual)]
    run("cc", "-fsyntax-only", f"-I{ROOT}", *includes, ROOT / "tests/fake_cuda/abi_check.c")


@pytest.mark.slow
@pytest.mark.parametrize("release, version", stand_in.CUDA_12_VERSIONS.items())
def test_cuda_12s_own_cupti_reads_the_stand_ins_imitation_of_it(release, version):
    real = fetch(release, "cuda-cupti") / "lib/libcupti.so.12"
    buffer = dump(FAKE_CUPTI_VERSION=version)
    listing = walk(real, buffer)
    assert listing == walk(stand_in.CUPTI, buffer, FAKE_CUPTI_VERSION=version)
    assert listing.count("\n") == RECORDS + 1


def dynamic_symbols(which):
    listing = run("nm", "--dynamic", which, stand_in.INJECTION).stdout
    return [line.split()[-2:] for line in listing.splitlines()]


def test_injection_exports_only_its_entry_points():
    names = {name for _, name in dynamic_symbols("--defined-only")}
    assert names == {"InitializeInjection", "InitializeInjectionNvtx2"}
