"""A file on a server that has stopped answering, made of fanotify's permission events."""

import contextlib
import ctypes
import os
import select
import struct

from harness import TIMEOUT_S, require

OPENING = 0x10000  # FAN_OPEN_PERM
READING = 0x20000  # FAN_ACCESS_PERM
OF_ITS_FILES = 0x8000000  # FAN_EVENT_ON_CHILD

FAN_CLOEXEC_AND_CLASS_CONTENT = 0x1 | 0x4
FAN_MARK_ADD = 1
FAN_MARK_FLUSH = 0x80
AT_FDCWD = -100
EVENT = struct.Struct("IBBHQii")


class HungFile:
    def __init__(self, group):
        self.group = group

    def wait_for_victim(self):
        """The pid of the next process that hangs."""
        assert select.select([self.group], [], [], TIMEOUT_S)[0], "nothing touched the file"
        *_, fd, pid = EVENT.unpack(self.group.read(EVENT.size))
        os.close(fd)
        return pid

    def spare_others(self):
        """Whoever hangs already stays so."""
        nothing = ctypes.c_uint64(0)
        assert not ctypes.CDLL(None).fanotify_mark(
            self.group.fileno(), FAN_MARK_FLUSH, nothing, AT_FDCWD, None)

    def recover(self):
        self.group.close()


@contextlib.contextmanager
def hung(path, calls=OPENING):
    libc = ctypes.CDLL(None)
    fd = libc.fanotify_init(FAN_CLOEXEC_AND_CLASS_CONTENT, os.O_RDONLY | os.O_CLOEXEC)
    require(fd >= 0, "hanging a file needs fanotify and CAP_SYS_ADMIN")
    with open(fd, "rb", buffering=0) as group:
        mask = ctypes.c_uint64(calls)
        failed = libc.fanotify_mark(fd, FAN_MARK_ADD, mask, AT_FDCWD, os.fsencode(path))
        require(not failed, "hanging a file needs CONFIG_FANOTIFY_ACCESS_PERMISSIONS")
        yield HungFile(group)
