"""The injection loads in old containers, and everything builds for arm64."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from e2e.test_native_stacks import fetched
from harness import BUILD, ROOT, require, run

INJECTION = "libgtrace-inject.so"
BUILD_TIMEOUT_S = 900
# What the injection takes, with no version, from the stubs in injection/build.mk: each of these is
# in glibc 2.28's libdl or libpthread.
IN_OLD_LIBRARIES = {
    "dlerror", "dlopen", "dlsym", "pthread_create", "pthread_key_create", "pthread_mutex_timedlock",
    "pthread_mutex_trylock", "pthread_once", "pthread_setspecific", "pthread_sigmask",
    "pthread_timedjoin_np",
}


def lacking_in_glibc_2_28(library):
    """The libraries, versions and unversioned symbols that it needs and that glibc may lack."""
    listing = run("readelf", "--wide", "--dynamic", "--version-info", "--dyn-syms", library).stdout
    libraries = set(re.findall(r"Shared library: \[(?!ld-linux)(\S+)\]", listing))
    versions = set(re.findall(r"Name: (\S+) +Flags", listing))
    unversioned = set(re.findall(r"GLOBAL +DEFAULT +UND (\w+)$", listing, re.MULTILINE))
    assert versions, listing
    old = {v for v in versions if re.fullmatch(r"GLIBC_2\.(1?\d|2[0-8])(\.\d+)?", v)}
    libraries -= {"libc.so.6", "libdl.so.2", "libpthread.so.0"}
    return libraries | (versions - old) | (unversioned - IN_OLD_LIBRARIES)


def make(*arguments):
    command = ["make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=BUILD_TIMEOUT_S)


@pytest.fixture(scope="module")
def arm64_build(tmp_path_factory):
    """Unoptimised, which takes a third of the time; `make check-arm64` runs the real thing."""
    require(shutil.which("aarch64-linux-gnu-gcc"), "no cross-compiler; 'make arm64' installs one")
    unpacked = make("arm64-libraries")
    require(unpacked.returncode == 0, f"no arm64 libraries: {unpacked.stderr}")
    folder = tmp_path_factory.mktemp("arm64")
    built = make("arm64", f"ARM64_BUILD={folder}", "CFLAGS=-O0")
    assert built.returncode == 0, built.stderr
    return folder


def test_the_injection_needs_only_glibc_2_28():
    assert lacking_in_glibc_2_28(BUILD / INJECTION) == set()


def test_a_newer_need_would_be_noticed():
    source = "int gettid(void), unheard_of(void); int f(void) { return gettid() + unheard_of(); }"
    Path("new.c").write_text(source)
    run("cc", "-shared", "-fPIC", "-o", "new.so", "new.c", "-Wl,--no-as-needed", "-lm")
    assert lacking_in_glibc_2_28("new.so") == {"GLIBC_2.30", "unheard_of", "libm.so.6"}


@pytest.mark.slow
def test_glibc_2_28s_own_loader_finds_every_symbol():
    require(platform.machine() == "x86_64", "the old C library is for x86-64")
    (folder,) = fetched("sysroot_linux-64=2.28").glob("x86_64-conda-linux-gnu/sysroot/lib64")
    bind_and_list = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_BIND_NOW": "1", "LD_WARN": "1"}
    loader = (folder / "ld-linux-x86-64.so.2", "--library-path", folder)
    result = run(*loader, BUILD / INJECTION, env=bind_and_list)
    assert f"{folder}/libc.so.6" in result.stdout
    assert result.stderr == "" and "not found" not in result.stdout


def test_everything_builds_for_arm64(arm64_build):
    for name in "gtrace", INJECTION:
        assert "AArch64" in run("readelf", "--file-header", arm64_build / name).stdout
    assert b"regs->orig_x0" in (arm64_build / "obj" / "gtrace.bpf.o").read_bytes()


def test_the_arm64_injection_needs_only_glibc_2_28(arm64_build):
    assert lacking_in_glibc_2_28(arm64_build / INJECTION) == set()
