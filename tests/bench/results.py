"""The benchmark's results, as Markdown and as JSON."""

import os
import re
import subprocess
from pathlib import Path

from harness import GTRACE
from verdicts import spread

COLUMNS = ("gtrace", "perf", "bpftrace", "floor")
HEADINGS = ("Row", "What", *COLUMNS, "Ratio", "Target", "Verdict")


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = [subprocess.run([tool, "--version"], capture_output=True, text=True).stdout.strip()
                for tool in (GTRACE, "perf", "bpftrace")]
    return (f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else os.uname().machine}), "
            f"Linux {os.uname().release}, {', '.join(versions)}. "
            f"Load average at the start: {os.getloadavg()[0]:.1f}.")


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{float(f'{value:.3g}'):g}"


def cell(figure, column):
    values = figure.columns.get(column, [])
    if not values:
        return ""
    width = f" ({number(float(f'{spread(values):.2g}'))})" if values[1:] else ""
    return f"{number(figure.median(column))} {figure.unit}{width}"


def ratios(figure):
    """Against the columns that the targets name, or with no target against all."""
    named = [target.of for target in figure.targets] or COLUMNS[1:]
    return {column: figure.median("gtrace") / figure.median(column)
            for column in named if column in figure.columns and figure.median(column) > 0}


def table_line(cells):
    return "| " + " | ".join(cells) + " |"


def figure_line(row, figure):
    verdicts = [figure.verdict(target) for target in figure.targets]
    return table_line([
        f"`{row}`", figure.what, *(cell(figure, column) for column in COLUMNS),
        "; ".join(f"{ratio:.2f}x {column}" for column, ratio in ratios(figure).items()),
        "; ".join(target.text for target in figure.targets),
        "; ".join(verdicts) or ("void" if figure.faults else "no target"),
    ])


def markdown(heading, figures, not_run):
    """`figures` has pairs of a row's name and a Figure; `not_run` maps names to reasons."""
    lines = [heading, "", table_line(HEADINGS), "|---" * len(HEADINGS) + "|"]
    lines += [figure_line(row, figure) for row, figure in figures]
    lines += [table_line([f"`{row}`", *[""] * (len(HEADINGS) - 2), "not run"]) for row in not_run]
    lines.append("")
    for row, figure in figures:
        remarks = [f"**{fault}**" for fault in figure.faults] + figure.notes
        if remarks:
            lines.append(f"- `{row}`: {'; '.join(dict.fromkeys(remarks))}.")
    lines += [f"- `{row}`: {reason}." for row, reason in not_run.items()]
    return "\n".join(lines) + "\n"


def as_data(row, figure):
    data = {"row": row, **vars(figure), "ratios": ratios(figure)}
    data["columns"] = {
        column: {"median": figure.median(column), "spread": spread(values), "rounds": values}
        for column, values in figure.columns.items()
    }
    data["targets"] = [{**vars(t), "verdict": figure.verdict(t)} for t in figure.targets]
    return data
