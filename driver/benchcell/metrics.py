"""The metric table: every number that a record holds about a cell, and how it is obtained.

Records, ratios and reports loop over `METRICS`. A new metric is a row here, a field of `Record`,
and the code in the child that puts its `Quantity` into the readings.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from benchcell_child.contract.messages import Quantity

from . import units


class Direction(Enum):
    LOWER_IS_BETTER = auto()
    HIGHER_IS_BETTER = auto()


class Sampling(Enum):
    """Which of the children's readings make up a metric."""

    # Read in every turn. The value is the median over processes of each one's median. Only these
    # metrics get a ratio with an interval, because the two sides were sampled in alternation.
    EVERY_TURN = auto()
    FIRST_PROCESS = auto()  # read once, by the child that started with an empty cache
    LATER_PROCESSES = auto()  # the median over the other children
    PER_SECOND = auto()  # an amount for one call, divided by the time of a call


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str  # the title of its column in tables
    label: str  # its name in a sentence
    field: str  # of `Record`
    unit: str
    direction: Direction = Direction.LOWER_IS_BETTER
    quantity: Quantity
    sampling: Sampling
    text: Callable[[float | None], str]  # formats a value; empty for None
    in_tables: bool = True
    # A change counts only if it is above both of these. None means that changes are not reported.
    threshold: float | None = None  # as a share of the old value
    smallest_change: float = 0.0  # in the metric's unit


TIME = Metric(
    name="time",
    label="time",
    field="time_s",
    unit="s",
    quantity=Quantity.TIME,
    sampling=Sampling.EVERY_TURN,
    text=units.time_text,
    threshold=0.05,
)

# In the order of the columns.
METRICS = (
    TIME,
    Metric(
        name="traffic",
        label="memory traffic",
        field="bytes_per_s",
        unit="B/s",
        direction=Direction.HIGHER_IS_BETTER,
        quantity=Quantity.BYTES,
        sampling=Sampling.PER_SECOND,
        text=functools.partial(units.rate_text, unit="B"),
    ),
    Metric(
        name="compute",
        label="compute rate",
        field="flops_per_s",
        unit="FLOP/s",
        direction=Direction.HIGHER_IS_BETTER,
        quantity=Quantity.FLOPS,
        sampling=Sampling.PER_SECOND,
        text=functools.partial(units.rate_text, unit="FLOP"),
    ),
    Metric(
        name="compile",
        label="compile time",
        field="compile_s",
        unit="s",
        quantity=Quantity.COMPILE_TIME,
        sampling=Sampling.FIRST_PROCESS,
        text=units.compile_text,
        threshold=0.2,
        smallest_change=1.0,
    ),
    Metric(
        name="warm compile",
        label="compile time with a warm cache",
        field="warm_compile_s",
        unit="s",
        quantity=Quantity.COMPILE_TIME,
        sampling=Sampling.LATER_PROCESSES,
        text=units.compile_text,
        in_tables=False,
    ),
    Metric(
        name="memory",
        label="peak memory",
        field="peak_memory_bytes",
        unit="B",
        quantity=Quantity.PEAK_MEMORY,
        sampling=Sampling.FIRST_PROCESS,
        text=units.size_text,
        threshold=0.2,
        smallest_change=5e6,
    ),
)

PAIRED_METRICS = tuple(metric for metric in METRICS if metric.sampling is Sampling.EVERY_TURN)
