"""Runs shell scripts under a chosen kernel in QEMU, and brings back what they printed and wrote.

The guest has two emulated CPUs, no network but loopback, busybox, gtrace and tests/workloads on its
PATH, and cgroup v2 mounted. Scripts run one after another as root under `sh -e`, each in an empty
directory and a mount namespace of its own. One that changes anything else must change it back.
"""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, GTRACE, Trace, require, run
from vm.architectures import guest_architecture

BOOT_TIMEOUT_S = 180
SCRIPT_TIMEOUT_S = 90
# Only a foreign guest runs the unit tests, of which the longest takes minutes in emulation.
FOREIGN_SCRIPT_TIMEOUT_S = 400
DISK_BYTES = 1 << 30
# These stop the guest before it can write its results, so that no kernel bug goes unseen.
KERNEL_ARGUMENTS = "quiet panic=-1 oops=panic panic_on_warn=1"
# On a busy host the timer can seem dead while the guest boots.
KERNEL_ARGUMENTS += " no_timer_check"


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    directory: Path  # a copy of the script's working directory

    def trace(self, name="gtrace.sqlite"):
        """A trace that the script wrote, which must have succeeded."""
        assert self.status == 0, self.stderr
        return Trace(self.directory / name)


def add_file(root, guest_path, source):
    """Copies a file into the guest, along with the shared libraries that it needs."""
    guest = guest_architecture()
    source = guest.counterpart(source)
    for path, origin in {guest_path: source, **guest.libraries(source)}.items():
        target = root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(origin, target)


def build_initramfs(path, scripts, files):
    root = path.with_name("root")
    programs = [GTRACE, BUILD / "libgtrace-inject.so", *(BUILD / "tests" / "workloads").iterdir()]
    standard_files = {
        "/init": Path(__file__).with_name("init"),
        "/bin/busybox": shutil.which("busybox"),
        **{f"/usr/local/bin/{program.name}": program for program in programs},
    }
    for guest_path, source in {**standard_files, **files}.items():
        add_file(root, guest_path, source)
    (root / "bin" / "sh").symlink_to("busybox")
    (root / "scripts").mkdir()
    for number, script in enumerate(scripts):
        (root / "scripts" / f"{number:03}").write_text(script)

    run("chmod", "-R", "a+rX", root)  # whatever our umask, for scripts that drop root
    names = "".join(f"{entry.relative_to(root)}\n" for entry in sorted(root.rglob("*")))
    run("cpio", "--create", "--format=newc", "--owner=0:0", "-O", path, input=names, cwd=root)
    shutil.rmtree(root)


def boot(kernel, initramfs, disk, script_count):
    """Runs the guest until it powers off, and returns what its console showed."""
    # With a thread for each CPU, QEMU 7.2 can keep a stale translation of the breakpoint that the
    # kernel writes while it enables a tracepoint, and the guest then traps on it for ever.
    # NVMe is the one disk driver that the cloud kernels have built in.
    guest = guest_architecture()
    script_timeout_s = FOREIGN_SCRIPT_TIMEOUT_S if guest.is_foreign else SCRIPT_TIMEOUT_S
    command = [
        f"qemu-system-{guest.name}", *guest.qemu_options,
        "-accel", "tcg,thread=single", "-smp", "2", "-m", "1G",
        "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
        "-kernel", kernel, "-initrd", initramfs,
        "-append",
        f"console={guest.console} {KERNEL_ARGUMENTS} SCRIPT_TIMEOUT_S={script_timeout_s}",
        "-drive", f"file={disk.name},format=raw,if=none,id=results",
        "-device", "nvme,drive=results,serial=results",
    ]
    try:
        console = subprocess.run(
            command,
            cwd=disk.parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=BOOT_TIMEOUT_S + script_timeout_s * script_count,
        ).stdout
    except subprocess.TimeoutExpired as expired:
        console = (expired.stdout or b"") + b"\n[stopped: the guest did not power off]"
    return console.decode(errors="replace")


def read_result(directory):
    status, stdout, stderr = (
        (directory / name).read_text(errors="backslashreplace")
        for name in ("status", "stdout", "stderr")
    )
    return Result(int(status), stdout, stderr, directory / "work")


def run_scripts(kernel, scripts, directory, files=None):
    """Boots once and returns a Result for each script, with its files under `directory`.

    `files` maps further paths in the guest to files here.
    """
    for tool in (f"qemu-system-{guest_architecture().name}", "busybox", "cpio"):
        require(shutil.which(tool), f"the test VM needs {tool}")

    initramfs = directory / "initramfs"
    disk = directory / "disk"
    build_initramfs(initramfs, scripts, files or {})
    with disk.open("wb") as file:
        file.truncate(DISK_BYTES)

    console = boot(kernel, initramfs, disk, len(scripts))
    assert "results written" in console, f"the guest failed:\n{console}"
    run("tar", "--extract", "--no-same-owner", "--file", disk, cwd=directory)
    initramfs.unlink()
    disk.unlink()
    return [read_result(path) for path in sorted((directory / "results").iterdir())]
