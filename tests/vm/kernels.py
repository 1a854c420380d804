"""Debian's cloud kernels: downloaded and unpacked under build/, never installed."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, require, run
from vm.architectures import guest_architecture

SERIES = ("6.1", "6.12")
CACHE = BUILD / "vm"
DOWNLOAD_TIMEOUT_S = 600


def find_package(series):
    """The newest package of a series, which is a release's own kernel or one backported to it."""
    if not shutil.which("apt-cache"):
        return None
    guest = guest_architecture()
    names = (f"linux-image-{infix}cloud-{guest.debian_name}" for infix in ("", f"{series}-"))
    dependencies = run("apt-cache", *guest.apt_options, "depends", *names, status=None).stdout
    match = re.search(rf"linux-image-{re.escape(series)}\.\S+", dependencies)
    return match and match.group()


def download(package, image):
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        result = subprocess.run(
            ["apt-get", *guest_architecture().apt_options, "download", package],
            cwd=scratch,
            capture_output=True,
            text=True,
            timeout=DOWNLOAD_TIMEOUT_S,
        )
        require(result.returncode == 0, f"cannot download {package}; run 'apt-get update'")
        (archive,) = Path(scratch).glob("*.deb")
        run("dpkg-deb", "--extract", archive, scratch)
        (unpacked,) = Path(scratch).glob("boot/vmlinuz-*")
        unpacked.rename(image)


def kernel_image(series):
    """The path of a bootable image. Skips the test if there is none to be had."""
    package = find_package(series)
    require(package, f"apt offers no Debian cloud kernel {series} here; Debian 12 has them all")
    image = CACHE / package
    if not image.exists():
        download(package, image)
    return image
