"""The files of tests/golden, which gtrace once wrote and must always read, and their figures."""

import json
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import spool
from harness import ROOT, Trace, gtrace

DIRECTORY = ROOT / "tests" / "golden"
GETPPID_CALLS = 1000
GRAPH_NODES = 3

# Only what was recorded: a later gtrace may draw other conclusions from it.
INTERVAL_VIEWS = "thread_states", "syscalls", "cuda_calls", "gpu_ops", "nvtx_ranges"
OTHER_VIEWS = "processes", "threads", "samples", "stack_frames", "gpus"
REPORTS = "syscalls", "kernels", "memops", "cuda-api", "nvtx"


def version(of_format):
    source = (ROOT / "correlate" / "format.h").read_text()
    return int(re.search(rf"#define {of_format}_VERSION +(\d+)", source)[1])


def current_spool():
    return DIRECTORY / f"spool-{version('SPOOL')}.spool"


def current_trace():
    return DIRECTORY / f"trace-{version('TIMELINE')}.sqlite"


def every_file():
    return sorted([*DIRECTORY.glob("*.spool"), *DIRECTORY.glob("*.sqlite")])


def layouts():
    return {f"{number} {name}": " ".join(map(":".join, fields))
            for number, (name, fields) in spool.layouts().items()}


def views_of(path):
    trace = Trace(path)
    return {view: trace.column("SELECT name FROM pragma_table_info(?)", view)
            for view in trace.column("SELECT name FROM sqlite_schema WHERE type = 'view'")}


def figures_of_views(path):
    with tempfile.TemporaryDirectory() as directory:
        if path.suffix == ".spool":
            gtrace("import", shutil.copy(path, directory), "-o", Path(directory, "trace"))
            path = Path(directory, "trace")
        trace = Trace(path)
        rows = {view: trace.value(f"SELECT count(*) FROM {view}")
                for view in INTERVAL_VIEWS + OTHER_VIEWS}
        total_ns = {view: trace.value(f"SELECT sum(end_ns - start_ns) FROM {view}")
                    for view in INTERVAL_VIEWS}
        meta = {key: trace.meta(key) for key in ("host", "complete", "duration_ns", "events")}
        return {"rows": rows, "total_ns": total_ns, "meta": meta}


def figures(path):
    """What SQL and the reports find in a file."""
    reports = json.loads(gtrace("report", "-i", path, *REPORTS, "--format", "json").stdout)
    counts = {name: Counter() for name in REPORTS}
    for name in REPORTS:
        for row in reports[name]:
            counts[name][row["name"]] += row["count"]
    return figures_of_views(path) | {"counts": counts}


def recorded_figures(path):
    return json.loads(path.with_suffix(".json").read_text())


def check_what_the_job_did(found):
    """Figures that are known without asking gtrace."""
    assert found["counts"]["syscalls"]["getppid"] == GETPPID_CALLS + 1, "the shell makes one"
    assert found["counts"]["kernels"]["node"] == GRAPH_NODES
    assert found["meta"]["host"] == "golden" and found["meta"]["complete"] == 1
    assert all(found["rows"].values())
