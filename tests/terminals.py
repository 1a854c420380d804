"""Running a command on a pseudo-terminal, and reading what it shows."""

import errno
import os
import pty
import select

from harness import TIMEOUT_S


def start(*command, environment=os.environ):
    """The pid of the command, and the other side of its controlling terminal."""
    pid, terminal = pty.fork()
    if pid == 0:
        try:
            os.execvpe(command[0], [str(word) for word in command], environment)
        finally:
            os._exit(127)
    return pid, terminal


def read_some(terminal):
    """The next output, which is empty at the end."""
    assert select.select([terminal], [], [], TIMEOUT_S)[0], "the terminal stayed silent"
    # Linux marks the end with EIO. A read that is under way when the writer closes can get it
    # ahead of the last output, so only a second one proves the end.
    for _ in range(2):
        try:
            return os.read(terminal, 65536)
        except OSError as error:
            assert error.errno == errno.EIO
    return b""


def read_all(terminal):
    return b"".join(iter(lambda: read_some(terminal), b""))


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        more = read_some(terminal)
        assert more, f"{text} never followed {seen}"
        seen += more
    return seen
