"""The charts of a run: its speed-ups, time against shape, and the other metrics."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from .. import metrics, units
from ..ids import written
from ..results.records import Record, Status
from . import accuracy, summary
from .document import Axis, Bar, BarChart, Plot, Plots, Point, Section, Trace, sentence

_Group = Sequence[Record]
_MOST_CATEGORIES = 6  # in one plot


def _bar(
    record: Record,
    value: float | None,
    text: str,
    remark: str = "",
    interval: tuple[float, float] | None = None,
) -> Bar:
    heading = summary.heading(record)
    return Bar(heading, record.fuser, value, text, remark, interval, cells=[record.id])


def speedups(records: Sequence[Record]) -> Section:
    bars = []
    for r in records:
        if r.speedup and r.status is Status.OK:
            remarks = filter(None, [units.interval_text(r.speedup_interval), accuracy.text(r)])
            text = units.ratio_text(r.speedup)
            bars.append(_bar(r, r.speedup, text, ", ".join(remarks), r.speedup_interval))
    intervals = ", with 95% intervals" * any(bar.interval for bar in bars)
    caption = f"Over the baseline{intervals}. Right of the line is faster."
    return Section("Speed-ups", [BarChart(bars, "x")], caption)


def others(groups: Sequence[_Group]) -> list[Section]:
    """Returns the sections of time against shape, and of the other metrics."""
    sweeps = list(_sweeps(groups))
    views = [
        Section(title, [Plots([_plot(*sweep, field, unit) for sweep in sweeps])])
        for title, field, unit in (("Time of a call", "time_s", "s"), ("Speed-up", "speedup", "x"))
    ]
    ok = [record for group in groups for record in group if record.status is Status.OK]
    charted = sorted((m for m in metrics.METRICS if m.chart_note), key=_spans_decades)
    tabs = [*(_of_metric(metric, ok) for metric in charted), _latency(ok), _accuracy(ok)]
    return [
        Section("Time against shape", views, "A cross is a cell that is not ok.", has_tabs=True),
        Section("Other metrics", tabs, has_tabs=True),
    ]


def _spans_decades(metric: metrics.Metric) -> bool:
    """Whether a metric grows with the size of a call, so that bars would hide the small ones."""
    return metric is not metrics.COMPILE_TIME and metric.unit != "B"


def _of_metric(metric: metrics.Metric, records: Sequence[Record]) -> Section:
    by_id, bars = {record.id: record for record in records}, []
    for record in records:
        value, remark = metric.value_of(record), ""
        if value is None or (not value and _spans_decades(metric)):
            continue
        if metric is metrics.COMPILE_TIME:
            remark = _repayment(record, by_id.get(record.baseline or ""))
        elif metric is metrics.MEAN_TIME and record.time_s:
            remark = f"{units.change_text(value / record.time_s)} on the median"
        elif metric is metrics.DEVICE_TIME and record.time_s:
            remark = f"{value / record.time_s:.0%} of the time"
        bars.append(_bar(record, value, metric.text_of(record), remark))
    # Each model names its own items.
    chart = BarChart(bars, metric.unit.removeprefix("items"), _spans_decades(metric))
    better = "Higher" if metric.higher_is_better else "Lower"
    return Section(sentence(metric.label), [chart], f"{metric.chart_note} {better} is better.")


def _repayment(record: Record, baseline: Record | None) -> str:
    """Says after how many calls the time saved exceeds the extra compile time.

    The saving is computed from the speed-up, which was measured in turns, and not from the two
    cells' own times.
    """
    if not record.speedup or not record.time_s or record.compile_s is None:
        return ""
    if (record.speedup_interval[0] if record.speedup_interval else record.speedup) <= 1:
        return "no clear saving"
    extra_s = max(0, record.compile_s - ((baseline.compile_s or 0) if baseline else 0))
    if not (calls := math.ceil(extra_s / (record.time_s * (record.speedup - 1)))):
        return "ahead from the first call"
    return f"repaid in {units.count_text(round(float(f'{calls:.2g}')), 'call')}"


def _latency(records: Sequence[Record]) -> Section:
    bars = []
    for record in records:
        if (latency := record.latency) and (p50_s := latency.p50_s):
            name, tail_s = ("p99", latency.p99_s) if latency.p99_s else ("max", latency.max_s)
            tail = f"{name} {units.time_text(tail_s)}"
            bars.append(_bar(record, p50_s, units.time_text(p50_s), tail, (p50_s, tail_s)))
    caption = "Single calls: the dot is the median, and the line reaches the figure in brackets."
    return Section("Latency", [BarChart(bars, "s")], caption)


def _accuracy(records: Sequence[Record]) -> Section:
    """Charts every checked cell of the groups in which one has lost precision."""
    rough = {
        record.group for record in records if accuracy.text(record) and accuracy.snr_db(record)
    }
    bars = [
        _bar(record, accuracy.snr_db(record), text)
        for record in records
        if record.group in rough and (text := accuracy.text(record, even_if_usual=True))
    ]
    caption = "The signal-to-noise ratio against eager. Higher is better."
    return Section("Accuracy", [BarChart(bars, "dB", is_log=False)], caption)


def _shape_value(group: _Group, key: str) -> str:
    return written(group[0].shape.get(key, "default"))


def _sweeps(groups: Sequence[_Group]) -> Iterator[tuple[str, Axis, Sequence[_Group]]]:
    """Divides the groups among plots. Yields each one's title, x axis and groups."""
    for title, alike in _by_title(groups, ()).items():
        keys = dict.fromkeys(key for group in alike for key in group[0].shape)
        variety = {key: len({_shape_value(group, key) for group in alike}) for key in keys}
        varied = [key for key in keys if variety[key] > 1]
        sizes = [key for key in varied if all(_is_size(g[0].shape.get(key)) for g in alike)]
        size = max(sizes, key=variety.__getitem__, default="")
        rest = [key for key in varied if key != size]
        lines = _by_title(alike, rest)
        if size and all(len(line) > 1 for line in lines.values()):
            for name, line in lines.items():
                by_size = {group[0].shape[size]: group for group in line}
                ticks = [(value, written(value)) for value in sorted(by_size)]
                yield name, Axis("size", ticks, size), [by_size[value] for value, _ in ticks]
        elif varied:
            each = math.ceil(len(alike) / math.ceil(len(alike) / _MOST_CATEGORIES))
            for part in (alike[start : start + each] for start in range(0, len(alike), each)):
                names = ("\n".join(_shape_value(group, key) for key in varied) for group in part)
                yield title, Axis("", list(enumerate(names)), ", ".join(varied)), part


