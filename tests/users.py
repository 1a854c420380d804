"""An ordinary user with real sudo, who exists only in the mount namespace of each command.

The machine's own accounts, sudoers and logs are neither read nor changed.
"""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

import harness
import terminals
from fake_cuda import stand_in

NAME = "tester"
ID = 54321
TEAM_ID = 54322
STRANGER_ID = 54323
PASSWORD = "made-up-password"
PASSWORD_HASH = (
    "$6$madeup$4Ha8lSHFo7bZO1GbMkvIUjCDJ9/t1QAp6g4Exs7T"
    "Kvrq06oO0JqobWQgjf6GzVKBHhX0Z5N3GkgMzc64PXJI./"
)
# Debian's policy, less all that would reach beyond the test.
SUDO_DEFAULTS = """
Defaults env_reset, use_pty, secure_path="/usr/sbin:/usr/bin:/sbin:/bin"
Defaults !fqdn, !lecture, !syslog, !admin_flag, !mailerpath
"""
ENTER = """
for name in passwd group shadow sudoers; do mount --bind "$0/etc/$name" "/etc/$name"; done
mount -t tmpfs none /run
"""


class User:
    """`gtrace` and `job` are copies, since the build may lie where only its owner can go."""

    def __init__(self, root):
        self.root, self.home, self.log = root, root / "home", root / "sudo.log"
        self.gtrace, self.job = root / "bin/gtrace", root / "bin/job"
        for folder in "bin", "etc", "home":
            (root / folder).mkdir()
        for program in harness.GTRACE, stand_in.INJECTION, *stand_in.DIRECTORY.glob("lib*.so*"):
            self.install(program)
        if stand_in.JOB.exists():
            self.install(stand_in.JOB)
        account = f"{NAME}:x:{ID}:{ID}::{self.home}:/bin/sh"
        self.configure("passwd", f"root:x:0:0::/root:/bin/sh\n{account}")
        self.configure("group", f"root:x:0:\n{NAME}:x:{ID}:\nteam:x:{TEAM_ID}:{NAME}")
        self.configure("shadow", f"root:*:1::::::\n{NAME}:{PASSWORD_HASH}:1::::::")
        self.set_sudoers(f"{NAME} ALL=NOPASSWD: ALL")
        harness.run("chmod", "-R", "a+rX", root)
        os.chown(self.home, ID, ID)
        self.environment = {
            "HOME": str(self.home),
            "PATH": f"{root}/bin:/usr/bin:/bin",
            "LD_LIBRARY_PATH": f"{root}/bin",
        }

    def install(self, program):
        path = Path(shutil.copy(program, self.root / "bin"))
        path.chmod(0o755)
        return path

    def configure(self, name, text):
        (self.root / "etc" / name).write_text(f"{text}\n")

    def set_sudoers(self, rules):
        logging = f"Defaults logfile={self.log}, log_format=json"
        self.configure("sudoers", f"{SUDO_DEFAULTS}{logging}\n{rules}")
        (self.root / "etc/sudoers").chmod(0o444)

    def command(self, *command, capabilities="-all", setup=""):
        """Each step replaces the last, so the command has the pid of the process started."""
        become = (f"setpriv --reuid {ID} --regid {ID} --init-groups"
                  f" --inh-caps={capabilities} --ambient-caps={capabilities}")
        script = f'{ENTER}{setup}\nexec {become} "$@"'
        return ["unshare", "--mount", "sh", "-ec", script, *map(str, (self.root, *command))]

    def run(self, *command, capabilities="-all", setup="", env=None, **options):
        """With no terminal, so that sudo cannot take over the one that the tests run in."""
        return harness.run(*self.command(*command, capabilities=capabilities, setup=setup),
                           env=self.environment | (env or {}), start_new_session=True, **options)

    def record(self, *arguments, **options):
        result = self.run("gtrace", "record", *arguments, **options)
        trace = harness.Trace("gtrace.sqlite")
        trace.run = result
        return trace

    def background(self, *command, **options):
        return harness.background(
            *self.command(*command), env=self.environment, start_new_session=True, **options
        )

    def on_terminal(self, *command):
        """The pid of the command, and the other side of its terminal."""
        return terminals.start(*self.command(*command), environment=self.environment)


@pytest.fixture
def user(own_directory, monkeypatch):
    """The test runs in this user's home."""
    harness.require(os.geteuid() == 0, "setting up another user needs root")
    harness.require(shutil.which("sudo"), "sudo is not installed")
    with tempfile.TemporaryDirectory(dir="/tmp") as root:
        made = User(Path(root))
        monkeypatch.chdir(made.home)
        yield made
