"""Traces that other people recorded on real GPUs. docs/import-export.md credits each."""

import gzip
import os
from pathlib import Path

import harness

POWER_ITERATION = "nsys_t4_cupy_power_iteration.sqlite.gz"
GAUSSIAN = "nsys_rtx3090_rodinia_gaussian.sqlite.gz"
TRANSFORMER = "nsys_rtx3070ti_transformer_train.sqlite.gz"
GRAPH = "nsys_rtx3060_cuda_graph.sqlite.gz"
A100 = "kineto_a100_graphs_nccl.json.gz"
RANKS = "kineto_nccl128_rank0.json.gz", "kineto_nccl128_rank1.json.gz"
NSYS = POWER_ITERATION, GAUSSIAN, TRANSFORMER, GRAPH
ALL = *NSYS, A100, *RANKS

US = 1000

# For the two ranks, span and idle time are those of HolisticTraceAnalysis.
SPAN_AND_BUSY = {
    POWER_ITERATION: (1790613909, 1132064724),
    GAUSSIAN: (905579193, 840952942),
    TRANSFORMER: (2480759498, 1799183514),
    GRAPH: (186815, 7808),
    A100: (1231461 * US, 438424 * US),
    RANKS[0]: (1222847 * US, (1222847 - 675191) * US),
    RANKS[1]: (1231186 * US, (1231186 - 651136) * US),
}

# Before any test changes directory.
FOLDER = Path(os.environ["GTRACE_TEST_DATA"]).resolve() if os.getenv("GTRACE_TEST_DATA") else None

SUMMARY = "count", "total_ns", "avg_ns", "median_ns", "min_ns", "max_ns", "stddev_ns"


def path(name):
    harness.require(
        FOLDER and (FOLDER / name).exists(),
        "GTRACE_TEST_DATA does not name a folder with the real traces of docs/import-export.md",
    )
    return FOLDER / name


def unpacked(name):
    return gzip.decompress(path(name).read_bytes())


def imported(source, output="gtrace.sqlite", program=harness.GTRACE):
    harness.run(program, "import", source, "-o", output)
    return harness.Trace(output)


def summary(report, source, *flags):
    """A report's figures, by name."""
    rows = harness.report(report, "-i", source, *flags)
    by_name = {(row.get("pid"), row.get("domain"), row["name"]): row for row in rows}
    assert len(by_name) == len(rows)
    return {key: [row[figure] for figure in SUMMARY] for key, row in by_name.items()}


def span_and_busy(trace):
    """From the first GPU operation's start to the last one's end, and the union of them all."""
    return trace.rows(
        """SELECT max(end_ns) - min(start_ns),
               sum(max(end_ns - max(start_ns, ifnull(covered, start_ns)), 0))
           FROM (SELECT start_ns, end_ns, max(end_ns) OVER (
                     ORDER BY start_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS covered
                 FROM gpu_ops)"""
    )[0]
