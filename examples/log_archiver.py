#!/usr/bin/python3
"""Compresses logs into one archive, in parallel and no faster for it.

A reader hands chunks of log text to three packers, which append them to a shared gzip file. The
file lock is needed only for the append, but each packer takes it before compressing, so only one
works at a time. `gtrace why` follows the main thread's wait to that lock, and names the line that
its holder was on. Record it again with --fixed to see that wait go.
"""

import argparse
import fcntl
import gzip
import multiprocessing
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.queues import Queue
from pathlib import Path
from typing import BinaryIO

PACKERS = 3
CHUNKS = 45
LINES_PER_CHUNK = 15_000
END = b""


def name_process(name: str) -> None:
    Path("/proc/self/comm").write_text(name)


def log_line() -> bytes:
    return b"10.0.0.%d GET /items/%d 200 %d\n" % (
        random.randrange(256),
        random.randrange(100_000),
        random.randrange(5_000),
    )


def read_logs(chunks: Queue) -> None:
    name_process("reader")
    lines = [log_line() for _ in range(LINES_PER_CHUNK)]
    for _ in range(CHUNKS):
        chunks.put(b"".join(random.choices(lines, k=LINES_PER_CHUNK)))
    for _ in range(PACKERS):
        chunks.put(END)


@contextmanager
def locked(path: Path) -> Iterator[BinaryIO]:
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def pack(chunks: Queue, path: Path, fixed: bool) -> None:
    name_process("packer")
    for chunk in iter(chunks.get, END):
        if fixed:
            packed = gzip.compress(chunk)
            with locked(path) as archive:
                archive.write(packed)
        else:
            with locked(path) as archive:
                archive.write(gzip.compress(chunk))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixed", action="store_true", help="compress before taking the lock")
    fixed = parser.parse_args().fixed

    name_process("archiver")
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "logs.gz"
        chunks: Queue = multiprocessing.Queue(maxsize=PACKERS)
        workers = [multiprocessing.Process(target=read_logs, args=(chunks,))] + [
            multiprocessing.Process(target=pack, args=(chunks, path, fixed)) for _ in range(PACKERS)
        ]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        if any(worker.exitcode for worker in workers):
            raise SystemExit("a worker failed")
        megabytes = path.stat().st_size / 1e6
    print(f"packed {CHUNKS} chunks into {megabytes:.1f} MB in {time.monotonic() - start:.1f} s")


if __name__ == "__main__":
    main()
