"""What is too long for gtrace is marked as cut. docs/limits.md lists the limits."""

import sys
from pathlib import Path

import pytest

from fake_cuda import stand_in
from harness import ROOT, record, run

pytestmark = pytest.mark.usefixtures("bpf")

LONG_RANGES = r"""
#include <string.h>
#include <wchar.h>
#include <nvtx3/nvToolsExt.h>
int main(void)
{
    static char narrow[20000];
    static wchar_t wide[20000];

    nvtxRangePushA(memset(narrow, 'n', sizeof(narrow) - 1));
    nvtxRangePushW(wmemset(wide, L'\u20ac', 19999));
    nvtxRangePop();
    nvtxRangePop();
    return 0;
}
"""


def functions(trace, prefix):
    sql = "SELECT DISTINCT function FROM stack_frames WHERE function GLOB ?"
    return trace.column(sql, f"{prefix}*")


def test_a_long_command_line_is_cut_between_characters():
    command = record("true", "x" + "\u20ac" * 9000).meta("command")
    assert command.endswith("\u20ac...") and 16380 < len(command.encode()) <= 16383


def test_a_long_symbol_is_marked():
    name = "very" + "_long" * 1000
    Path("job.c").write_text(
        f"#include <unistd.h>\nvoid {name}(void) {{ usleep(300000); }}\nint main() {{ {name}(); }}"
    )
    run("cc", "-O0", "-o", "job", "job.c")
    assert functions(record("./job"), "very") == [name[:4092] + "..."]


@pytest.mark.slow
def test_long_python_names_are_marked():
    name = "very" + "_long" * 200
    source = f"import time\ndef {name}(): time.sleep(0.5)\n{name}()"
    trace = record(sys.executable, "-c", f"exec(compile({source!r}, 'f' * 2000, 'exec'))")
    assert functions(trace, "very") == [name[:509] + "..."]
    assert trace.column("SELECT DISTINCT file FROM stack_frames WHERE function GLOB 'very*'") == [
        "f" * 1021 + "..."
    ]


@pytest.mark.slow
def test_long_nvtx_names_are_marked():
    stand_in.require()
    flags = run("make", "-sC", ROOT, "print-CUDA_CFLAGS").stdout.split()
    Path("job.c").write_text(LONG_RANGES)
    run("cc", *flags, "-o", "job", "job.c")
    trace = record("./job", env=stand_in.environment())
    assert trace.column("SELECT name FROM nvtx_ranges ORDER BY depth") == [
        "n" * 16380 + "...",
        "\u20ac" * 681 + "...",
    ]
