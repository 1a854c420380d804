"""usage: compare_lines.py LIBRARY

Checks python_lines_find() against co_lines() over some large modules, and prints how often.
"""

import ctypes
import importlib.util
import sys
import types
from pathlib import Path

MODULES = ("argparse", "asyncio.base_events", "inspect", "_pydecimal", "tarfile", "typing")


class Lines(ctypes.Structure):
    _fields_ = [
        ("table", ctypes.c_char_p),
        ("size", ctypes.c_size_t),
        ("first_line", ctypes.c_int32),
        ("minor", ctypes.c_uint),
    ]


def compare(find, code):
    table = code.co_linetable
    lines = ctypes.byref(Lines(table, len(table), code.co_firstlineno, sys.version_info.minor))
    count = 0
    for start, end, line in code.co_lines():
        for offset in (start, end - 2):
            assert find(lines, offset) == (line or 0), (code, offset, line)
            count += 1
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return count + sum(compare(find, code) for code in inner)


def compiled(module):
    path = importlib.util.find_spec(module).origin
    return compile(Path(path).read_bytes(), path, "exec")


library = ctypes.CDLL(sys.argv[1])
print(sum(compare(library.python_lines_find, compiled(module)) for module in MODULES))
