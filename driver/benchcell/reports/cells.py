"""What every kind of report shows of a cell: its numbers, its footnotes and its details."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from .. import metrics, units
from ..ids import AXIS_DEFAULTS, written
from ..results.records import Record
from ..results.saved import Saved
from . import accuracy, remarks, summary
from .document import (
    Axis,
    Block,
    Column,
    Document,
    Entry,
    Note,
    Notes,
    Plot,
    Plots,
    Point,
    Row,
    Section,
    Table,
    Tone,
    Trace,
    Verbatim,
    sentence,
    tone_of,
)

_MOST_FAILURES_LISTED = 3  # under each footnote
_MISSING_EXAMPLES = 3
# With every sample, the page of 1,000 cells would be too large to send.
_MOST_SAMPLES, _FEWEST_OF_A_PROCESS = 240, 5
# A shape key with one of these names is called `shape.NAME` in the filter.
_TAKEN = {"benchmark", "fuser", "status", "verdict", "warning", *AXIS_DEFAULTS}

# The columns that are not metrics, after the metric that they belong to.
_FOLLOWERS = {
    metrics.TIME.name: (
        Column("mean", under=metrics.TIME.name, only="page"),
        Column("speed-up"),
        Column("95% interval", under="speed-up"),
        Column("accuracy"),
    ),
    metrics.THROUGHPUT.name: (
        Column("p50", spare=3),
        Column("p90", spare=3, only="print"),
        Column("p99", spare=3, under="p50"),
        Column("max", spare=3, only="print"),
        Column("single calls", spare=3, only="print"),
    ),
    metrics.COMPILE_TIME.name: (Column("breaks"),),
}


def _number_columns() -> Iterator[Column]:
    for metric in metrics.METRICS:
        if metric.in_tables:
            yield Column(
                metric.name, spare=2 if metric.sampling is metrics.Sampling.PER_SECOND else 1
            )
        yield from _FOLLOWERS.get(metric.name, ())


def numbers(record: Record) -> dict[str, Entry]:
    """Returns the record's entry in each column of numbers in which it has one."""
    breaks = remarks.graph_breaks(record)
    entries = {m.name: Entry(m.text_of(record), m.value_of(record)) for m in metrics.METRICS}
    entries["speed-up"] = Entry(units.ratio_text(record.speedup), record.speedup)
    entries["95% interval"] = Entry(units.interval_text(record.speedup_interval))
    entries["accuracy"] = Entry(accuracy.text(record), accuracy.snr_db(record))
    entries["breaks"] = Entry(str(breaks or ""), breaks)
    if latency := record.latency:
        entries |= {
            p: Entry(units.time_text(s), s) for p, s in remarks.percentiles(latency).items()
        }
        entries["single calls"] = Entry(f"{latency.calls:,}")
    return {title: entry for title, entry in entries.items() if entry.text}


class Footnotes:
    """The footnotes under a table. Each distinct reason, warning or remark is given once."""

    def __init__(self, saved: Saved) -> None:
        self._saved = saved
        self._notes: dict[tuple[str, str, Tone], tuple[str, list[Record]]] = {}

    def add(self, record: Record) -> str:
        """Adds a record's reason, warnings and remarks. Returns their marks, as in `[1][3]`."""
        keys: list[tuple[str, str, Tone]] = []
        if record.reason:
            when = remarks.when_it_failed(record) if record.status.failed else ""
            keys.append((f"{record.status} {when}".strip(), record.reason, tone_of(record.status)))
        keys += [(warning.code, warning.message, "odd") for warning in record.warnings]
        keys += [("", text, "") for text in remarks.footnotes(record)]
        for key in keys:
            self._notes.setdefault(key, (f"[{len(self._notes) + 1}]", []))[1].append(record)
        return "".join(self._notes[key][0] for key in keys)

    def block(self) -> Notes:
        notes = []
        for (tag, text, tone), (mark, records) in self._notes.items():
            ids, logs = [record.id for record in records], self._logs(records) * (tone == "bad")
            notes.append(Note(text, mark, tag, tone, blocks=logs, cells=ids))
        return Notes(notes)

    def section(self) -> Section:
        """Returns them for the top of a page: failures first, then other cells without a time."""

        def rank(note: Note) -> tuple[bool, bool]:
            return note.tone != "bad", note.tag not in ("skipped", "fallback")

        notes = Notes(sorted(self.block().notes, key=rank), names_cells=True)
        return Section("Failures, skips and warnings", [notes])

    def _logs(self, failures: Sequence[Record]) -> list[Block]:
        folder, lines = self._saved.folder, []
        for record in failures[:_MOST_FAILURES_LISTED]:
            lines += [Verbatim(str(folder / record.log), "log")] if record.log else []
            lines.append(Verbatim(self._saved.rerun(record.id), "rerun"))
        if more := len(failures[_MOST_FAILURES_LISTED:]):
            lines.append(Verbatim(f"and {more:,} more; their logs are in {folder / 'logs'}"))
        return [replace(line, only="text") for line in lines]


