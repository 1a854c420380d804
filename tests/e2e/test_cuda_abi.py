"""The stand-in against NVIDIA's library, and the injection against what a job's loader offers."""

import re

import pytest

from fake_cuda import stand_in
from harness import run


def walk(library, buffer):
    result = run(stand_in.DIRECTORY / "walk_buffer", library, input=buffer, text=False)
    return result.stdout.decode()


@pytest.mark.parametrize(
    "alter, records, result",
    [
        pytest.param(lambda buffer: buffer, 26, 12, id="whole"),
        pytest.param(lambda buffer: buffer[:-8], 25, 12, id="cut"),
        pytest.param(lambda buffer: buffer + bytes(64), 26, 21, id="padded"),
        pytest.param(lambda buffer: b"", 0, 12, id="empty"),
    ],
)
def test_real_cupti_reads_the_stand_ins_buffers_as_it_does(alter, records, result):
    whole = run(stand_in.DIRECTORY / "dump_buffer", env=stand_in.environment(), text=False).stdout
    real = walk(stand_in.DIRECTORY / "real-cupti.so", alter(whole))
    assert real == walk(stand_in.CUPTI, alter(whole))
    *lines, last = real.splitlines()
    assert (len(lines), last) == (records, f"result {result}")
    if records == 26:
        assert {int(line.split()[1]) for line in lines} == {1, 2, 4, 5, 8, 10, 22}


def dynamic_symbols(which):
    listing = run("nm", "--dynamic", which, stand_in.INJECTION).stdout
    return [line.split()[-2:] for line in listing.splitlines()]


def test_injection_exports_only_its_entry_points():
    names = {name for _, name in dynamic_symbols("--defined-only")}
    assert names == {"InitializeInjection", "InitializeInjectionNvtx2"}


def test_injection_needs_only_glibc_2_28():
    headers = run("objdump", "--private-headers", stand_in.INJECTION).stdout
    needed = {name for name in re.findall(r"NEEDED +(\S+)", headers) if "ld-linux" not in name}
    assert needed == {"libc.so.6", "libdl.so.2", "libpthread.so.0"}
    versions = re.findall(r" GLIBC_(\S+)", headers)
    assert versions
    for version in versions:
        assert re.fullmatch(r"2\.\d+(\.\d+)?", version) and int(version.split(".")[1]) <= 28
