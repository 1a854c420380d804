"""A second reader of spools, which shares no code with gtrace's and follows docs/spool.md."""

import io
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADER_SIZE = 20
FRAME_MAGIC = b"\x28\xb5\x2f\xfd"


def header(version):
    return b"\x50\x2a\x4d\x18\x0c\0\0\0GTRSPOOL" + version.to_bytes(4, "little")


def layouts():
    """What the code says of each kind: {number: (name, [(field, type), ..])}."""
    numbers = dict(re.findall(r"RECORD_(\w+) = (\d+),", (ROOT / "correlate/records.h").read_text()))
    table = (ROOT / "correlate/record_layout.c").read_text()
    return {
        int(numbers[kind]): (kind.lower(), [
            (name, of_type.lower())
            for of_type, name in re.findall(r"FIELD\((\w+), \w+\.(.+)\)", fields)])
        for kind, fields in re.findall(r"\[RECORD_(\w+)\] = \{(.*?)\}", table, re.DOTALL)
    }


def frames(spool):
    """The frames of a spool's bytes, still compressed. One that is cut off is left out."""
    found, start = [], HEADER_SIZE
    while spool[start:start + 4] == FRAME_MAGIC and start + 5 < len(spool):
        descriptor = spool[start + 4]
        is_one_segment = descriptor >> 5 & 1
        end = start + 5 + (not is_one_segment) + (is_one_segment, 2, 4, 8)[descriptor >> 6]
        block = 0
        while not block & 1 and end < len(spool):
            block = int.from_bytes(spool[end:end + 3], "little")
            end += 3 + (1 if block >> 1 & 3 == 1 else block >> 3)
        if end + 4 > len(spool):
            break
        found.append(spool[start:end + 4])
        start = end + 4
    return found


def content(frame):
    return subprocess.run(["zstd", "-d"], input=frame, capture_output=True, check=True).stdout


def compress(content):
    return subprocess.run(["zstd"], input=content, capture_output=True, check=True).stdout


class Frame:
    """`records` has each record's kind and its fields' values. A double is left as its bits."""

    def __init__(self, compressed, kinds):
        self.input = io.BytesIO(content(compressed))
        self.last = {"time": 0, "gpu_time": 0, "serial": 0}
        self.known = {"key": [], "string": []}
        self.stream, self.number = self.unsigned(), self.unsigned()
        self.records = []
        while self.input.tell() < len(self.input.getbuffer()):
            kind, count = self.unsigned(), self.unsigned()
            fields = kinds[kind][1][:count]
            self.records.append((kind, [getattr(self, of_type)() for _, of_type in fields]))

    def unsigned(self):
        (byte,) = self.input.read(1)
        return byte if byte < 0x80 else byte & 0x7F | self.unsigned() << 7

    def signed(self):
        number = self.unsigned()
        return number >> 1 ^ -(number & 1)

    def time(self, series="time"):
        self.last[series] = (self.last[series] + self.signed()) % 2**64
        return self.last[series]

    def gpu_time(self):
        return self.time("gpu_time")

    def serial(self):
        return self.time("serial")

    def double(self):
        return int.from_bytes(self.input.read(8), "little")

    def referred(self, known, spell):
        reference = self.unsigned()
        if reference == 1:
            known.append(spell())
        return reference and known[reference - 2]

    def key(self):
        return self.referred(self.known["key"], self.double)

    def string(self):
        characters = iter(lambda: self.input.read(1), b"\0")
        return self.referred(self.known["string"], lambda: b"".join(characters)) or b""

    def keys(self):
        return [self.key() for _ in range(self.unsigned())]

    def histogram(self):
        positions = iter(self.unsigned, 0)
        return [number for position in positions for number in (position - 1, self.unsigned())]
