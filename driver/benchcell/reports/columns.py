"""The columns of numbers that every table of cells has, made from the metric table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .. import metrics, units
from ..results.records import Record


@dataclass(frozen=True)
class Column:
    """One column of numbers."""

    title: str
    field: str  # of `Record`, by which the HTML report sorts the column
    text: Callable[[Record], str]  # empty if the record has no such number


SPEEDUP = Column("speed-up", "speedup", lambda record: units.ratio_text(record.speedup))
INTERVAL = Column(
    "95% interval", "speedup", lambda record: units.interval_text(record.speedup_interval)
)


def number_columns() -> list[Column]:
    """Returns a column for each metric. The speed-up and its interval follow the time."""
    columns = []
    for metric in metrics.METRICS:
        if metric.in_tables:
            columns.append(Column(metric.name, metric.field, metric.text_of))
        if metric is metrics.TIME:
            columns += [SPEEDUP, INTERVAL]
    return columns
