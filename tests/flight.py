"""Running a flight recorder in the background."""

import contextlib
import signal
from pathlib import Path

from harness import GTRACE, Trace, background, wait_for, wait_for_recording

S = 1_000_000_000


@contextlib.contextmanager
def flying(*arguments, **options):
    """A recorder that has begun. A job that reads its input ends when the recorder's is closed."""
    with background(GTRACE, "record", *arguments, **options) as recorder:
        wait_for_recording()
        yield recorder


def newest(suffix):
    paths = Path("gtrace.sqlite.spool.d").glob(f"*.{suffix}")
    return max((int(path.stem) for path in paths), default=0)


def wait_for_expiry():
    wait_for(lambda: newest("head"), "a segment to expire")


def wait_until_window_is_past(segments):
    """Until that many segments, from the one being written on, have expired."""
    wanted = newest("segment") + segments
    wait_for(lambda: newest("head") >= wanted, "the window to move on")


def wait_for_dump(number):
    path = Path(f"gtrace.dump{number}.sqlite")
    wait_for(lambda: path.exists() and not Path(f"{path}.spool").exists(), path)
    return Trace(path)


def dump(recorder, number):
    recorder.send_signal(signal.SIGUSR2)
    return wait_for_dump(number)


def calls_in_window(trace):
    """The least and the most that steady_calls made: they differ by the rounds at the edges."""
    start = trace.meta("start_wall_ns")
    end = start + trace.meta("duration_ns")
    rounds = [tuple(map(int, line.split())) for line in Path("rounds").read_text().splitlines()]
    each = rounds[0][2]
    return (
        each * sum(start <= began and ended <= end for began, ended, _ in rounds),
        each * sum(start <= ended and began <= end for began, ended, _ in rounds),
    )
