"""Limits that only a VM's root may pass, and CPUs that only a VM may take offline."""

import re

import pytest

pytestmark = pytest.mark.slow

BUDGET = 2 << 20
RING_BUFFER = 27  # BPF_MAP_TYPE_RINGBUF
DESCRIBE_RECORDER = f"gtrace record --buffer-size {BUDGET} -- sh -c 'cat /proc/$PPID/fdinfo/*'"


def ring_bytes(descriptors):
    pattern = rf"map_type:\t{RING_BUFFER}\n(?:.+\n)*?max_entries:\t(\d+)\n(?:.+\n)*?map_id:\t(\d+)"
    return sorted(int(size) for size, _ in set(re.findall(pattern, descriptors)))


@pytest.mark.in_guest(f"""
    switch=/sys/devices/system/cpu/cpu1/online
    trap 'echo 1 > $switch' EXIT
    echo 0 > $switch
    {DESCRIBE_RECORDER} || true
""")
def test_an_offline_cpu_takes_no_share_of_the_byte_budget(guest):
    assert guest.trace().meta("cpus") == 1
    # Events and stacks have a budget each. The larger rings are no CPU's, and have a fixed size.
    assert [size for size in ring_bytes(guest.stdout) if size <= BUDGET] == [BUDGET] * 2


@pytest.mark.in_guest("ulimit -n 20; gtrace record -- sh -c 'ulimit -Hn; call_storm 1 100'")
def test_root_records_under_a_low_hard_descriptor_limit(guest):
    assert guest.trace().calls("getppid") == (101, 0)  # one is the shell's
    assert guest.stdout.split()[0] == "20" and "warning" not in guest.stderr
