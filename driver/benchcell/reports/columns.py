"""The columns of numbers that every table of cells has, most of them from the metric table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .. import metrics, units
from ..results.records import Record
from . import accuracy, remarks


@dataclass(frozen=True)
class Column:
    """One column of numbers."""

    title: str
    field: str  # by which the HTML report sorts the column; most are fields of `Record`
    text: Callable[[Record], str]  # empty if the record has no such number


SPEEDUP = Column("speed-up", "speedup", lambda record: units.ratio_text(record.speedup))
INTERVAL = Column(
    "95% interval", "speedup", lambda record: units.interval_text(record.speedup_interval)
)
ACCURACY = Column("accuracy", "snr_db", accuracy.text)
GRAPH_BREAKS = Column(
    "breaks", "graph_breaks", lambda record: str(remarks.graph_breaks(record) or "")
)


def _latency_column(title: str) -> Column:
    field = f"{title}_s"
    return Column(
        title, field, lambda record: units.time_text(getattr(record.latency, field, None))
    )


LATENCY = tuple(map(_latency_column, ("p50", "p90", "p99", "max")))


def number_columns() -> list[Column]:
    """Returns the columns in order. Those that are not metrics follow the one they belong to."""
    columns = []
    for metric in metrics.METRICS:
        if metric.in_tables:
            columns.append(Column(metric.name, metric.field, metric.text_of))
        if metric is metrics.TIME:
            columns += [SPEEDUP, INTERVAL, ACCURACY]
        if metric is metrics.THROUGHPUT:
            columns += LATENCY
        if metric is metrics.COMPILE_TIME:
            columns.append(GRAPH_BREAKS)
    return columns
