"""The numbers that a history follows, and how each is read from a night."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from statistics import NormalDist

from ... import metrics, units
from ...metrics import GateMetric
from ...results.comparisons import Comparison
from ...results.metric_changes import MetricVerdict
from ...results.records import Record, Status, WarningCode, has_warning
from ..stopping import FALSE_ALARM_RISK, TREE_SPREAD
from .nights import Night

# Standard errors, as log ratios, of readings that have no interval or a misleading one.
_ONE_REPLICATE, _NOT_IN_TURNS, _ONE_COMPILATION, _ONE_PEAK = 0.05, 0.1, 0.15, 0.01
_PEAK_ERROR_BYTES, _LEAST_PEAK_BYTES = 0.5e6, 1e6
_EXACT = 0.001


@dataclass(frozen=True)
class Reading:
    """One cell's number on one night: the logarithm of a ratio to the base, or a count over it."""

    value: float
    error: float
    amount: float | None = None  # the head's own figure, in the track's unit
    scale: Hashable = None  # in runs, only readings with the same scale can be compared
    interval: tuple[float, float] | None = None  # of the ratio, as it was saved


@dataclass(frozen=True, kw_only=True)
class Track:
    """One number that is followed from night to night."""

    name: str  # as `bisect --for` or the tables write it
    label: str
    read: Callable[[Night, str], Reading | None]
    text: Callable[[float | None], str]  # formats an amount
    # A change is reported only if it is above both of these. None means that it is a count.
    smallest: float | None = None  # as a share
    smallest_change: float = 0.0  # in the track's unit
    least_scatter: float = 0.0  # between nights, as a log ratio
    higher_is_better: bool = False

    @property
    def is_count(self) -> bool:
        return self.smallest is None


def _timed(night: Night, cell: str) -> Comparison | None:
    line = night.comparisons.get(cell)
    return line if line and (line.time_ratio or 0) > 0 else None


@functools.cache
def _errors_in_half_width(cells: int) -> float:
    """A comparison's intervals are wider the more cells share its risk of a false alarm."""
    return NormalDist().inv_cdf(1 - FALSE_ALARM_RISK / 2 / cells)


def _error(interval: tuple[float, float] | None, cells: int = 1) -> float:
    if interval is None or not 0 < interval[0] <= interval[1]:
        return _ONE_REPLICATE
    return max(math.log(interval[1] / interval[0]) / 2 / _errors_in_half_width(cells), TREE_SPREAD)


def _paired_error(night: Night, line: Comparison, interval: tuple[float, float] | None) -> float:
    error = _error(interval, len(night.comparisons) + len(night.missing))
    if has_warning(line.head, WarningCode.NOT_INTERLEAVED):
        return max(error, _NOT_IN_TURNS)
    return error


def _time_ratio(night: Night, cell: str) -> Reading | None:
    if (line := _timed(night, cell)) is None:
        return None
    interval = line.time_ratio_interval
    error = _paired_error(night, line, interval)
    return Reading(math.log(line.time_ratio or 1), error, interval=interval)


def _ratio_in_turns(name: str, night: Night, cell: str) -> Reading | None:
    line = _timed(night, cell)
    if not line or not (change := line.metrics.get(name)) or (change.ratio or 0) <= 0:
        return None
    return Reading(math.log(change.ratio or 1), _paired_error(night, line, change.interval))


def _both_sides(
    gate: GateMetric, field: str, night: Night, cell: str
) -> tuple[float, float, tuple[float, float] | None] | None:
    """Returns the base's and the head's figure and any interval: a gate's, or else the records'."""
    if (line := _timed(night, cell)) is None:
        return None
    change = line.metrics.get(gate.name)
    if change and change.base is not None and change.head is not None:
        return change.base, change.head, change.interval
    base, head = (getattr(record, field, None) for record in (line.base, line.head))
    return None if base is None or head is None else (base, head, None)


def _peak_error(size: float) -> float:
    return math.hypot(_ONE_PEAK, _PEAK_ERROR_BYTES / size)


def _memory_ratio(night: Night, cell: str) -> Reading | None:
    if (sides := _both_sides(metrics.MEMORY_GATE, "peak_memory_bytes", night, cell)) is None:
        return None
    base, head = (max(size, _LEAST_PEAK_BYTES) for size in sides[:2])
    return Reading(math.log(head / base), _peak_error(math.sqrt(base * head)), head)


