"""What differs between the two guests. The one that gtrace was built for is booted."""

import functools
import platform
import re
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, GTRACE, run

ELF_MAGIC = b"\x7fELF"


@dataclass(frozen=True)
class Architecture:
    name: str  # as `uname -m` says it
    debian_name: str
    console: str
    qemu_options: tuple

    @property
    def is_foreign(self):
        return self.name != platform.machine()

    @property
    def apt_options(self):
        return ("-c", BUILD / "apt" / "apt.conf") if self.is_foreign else ()

    def counterpart(self, path):
        """A file as the guest can use it: this machine's programs come from the sysroot."""
        if not self.is_foreign or architecture_of(path) in (None, self):
            return Path(path)
        return next(in_sysroot(str(path), str(path).removeprefix("/usr")), None)

    def libraries(self, path):
        """The shared libraries that a file needs, by their paths in the guest."""
        if not self.is_foreign:
            found = re.findall(r"(/\S+) \(0x", run("ldd", path, status=None).stdout)
            return {library: library for library in found}
        found = {}
        listing = run("readelf", "--dynamic", "--segments", path, status=None).stdout
        for name in re.findall(r"(?:Shared library: \[|interpreter: /lib/)(\S+)\]", listing):
            folders = ("lib", f"lib/{self.name}-linux-gnu", f"usr/lib/{self.name}-linux-gnu")
            for library in in_sysroot(*(f"/{folder}/{name}" for folder in folders)):
                found[f"/{library.relative_to(BUILD / 'sysroot')}"] = library
                found |= self.libraries(library)
        return found


BY_ELF_MACHINE = {
    62: Architecture("x86_64", "amd64", "ttyS0", ()),
    # Return addresses are signed, as on any recent server, but by an algorithm that emulates fast.
    183: Architecture("aarch64", "arm64", "ttyAMA0", ("-M", "virt", "-cpu", "max,pauth-impdef=on")),
}


def in_sysroot(*paths):
    candidates = (BUILD / "sysroot" / path.lstrip("/") for path in paths)
    return (candidate for candidate in candidates if candidate.exists())


def architecture_of(path):
    with open(path, "rb") as file:
        header = file.read(20)
    return BY_ELF_MACHINE.get(header[18]) if header.startswith(ELF_MAGIC) else None


@functools.cache
def guest_architecture():
    return architecture_of(GTRACE)
