"""First inputs for the fuzz targets, made from the golden spools and the tests' foreign files."""

import gzip
import json
import sqlite3
import tempfile
from collections import Counter
from pathlib import Path

import foreign
import spool

META = 4
FRAME_MARK = b"<frame>"


def word(value):
    if isinstance(value, list):
        return b",".join(map(word, value))
    return value if isinstance(value, bytes) else str(value).encode()


def line(kind, values):
    return b"\t".join(map(word, [kind, *values])) + b"\n"


def thinned(frames, most):
    """The first few records of each kind, since a short input runs sooner."""
    seen = Counter()
    for frame in frames:
        for kind, values in frame.records:
            seen[kind] += 1
            if seen[kind] <= most:
                yield line(kind, values)
        yield b"\n"


def spool_seeds():
    kinds = spool.layouts()
    for value in range(3):
        yield b"".join(line(kind, [value] * len(fields)) for kind, (_, fields) in kinds.items())
    for path in (spool.ROOT / "tests" / "golden").glob("*.spool"):
        whole = path.read_bytes()
        header, packed = whole[:spool.HEADER_SIZE], spool.frames(whole)
        frames = [spool.Frame(frame, kinds) for frame in packed]
        for most in 2, 6, 20:
            text = b"".join(thinned(frames, most))
            yield text
            yield text.replace(b"\n\n", b"\nlose\n", 2)
            for length in 1, 2, 10**9:
                yield line(META, [b"window_ns", b"", length]) + text
        yield header + b"".join(packed)
        yield FRAME_MARK.join([header, *(spool.content(frame)[:2000] for frame in packed)])


def pytorch_seeds():
    events = ",\n".join(json.dumps(event) for event in foreign.pytorch_events())
    trace = json.dumps(json.loads(foreign.pytorch_trace([]))).replace("[]", f"[\n{events}\n]", 1)
    older = trace.replace('"kernel"', '"Kernel"').replace('"pid": 40', '"pid": "CPU functions"')
    for text in trace, f" {trace}", f"\ufeff[\n{events}\n]", older.replace("20.5", "inf"):
        yield text.encode()
    yield gzip.compress(trace.encode(), mtime=0)


def nsys_seeds():
    tables = foreign.NSYS_TABLES | {
        "PROFILER_OVERHEAD": ("start end globalTid nameId", (10, 20, foreign.MAIN, "start-up")),
        "TARGET_INFO_CUDA_STREAM": ("processId contextId streamId flag", (100, 1, 7, 2)),
        "DIAGNOSTIC_EVENT": ("severity text", (2, "events were lost")),
    }
    with tempfile.TemporaryDirectory() as directory:
        path = foreign.write_nsys(Path(directory, "seed.sqlite"), tables)
        statements = "\n".join(sqlite3.connect(path).iterdump()).encode()
        script = b"PRAGMA page_size = 512\n" + statements
        yield from (script, b" " + script, path.read_bytes())


SEEDS = {"spool": spool_seeds, "pytorch": pytorch_seeds, "nsys": nsys_seeds}


def write(target, directory):
    """Returns the files."""
    directory.mkdir(parents=True, exist_ok=True)
    seeds = {directory / f"seed-{number}": seed for number, seed in enumerate(SEEDS[target]())}
    for path, seed in seeds.items():
        path.write_bytes(seed)
    return list(seeds)
