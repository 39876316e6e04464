"""The metric table: every number that a record holds about a cell, and how it is obtained.

Records, ratios and reports loop over `METRICS`. A new metric is a row here, a field of `Record`,
and the code in the child that puts its `Quantity` into the readings. Comparisons loop over
`GATE_METRICS`, the things that the `gate` setting can name.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from benchcell_child.contract.messages import Quantity

from . import units


class Sampling(Enum):
    """Which of the children's readings make up a metric."""

    # The first two get a ratio with an interval, because the sides were sampled in alternation.
    EVERY_TURN = auto()  # the median over processes of each one's median; it must be above zero
    EVERY_CALL = auto()  # the mean over all the calls of the turns
    FIRST_PROCESS = auto()  # read once, by the child that started with an empty cache
    LATER_PROCESSES = auto()  # the median over the other children
    EVERY_PROCESS = auto()  # the median over all the children
    PER_SECOND = auto()  # an amount for one call, divided by the time of a call
    SHARE = auto()  # the median over the children of a share of a call, times the time of a call


@dataclass(frozen=True, kw_only=True)
class Metric:
    """One row of the metric table."""

    name: str  # the title of its column in tables
    label: str  # its name in a sentence
    field: str  # of `Record`
    unit: str
    higher_is_better: bool = False
    quantity: Quantity | None = None  # the child's reading from which it is computed, if any
    sampling: Sampling = Sampling.FIRST_PROCESS
    text: Callable[..., str]  # formats a value; empty for None
    unit_field: str | None = None  # of `Record`, if the model names the unit; `text` is given it
    in_tables: bool = True  # whether tables have a column for it
    chart_note: str | None = None  # if set, the HTML report has a chart under this sentence
    # A change counts only if it is above both of these. None means that changes are not reported.
    threshold: float | None = None  # as a share of the old value
    smallest_change: float = 0.0  # in the metric's unit

    def value_of(self, record: object) -> float | None:
        """Returns this metric's value in a `Record`, or None if it was not measured."""
        value: float | None = getattr(record, self.field)
        return value

    def text_of(self, record: object) -> str:
        """Formats this metric's value in a `Record`."""
        unit = [getattr(record, self.unit_field)] if self.unit_field else []
        return self.text(self.value_of(record), *unit)

    def is_notable_change(self, old: float | None, new: float | None) -> bool:
        """Whether two readings differ, in either direction, by enough to be reported."""
        if self.threshold is None or old is None or new is None:
            return False
        return abs(new - old) > max(self.smallest_change, self.threshold * old)


TIME = Metric(
    name="time",
    label="time",
    field="time_s",
    unit="s",
    quantity=Quantity.TIME,
    sampling=Sampling.EVERY_TURN,
    text=units.time_text,
    chart_note="The median time of a call.",
    threshold=0.05,
)

MEAN_TIME = Metric(
    name="mean",
    label="mean time",
    field="mean_s",
    unit="s",
    quantity=Quantity.TIME,
    sampling=Sampling.EVERY_CALL,
    text=units.time_text,
    in_tables=False,  # the warning `uneven` gives it where it differs from the median
    chart_note="Over all calls, including rare slow ones.",
)

COMPILE_TIME = Metric(
    name="compile",
    label="compile time",
    field="compile_s",
    unit="s",
    quantity=Quantity.COMPILE_TIME,
    sampling=Sampling.FIRST_PROCESS,
    text=units.time_text,
    chart_note="From an empty cache, with the number of calls that it takes to earn it back.",
    threshold=0.2,
    smallest_change=1.0,
)

DEVICE_TIME = Metric(
    name="device time",
    label="device time",
    field="device_time_s",
    unit="s",
    quantity=Quantity.DEVICE_TIME,
    sampling=Sampling.FIRST_PROCESS,
    text=units.time_text,
    chart_note="How long the device was busy in one call.",
)