def _compile_ratio(night: Night, cell: str) -> Reading | None:
    if (sides := _both_sides(metrics.COMPILE_GATE, "compile_s", night, cell)) is None:
        return None
    base, head = (max(seconds, metrics.COMPILE_GATE.smallest_change) for seconds in sides[:2])
    if sides[2] is None:  # a short compilation is easily doubled by one delay
        return Reading(math.log(head / base), math.hypot(_ONE_COMPILATION, 0.1 / head), head)
    return Reading(math.log(head / base), _error(sides[2], len(night.comparisons)), head)


def _has_graphs(record: Record) -> bool:
    return "graph_breaks" in (record.evidence or {})


def _more_graph_breaks(night: Night, cell: str) -> Reading | None:
    line = _timed(night, cell)
    if not (line and line.base and line.head and _has_graphs(line.head)):
        return None
    base, head = ((one.evidence or {}).get("graph_breaks") or 0 for one in (line.base, line.head))
    return Reading(head - base, _EXACT, head)


def _outputs_differ(night: Night, cell: str) -> Reading | None:
    line = _timed(night, cell)
    change = line.metrics.get(metrics.OUTPUT_GATE.name) if line else None
    if change is None or change.verdict is MetricVerdict.INCONCLUSIVE:
        return None
    return Reading(float(change.verdict is MetricVerdict.WORSE), _EXACT)


def _ok(night: Night, cell: str) -> Record | None:
    record = night.records.get(cell)
    return record if record and record.status is Status.OK else None


def _speedup(night: Night, cell: str) -> Reading | None:
    if not (record := _ok(night, cell)) or not record.speedup or record.speedup < 0:
        return None
    speedup, interval = record.speedup, record.speedup_interval
    return Reading(math.log(speedup), _error(interval), speedup, record.baseline, interval)


def _memory(night: Night, cell: str) -> Reading | None:
    if not (record := _ok(night, cell)) or record.peak_memory_bytes is None:
        return None
    size = max(record.peak_memory_bytes, _LEAST_PEAK_BYTES)
    return Reading(math.log(size), _peak_error(size), size)


def _graph_breaks(night: Night, cell: str) -> Reading | None:
    if not (record := _ok(night, cell)) or not _has_graphs(record):
        return None
    evidence = record.evidence or {}
    count = evidence.get("graph_breaks") or 0
    return Reading(count, _EXACT, count, evidence.get("graph_breaks_counted_by"))


def _time(night: Night, cell: str) -> Reading | None:
    if not (record := _ok(night, cell)) or not record.time_s or record.time_s < 0:
        return None
    return Reading(math.log(record.time_s), TREE_SPREAD, record.time_s, night.hardware)


def _of_gate(gate: GateMetric, read: Callable[[Night, str], Reading | None]) -> Track:
    return Track(
        name=gate.name,
        label=gate.label,
        read=read,
        text=gate.text,
        smallest=gate.threshold,
        smallest_change=gate.smallest_change,
    )


# Half of the default threshold, so that a step of just that size is not missed half of the time.
TIME_RATIO = Track(
    name="time", label="time", read=_time_ratio, text=units.time_text, smallest=0.025
)
MEAN = _of_gate(metrics.MEAN_GATE, functools.partial(_ratio_in_turns, metrics.MEAN_GATE.name))
P99 = _of_gate(metrics.P99_GATE, functools.partial(_ratio_in_turns, metrics.P99_GATE.name))
OUTPUTS = _of_gate(metrics.OUTPUT_GATE, _outputs_differ)
SPEEDUP = Track(
    name="speed-up",
    label="speed-up",
    read=_speedup,
    text=units.ratio_text,
    smallest=0.04,
    least_scatter=0.015,  # different code reacts differently to what else the machine is doing
    higher_is_better=True,
)
# It is only charted: the times of separate runs differ with the machine's speed.
TIME = Track(name="time", label="time", read=_time, text=units.time_text, smallest=0.25)

# The first track of each that a cell has is the one that is always charted.
OF_COMPARISONS = (
    TIME_RATIO,
    MEAN,
    P99,
    _of_gate(metrics.MEMORY_GATE, _memory_ratio),
    _of_gate(metrics.COMPILE_GATE, _compile_ratio),
    _of_gate(metrics.GRAPH_BREAKS_GATE, _more_graph_breaks),
    OUTPUTS,
)
OF_RUNS = (
    SPEEDUP,
    TIME,
    _of_gate(metrics.MEMORY_GATE, _memory),
    _of_gate(metrics.GRAPH_BREAKS_GATE, _graph_breaks),
)
