"""Figures, their targets, and the arithmetic that judges one by the other."""

import statistics
from dataclasses import dataclass, field

# What is timed only once has no spread of its own, and is given this share of itself.
ASSUMED_SPREAD = 0.25


def spread(values):
    """The interquartile range, or with fewer than four values the whole range."""
    if len(values) < 4:
        return max(values) - min(values)
    lower, _, upper = statistics.quantiles(values, method="inclusive")
    return upper - lower


@dataclass
class Target:
    """A bound on gtrace's value: `limit` itself, or that multiple of the column `of`."""

    text: str
    limit: float
    of: str = None
    is_minimum: bool = False


@dataclass
class Figure:
    """`columns` has each tracer's value in each round. `faults` are failed checks of counts."""

    what: str
    unit: str
    columns: dict
    targets: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    is_timed: bool = True
    was_eased: bool = False  # by circumstance, so that it can show a miss and nothing else

    def median(self, column):
        return statistics.median(self.columns[column])

    def verdict(self, target):
        """Each round is compared with its own limit, so a drift of the machine cancels."""
        if self.faults:
            return "void"
        values = self.columns["gtrace"]
        scales = self.columns[target.of] if target.of else [1] * len(values)
        margins = [target.limit * scale - value for scale, value in zip(scales, values)]
        margin = statistics.median(margins) * (-1 if target.is_minimum else 1)
        doubt = spread(margins)
        if self.is_timed and len(values) == 1:
            doubt = ASSUMED_SPREAD * abs(values[0])
        if abs(margin) < doubt or (self.was_eased and margin >= 0):
            return "unresolved"
        return "met" if margin >= 0 else "missed"


def added(columns):
    """Each tracer's values, less the bare one of the same round."""
    return {
        name: [value - bare for value, bare in zip(values, columns["bare"])]
        for name, values in columns.items() if name != "bare"
    }


def percent_slower(columns):
    return {
        name: [100 * value / bare for value, bare in zip(values, columns["bare"])]
        for name, values in added(columns).items()
    }