THROUGHPUT = Metric(
    name="throughput",
    label="throughput",
    field="items_per_s",
    unit="items/s",
    higher_is_better=True,
    quantity=Quantity.ITEMS,
    sampling=Sampling.PER_SECOND,
    text=units.throughput_text,
    unit_field="unit",
    chart_note="Items a second, in the unit that each model names.",
)

# In the order of the columns.
METRICS = (
    TIME,
    MEAN_TIME,
    DEVICE_TIME,
    Metric(
        name="first token",
        label="time to the first token",
        field="first_token_s",
        unit="s",
        quantity=Quantity.FIRST_TOKEN,
        sampling=Sampling.SHARE,
        text=units.time_text,
    ),
    THROUGHPUT,
    Metric(
        name="traffic",
        label="memory traffic",
        field="bytes_per_s",
        unit="B/s",
        higher_is_better=True,
        quantity=Quantity.BYTES,
        sampling=Sampling.PER_SECOND,
        text=functools.partial(units.rate_text, unit="B"),
    ),
    Metric(
        name="compute",
        label="compute rate",
        field="flops_per_s",
        unit="FLOP/s",
        higher_is_better=True,
        quantity=Quantity.FLOPS,
        sampling=Sampling.PER_SECOND,
        text=functools.partial(units.rate_text, unit="FLOP"),
    ),
    COMPILE_TIME,
    Metric(
        name="warm compile",
        label="compile time with a warm cache",
        field="warm_compile_s",
        unit="s",
        quantity=Quantity.COMPILE_TIME,
        sampling=Sampling.LATER_PROCESSES,
        text=units.time_text,
        in_tables=False,
    ),
    Metric(
        name="memory",
        label="peak memory",
        field="peak_memory_bytes",
        unit="B",
        quantity=Quantity.PEAK_MEMORY,
        sampling=Sampling.EVERY_PROCESS,
        text=units.size_text,
        chart_note="What each cell needed beyond an idle process.",
        threshold=0.2,
        smallest_change=5e6,
    ),
    Metric(
        name="start-up", label="start-up time", field="startup_s", unit="s", text=units.time_text
    ),
    Metric(
        name="whole process",
        label="memory of the whole process",
        field="process_memory_bytes",
        unit="B",
        text=units.size_text,
    ),
)


@dataclass(frozen=True, kw_only=True)
class GateMetric:
    """Something besides the median time on which a comparison gives a verdict. Lower is better."""

    name: str  # as `gate` and comparison.jsonl write it
    label: str  # its name in a sentence
    text: Callable[[float | None], str]
    # A change counts only if it is above both of these. A metric without a threshold is not
    # sampled but counted or checked once, and so has no ratio or interval.
    threshold: float | None = None  # the default, as a share of the base's value
    smallest_change: float = 0.0  # in the metric's unit


def _count_text(count: float | None) -> str:
    return "" if count is None else f"{count:,.0f}"


MEAN_GATE = GateMetric(name="mean", label="mean time", text=units.time_text, threshold=0.25)
MEMORY_GATE = GateMetric(
    name="memory", label="peak memory", text=units.size_text, threshold=0.1, smallest_change=4e6
)
COMPILE_GATE = GateMetric(
    name="compile",
    label="compile time",
    text=units.time_text,
    threshold=0.2,
    smallest_change=0.02,
)
GRAPH_BREAKS_GATE = GateMetric(name="graph-breaks", label="graph breaks", text=_count_text)
OUTPUT_GATE = GateMetric(name="output", label="outputs", text=lambda _: "")
P99_GATE = GateMetric(name="p99", label="p99 latency", text=units.time_text, threshold=0.25)

GATE_METRICS = {
    metric.name: metric
    for metric in (MEAN_GATE, MEMORY_GATE, COMPILE_GATE, GRAPH_BREAKS_GATE, OUTPUT_GATE, P99_GATE)
}
