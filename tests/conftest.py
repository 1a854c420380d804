"""Fixtures for every test. The helpers that they hand out are in harness.py."""

import os

import pytest

import harness


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    """Each test runs in an empty directory, with nothing from the caller that steers gtrace."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith("SUDO_") or name in ("NO_COLOR", "PAGER", "COLUMNS", "MAKEFLAGS"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def bpf():
    """For tests that record."""
    harness.require(harness.can_record(), "recording needs CAP_BPF, CAP_PERFMON and kernel BTF")
