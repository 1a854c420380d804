"""Reading what witness.c wrote."""

from __future__ import annotations

import struct
from collections import defaultdict
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple


class Kind(IntEnum):
    MEMCPY = 1
    DRIVER = 4
    RUNTIME = 5
    DEVICE = 8
    CONTEXT = 9
    KERNEL = 10
    STREAM = 37


class Record(NamedTuple):
    kind: int
    offset: int
    name: str
    returned_ns: int


class Testimony:
    def __init__(self, folder: Path) -> None:
        self.bytes = (folder / "buffers.bin").read_bytes()
        self.lines: dict[str, list[list[int]]] = defaultdict(list)
        self.records: list[Record] = []
        for line in (folder / "log.txt").read_text(errors="backslashreplace").splitlines():
            what, rest = line.split(" ", 1)
            if what == "record":
                kind, offset, name = rest.split(" ", 2)
                returned_ns = self.lines["buffer"][-1][0]
                self.records.append(Record(int(kind), int(offset), name, returned_ns))
            else:
                self.lines[what].append([int(word) for word in rest.split()])

    def of_kind(self, kind: Kind) -> list[Record]:
        return [record for record in self.records if record.kind == kind]

    def u32(self, record: Record, offset: int) -> int:
        return struct.unpack_from("I", self.bytes, record.offset + offset)[0]

    def u64(self, record: Record, offset: int) -> int:
        return struct.unpack_from("Q", self.bytes, record.offset + offset)[0]
