"""The Python interpreters that the tests record."""

import functools
import json
from pathlib import Path

import pytest

from harness import BUILD, require, run

SYSTEM = "system"
FETCHED = ("3.10", "3.11", "3.12", "3.13", "3.14")
EVERY = [SYSTEM, *(pytest.param(name, marks=pytest.mark.slow) for name in FETCHED)]

DESCRIBE = """
import json, sys, sysconfig
print(json.dumps([sys.version_info.minor, sysconfig.get_path("include"), sys.base_prefix,
                  *sysconfig.get_config_vars("LIBDIR", "LDVERSION")]))
"""
LAUNCHER = "int Py_BytesMain(int, char **); "
LAUNCHER += "int main(int count, char **words) { return Py_BytesMain(count, words); }"


class Interpreter:
    def __init__(self, path):
        self.path = path
        described = json.loads(run(path, "-c", DESCRIBE).stdout)
        self.minor, self.include, self.prefix, library_directory, version = described
        self.link_flags = [
            f"-L{library_directory}",
            f"-Wl,-rpath,{library_directory}",
            f"-lpython{version}",
        ]

    def require_headers(self):
        require(Path(self.include, "Python.h").exists(), f"{self.path} lacks its -dev package")

    def shared(self):
        """Builds the same Python on its shared library, and returns the command that runs it."""
        self.require_headers()
        run("cc", "-x", "c", "-", "-o", "embedder", *self.link_flags, input=LAUNCHER)
        return ["env", f"PYTHONHOME={self.prefix}", "./embedder"]


@functools.cache
def interpreter(name):
    if name == SYSTEM:
        found = Interpreter(Path("/usr/bin/python3"))
        require(10 <= found.minor <= 14, "the system's Python is not one of 3.10 to 3.14")
        return found
    directory = BUILD / "pythons" / name
    require((directory / "fetched").exists(), "needs the interpreters of scripts/fetch-pythons")
    return Interpreter(directory / "bin" / "python")