def _by_title(groups: Sequence[_Group], shape_keys: Sequence[str]) -> dict[str, list[_Group]]:
    return summary.grouped(groups, lambda group: summary.heading(group[0], shape_keys))


def _is_size(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and value > 0


def _plot(title: str, x: Axis, groups: Sequence[_Group], field: str, unit: str) -> Plot:
    points: dict[str, list[Point]] = {}
    fusers = summary.distinct(record.fuser for group in groups for record in group)
    for (place, _), group in zip(x.ticks, groups):
        for record in group:
            value = getattr(record, field) if record.status is Status.OK else None
            text = (units.time_text if unit == "s" else units.ratio_text)(value)
            if value or record.status is not Status.OK:
                # Named shapes put their marks side by side.
                aside = (
                    0 if x.unit else 0.6 * (fusers.index(record.fuser) + 0.5) / len(fusers) - 0.3
                )
                text = f"{record.id}: {text or record.status}"
                point = Point(place + aside, value, text, cell=record.id)
                points.setdefault(record.fuser, []).append(point)
    traces = [
        Trace(own, fuser, "dots and line" if x.unit else "dots")
        for fuser, own in points.items()
        if any(point.y for point in own)
    ]
    return Plot(title, x, Axis(unit, least_room=0.08), traces, levels=[(1, "")] * (unit == "x"))
