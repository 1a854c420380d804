"""Large tables are read from their pages, which their user may have rewritten or damaged."""

import random
import shutil
import sqlite3
from pathlib import Path

import pytest

from fake_cuda import stand_in
from harness import BUILD, gtrace, run, workload

PAGE_SIZE = 8192
JOB = f'{workload("ping_pong")} 1000; {workload("held_mutex")}; "$@"'
STEPS = "every-operation every-range threads=2 paced-kernels=5 push kernels=2000"
QUESTIONS = [
    ["report", "launches", "nvtx", "locks", "-g", "--per-thread"],
    ["why", "--time", "1us,"],
    ["why", "--function", "main"],
]
LARGE = "thread_state syscall wait_stack cuda_call cuda_call_by_thread gpu_op nvtx_range".split()


@pytest.fixture
def trace(bpf):
    return stand_in.record(STEPS, "--min-duration 0", wrapper=("sh", "-c", JOB, "sh"))


def answers(path):
    return [gtrace(*question, "-i", path, "--format", "json").stdout for question in QUESTIONS]


def rewritten(script):
    shutil.copy("gtrace.sqlite", "copy.sqlite")
    db = sqlite3.connect("copy.sqlite")
    db.executescript(script)
    db.close()
    return "copy.sqlite"


def test_pages_of_any_size_give_the_same_answers(trace):
    assert trace.value("PRAGMA page_size") == PAGE_SIZE
    expected = answers("gtrace.sqlite")
    assert all(word in expected[0] for word in ("burst", "projected_ns", "mutex"))
    for size in (1024, PAGE_SIZE):
        assert answers(rewritten(f"PRAGMA page_size = {size}; VACUUM")) == expected


def test_columns_in_another_order_give_the_same_answers(trace):
    moved = """PRAGMA legacy_alter_table = ON;
        ALTER TABLE nvtx_range RENAME TO old;
        CREATE TABLE nvtx_range AS SELECT duration_ns, start_ns, thread_id, name_id, domain_id,
            depth, unfinished, end_thread_id FROM old"""
    assert answers(rewritten(moved)) == answers("gtrace.sqlite")


def test_text_in_place_of_a_time_is_damage(trace):
    path = rewritten("UPDATE cuda_call SET duration_ns = 'long'")
    assert "is damaged" in gtrace("report", "launches", "-i", path, status=1).stderr


@pytest.mark.slow
def test_damaged_pages_do_no_harm(trace):
    pages = trace.column(f"SELECT pageno FROM dbstat WHERE name IN {tuple(LARGE)}")
    roots = trace.column(f"SELECT rootpage FROM sqlite_master WHERE name IN {tuple(LARGE)}")
    sound = Path("gtrace.sqlite").read_bytes()
    generator = random.Random(7)
    refusals = 0
    for _ in range(40):
        damaged = bytearray(sound)
        for page in generator.sample(generator.choice([pages, roots]), 3):
            offset = generator.choice([0, 3, 8, 12, generator.randrange(PAGE_SIZE - 4)])
            at = (page - 1) * PAGE_SIZE + offset
            # Its own number makes a loop of the tree.
            damaged[at:at + 4] = generator.choice([generator.randbytes(4), page.to_bytes(4, "big")])
        Path("damaged.sqlite").write_bytes(damaged)
        for question in QUESTIONS:
            result = run(BUILD / "gtrace-sanitized", *question, "-i", "damaged.sqlite",
                         status=None, errors="replace")
            foreign = [line for line in result.stderr.splitlines() if not line.startswith("gtrace")]
            assert result.returncode in (0, 1) and not foreign, result.stderr
            refusals += "is damaged" in result.stderr
    assert refusals
