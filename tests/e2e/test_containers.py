"""The recipes of docs/containers.md, in containers made of namespaces, with no engine."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from fake_cuda import stand_in
from harness import GTRACE, TIMEOUT_S, Trace, background, require, run
from installed import GPU_STEPS, check_installation, tarball
from vm.machine import add_file

# Docker's default set. It has neither sys_admin nor sys_ptrace.
USUAL_CAPABILITIES = """chown dac_override fsetid fowner mknod net_raw setgid setuid setfcap setpcap
    net_bind_service sys_chroot kill audit_write""".split()
NAMESPACES = "--pid --fork --kill-child --mount --net --ipc --uts".split()
ENTER = """
mount --bind image image && cd image
mount -t proc none proc && mount -t sysfs -o ro none sys && mount --rbind /dev dev
mount --bind .. work
bin/busybox pivot_root . host && /bin/busybox umount -l /host && cd /work
exec /bin/setpriv --bounding-set "$0" /bin/busybox sh -ec "$1"
"""


@pytest.fixture(autouse=True)
def image(bpf, own_directory):
    """Busybox, a CUDA job and the tarball. Of gtrace's libraries it has only the C library."""
    require(os.geteuid() == 0, "setting up a container needs root")
    require(shutil.which("busybox"), "busybox is not installed")
    stand_in.require()
    root = Path("image")
    for folder in "proc", "sys", "dev", "tmp", "host", "work", "opt", "app":
        (root / folder).mkdir(parents=True)
    for name in "busybox", "setpriv":
        add_file(root, f"/bin/{name}", shutil.which(name))
    for path in stand_in.JOB, *stand_in.DIRECTORY.glob("lib*.so*"):
        shutil.copy(path, root / "app")
    # For the rest of the C library, which any real image has.
    add_file(root, "/unused", stand_in.INJECTION)
    (root / "unused").unlink()
    run("tar", "--extract", "--file", tarball(), "--directory", root / "opt")


def container(script, *added):
    capabilities = ",+".join(["-all", *USUAL_CAPABILITIES, *added])
    settings = "PATH=/opt/gtrace/bin:/usr/bin:/bin", "LD_LIBRARY_PATH=/app"
    shell = "env", "-i", *settings, "sh", "-ec"
    return ["unshare", *NAMESPACES, *shell, ENTER, capabilities, script]


def first_process(engine):
    """Its pid out here, once the job says that it is under way."""
    assert engine.stdout.readline() == "ready\n", engine.stderr.read()
    return int(Path(f"/proc/{engine.pid}/task/{engine.pid}/children").read_text())


def test_inside_two_added_capabilities_record_everything():
    script = f"gtrace doctor; gtrace record /app/job {GPU_STEPS}; gtrace why >why"
    check_installation(run(*container(script, "bpf", "perfmon")).stdout, "/opt/gtrace")
    assert "at job_paced_kernels (job_cuda.c:" in Path("why").read_text()


def test_inside_with_no_added_capability_it_records_the_gpu_and_says_what_it_lacks():
    result = run(*container(f"gtrace record /app/job {GPU_STEPS}"))
    trace = Trace("gtrace.sqlite")
    assert stand_in.count(trace, "gpu_ops JOIN cuda_calls USING (call_id)") == 10
    assert "kernel-unavailable" in trace.diagnostics() and "CAP_BPF" in result.stderr


@pytest.mark.parametrize("added", [(), ("bpf", "perfmon")], ids=["usual", "added"])
def test_as_pid_1_it_passes_on_the_request_to_stop_and_writes_the_trace(added):
    with background(*container("exec gtrace record /app/job train=1", *added)) as engine:
        os.kill(first_process(engine), signal.SIGTERM)
        assert engine.wait(TIMEOUT_S) == 128 + signal.SIGTERM
    assert Trace("gtrace.sqlite").meta("stop_reason") == "signal"


@pytest.mark.parametrize("joins_network", [False, True])
def test_from_outside_the_gpu_is_seen_only_in_the_containers_network(joins_network):
    with background(*container('eval "$(gtrace env)"; exec /app/job train=1')) as engine:
        pid = first_process(engine)
        prefix = ["nsenter", f"--net=/proc/{pid}/ns/net"] if joins_network else []
        run(*prefix, GTRACE, "record", "-p", pid, "-d", "900ms")
    trace = Trace("gtrace.sqlite")
    assert stand_in.count(trace, "stack_frames WHERE function = 'job_train'") > 0
    assert trace.column("SELECT DISTINCT pid FROM gpu_ops") == [pid] * joins_network
    assert ("cuda-not-injected" in trace.diagnostics()) != joins_network
