"""The test VM itself: the other tests here prove nothing unless it does what it says."""

import pytest

from harness import ROOT


@pytest.mark.in_guest("uname -r; nproc; ls /sys/class/net")
def test_the_guest_is_the_machine_asked_for(guest, series):
    release, cpus, *interfaces = guest.stdout.split()
    assert release.startswith(f"{series}.")
    assert (cpus, interfaces) == ("2", ["lo"])


@pytest.mark.in_guest(
    "cp /data/licence copy; echo out; echo err >&2; (exit 7); echo not reached",
    files={"/data/licence": ROOT / "LICENSE"},
)
def test_files_output_and_status_come_back(guest):
    assert (guest.status, guest.stdout, guest.stderr) == (7, "out\n", "err\n")
    assert (guest.directory / "copy").read_bytes() == (ROOT / "LICENSE").read_bytes()