def table(
    records: Sequence[Record],
    saved: Saved,
    notes: Footnotes,
    own_entries: Callable[[Record], Mapping[str, Entry]],
    titles: tuple[str, str] = ("fuser", "status"),
) -> Table:
    """Returns a row for each record. `own_entries` gives its status, and may replace others."""
    (name, status), baselines, rows = titles, {record.baseline for record in records}, []
    for record in records:
        entries = {name: Entry(record.fuser), **numbers(record), **own_entries(record)}
        entries[status] = replace(entries[status], marks=notes.add(record))
        if record.id in baselines:
            entries["speed-up"] = Entry("baseline", 1.0)
        opened = functools.partial(details, record, saved)
        heading = summary.heading(record)
        rows.append(Row(entries, heading, record.status, details=opened, cells=[record.id]))
    columns = [Column(name, is_text=True), *_number_columns(), Column(status, True, spare=0)]
    return Table(columns, rows, group_title="cell")


def details(record: Record, saved: Saved, with_rerun: bool = True) -> list[Block]:
    """Returns what a cell's row opens onto."""
    evidence: dict[str, Any] = dict(record.evidence or {})
    breaks = evidence.pop("graph_break_reasons", None) or ()
    when = remarks.when_it_failed(record)
    texts = {
        "Reason": record.reason and record.reason + (when and f" ({when})"),
        "Warnings": "\n".join(f"{warning.code}: {warning.message}" for warning in record.warnings),
        "Graph breaks": "\n".join(breaks),
        "Latency": remarks.latency_text(record),
        "Output check": accuracy.note(record),
        "Evidence": _fields(evidence),
        "Accuracy": _fields(record.accuracy or {}),
    }
    return [
        *_samples(record),
        *(Verbatim(text, label) for label, text in texts.items() if text),
        Verbatim(saved.log_end(record), "End of the log", starts_at_end=True),
        Verbatim(saved.rerun(record.id) if with_rerun else "", "Rerun"),
    ]


def _fields(fields: Mapping[str, Any]) -> str:
    return "\n".join(
        f"{k}: {v if isinstance(v, str) else json.dumps(v)}" for k, v in fields.items()
    )


def _samples(record: Record) -> Iterator[Plots]:
    """Plots evenly spaced ranks, which keeps the shape of the distribution and both extremes."""
    processes = [sorted(process.samples_s) for process in record.processes if process.samples_s]
    most, points = max(_MOST_SAMPLES // max(len(processes), 1), _FEWEST_OF_A_PROCESS), []
    for number, samples in enumerate(processes, 1):
        ranks = {round(i * (len(samples) - 1) / (most - 1)) for i in range(most)}
        points += [Point(float(f"{samples[rank]:.4g}"), number) for rank in sorted(ranks)]
    title = "Samples: one row a process, one point a turn"
    title += " (an even selection)" * any(len(samples) > most for samples in processes)
    if points:
        yield Plots([Plot(title, Axis("s"), Axis(), [Trace(points)])])


def axes_of(*sides: Record | None) -> dict[str, list[str]]:
    """Returns what a cell ran with, for the filter, including defaults that its id leaves out."""
    if not (records := list(filter(None, sides))):
        return {}
    first = records[0]
    values = {"benchmark": first.benchmark}
    values |= {_filter_name(key): written(value) for key, value in first.shape.items()}
    values |= {axis: str(getattr(first, axis)) for axis in AXIS_DEFAULTS}
    values |= {"threads": "all"} if first.axes.get("threads") == "all" else {}
    codes = dict.fromkeys(warning.code for record in records for warning in record.warnings)
    lists = {axis: [value] for axis, value in values.items()}
    return lists | {"fuser": [first.fuser], "warning": list(codes)}


def shape_keys(records: Iterable[Record | None]) -> list[str]:
    """Returns the filter's name for each shape key of the records."""
    return summary.distinct(_filter_name(key) for r in records if r for key in r.shape)


def _filter_name(shape_key: str) -> str:
    return f"shape.{shape_key}" if shape_key in _TAKEN else shape_key


def framed(document: Document, saved: Saved) -> Document:
    """Adds the folder's name, date and commit to its document, and a banner if it is not whole."""
    started, commit = (saved.info.started or "")[:16], (saved.info.git_commit or "")[:10]
    examples = ", ".join(saved.missing[:_MISSING_EXAMPLES])
    banner = sentence(saved.gap_or_shard or "") + (examples and f", such as {examples}")
    source = list(filter(None, [str(saved.folder), started.replace("T", " "), commit]))
    return replace(document, folder=str(saved.folder), source=source, banner=banner)
