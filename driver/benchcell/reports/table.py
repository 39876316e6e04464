"""Renders the table that a run prints."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tabulate import tabulate

from .. import metrics, units
from ..results.records import Record, Status
from ..results.saved import gap_text
from . import accuracy, causes, remarks, summary
from .columns import ACCURACY, GRAPH_BREAKS, LATENCY, SPEEDUP, Column, number_columns
from .grids import aligned
from .text import escape_controls, is_wrapped_by_terminal, shortened, terminal_width, wrapped

_MOST_FAILURES_LISTED = 3  # under each note
_SHORTEST_FUSER_NAME = 14
_TEXT_COLUMNS = ("fuser", "status")
_INDENT = "  "


@dataclass
class _Note:
    """One footnote under a table."""

    number: int
    failures: list[Record] = field(default_factory=list)  # the cells that failed for this reason


class Notes:
    """The footnotes under a table. Each distinct reason or warning is printed once."""

    def __init__(self) -> None:
        self._notes: dict[str, _Note] = {}

    def _note(self, text: str) -> _Note:
        return self._notes.setdefault(text, _Note(len(self._notes) + 1))

    def add(self, record: Record, more: Sequence[str] = ()) -> str:
        """Adds a record's reason, warnings and remarks. Returns their marks, as in `[1][3]`."""
        notes = []
        if record.reason and record.status.failed:
            note = self._note(f"{record.status} {remarks.when_it_failed(record)}: {record.reason}")
            note.failures.append(record)
            notes.append(note)
        elif record.reason:
            notes.append(self._note(f"{record.status}: {record.reason}"))
        notes += [self._note(f"{warning.code}: {warning.message}") for warning in record.warnings]
        notes += map(self._note, [*remarks.footnotes(record), *more])
        return "".join(f"[{note.number}]" for note in notes)

    def texts(self) -> list[str]:
        """Returns each note after its mark."""
        return [f"[{note.number}] {text}" for text, note in self._notes.items()]

    def lines(self, folder: Path, rerun: Callable[[Record], str] | None) -> list[str]:
        """Returns the notes for the terminal, with the logs of the first few failures."""
        lines = []
        for text, note in self._notes.items():
            lines += wrapped(text, f"[{note.number}] ")
            for record in note.failures[:_MOST_FAILURES_LISTED]:
                if record.log:
                    lines.append(f"    log: {escape_controls(str(folder / record.log))}")
                if rerun:
                    lines.append(f"    rerun: {escape_controls(rerun(record))}")
            if more := len(note.failures[_MOST_FAILURES_LISTED:]):
                lines.append(f"    and {more:,} more; their logs are in {folder / 'logs'}")
        return lines


def rows_of(
    group: Sequence[Record], notes: Notes, as_notes: Sequence[Column] = ()
) -> Iterator[dict[str, str]]:
    """Yields a row for each record of a group, and adds its footnotes to `notes`.

    The columns in `as_notes` become footnotes too, to make the rows narrower.
    """
    baseline_ids = {record.baseline for record in group}
    fastest, columns = summary.winner(group), number_columns()
    for record in group:
        numbers = {column.title: column.text(record) for column in columns}
        if record.id in baseline_ids:
            numbers[SPEEDUP.title] = "baseline"
        moved = {column.title: numbers.pop(column.title) for column in as_notes}
        marks = notes.add(record, [f"{title}: {text}" for title, text in moved.items() if text])
        status = "ok, fastest" if record is fastest else record.status.value
        yield {
            "fuser": escape_controls(record.fuser),
            **numbers,
            "status": f"{status} {marks}".rstrip(),
        }


def _with_shorter_fusers(rows: Sequence[dict[str, str]], excess: int) -> list[dict[str, str]]:
    """Takes up to `excess` characters off the longest names, but keeps all names distinct."""
    names = {row["fuser"] for row in rows}
    width = max(_SHORTEST_FUSER_NAME, max(map(len, names)) - excess)
    while len({shortened(name, width) for name in names}) < len(names):
        width += 1
    return [{**row, "fuser": shortened(row["fuser"], width)} for row in rows]


def _fitted_rows(groups: Sequence[Sequence[Record]]) -> tuple[list[list[str]], Notes, list[str]]:
    """Returns the table's lines, their footnotes, and the titles of the columns left out of it.

    A table that is too wide first loses its throughput, then gets shorter fuser names, and then
    footnotes in place of columns.
    """
    left_out = [column.title for column in LATENCY]
    rows = [row for group in groups for row in rows_of(group, Notes())]
    if _excess_width(aligned(_without(rows, left_out), _TEXT_COLUMNS)) > 0:
        left_out.insert(0, metrics.THROUGHPUT.name)
    for as_notes in ((), (GRAPH_BREAKS,), (GRAPH_BREAKS, ACCURACY)):
        notes = Notes()
        rows = [row for group in groups for row in rows_of(group, notes, as_notes)]
        if _excess_width(_narrowed(_without(rows, left_out))) <= 0:
            break
    return _folded(_without(rows, left_out)), notes, left_out


def _folded(rows: Sequence[dict[str, str]]) -> list[list[str]]:
    """Returns the lines of the titles, of a rule and of each row.

    While the terminal would wrap it, its last column of numbers moves to a line under each row.
    """
    numbers = [title for title in rows[0] if title not in _TEXT_COLUMNS]
    movable = [title for title in numbers if any(row[title] for row in rows)][1:]
    moved: list[str] = []
    lines = _narrowed(rows)
    while movable and is_wrapped_by_terminal(len(_INDENT) + max(map(len, lines))):
        moved.insert(0, movable.pop())
        lines = _narrowed(_without(rows, moved))
    titles, rule, *body = lines
    under = ([f"{title} {row[title]}" for title in moved if row[title]] for row in rows)
    return [[titles], [rule], *([line, *_packed(parts)] for line, parts in zip(body, under))]


def _without(rows: Sequence[dict[str, str]], titles: Sequence[str]) -> list[dict[str, str]]:
    return [{title: row[title] for title in row if title not in titles} for row in rows]


def _narrowed(rows: Sequence[dict[str, str]]) -> list[str]:
    """Returns the titles, a rule and each row's line, with shorter fuser names if need be."""
    lines = aligned(rows, _TEXT_COLUMNS)
    if (excess := _excess_width(lines)) > 0:
        return aligned(_with_shorter_fusers(rows, excess), _TEXT_COLUMNS)
    return lines


def _second_table(groups: Sequence[Sequence[Record]], titles: Sequence[str]) -> list[str]:
    """Returns a table of the columns that the first one left out, for the cells that have any."""
    columns = [column for column in number_columns() if column.title in titles]
    filled = [[x for x in group if any(column.text(x) for column in columns)] for group in groups]
    rows = [
        {
            "fuser": escape_controls(record.fuser),
            **{column.title: column.text(record) for column in columns},
            "single calls": f"{record.latency.calls:,}" if record.latency else "",
            "status": "" if record.status is Status.OK else record.status.value,
        }
        for group in filled
        for record in group
    ]
    return _grid([group for group in filled if group], _folded(rows)) if rows else []


def _packed(parts: Sequence[str]) -> list[str]:
    """Joins parts with commas into indented lines that fit, and never breaks a part."""
    lines: list[str] = []
    for part in parts:
        if lines and _excess_width([joined := f"{lines[-1]}, {part}"]) <= 0:
            lines[-1] = joined
        else:
            lines.append(_INDENT + part)
    return lines


def _excess_width(lines: Sequence[str]) -> int:
    return len(_INDENT) + max(map(len, lines)) - terminal_width()


def _grid(groups: Sequence[Sequence[Record]], rows: Sequence[list[str]]) -> list[str]:
    """Returns one table for all groups, with each group's heading above its rows."""
    titles, rule, *body = rows
    lines, remaining = [_INDENT + line for line in (*titles, *rule)], iter(body)
    for group in groups:
        lines += wrapped(summary.heading(group[0]), rest="    ")
        lines += [_INDENT + line for _ in group for line in next(remaining)]
    return lines


def coverage(mean: summary.Mean, missing: int) -> str:
    """Says how many of a fuser's cells a mean covers, in a run that lacks `missing` cells."""
    noun = "finished cell" if missing else "cell"
    return f"{mean.cells:,} of its {units.count_text(mean.planned, noun)}"


def _means(records: Sequence[Record], missing: int) -> list[str]:
    rows = [
        (
            shortened(mean.fuser, 32),
            units.ratio_text(mean.speedup),
            f"over {mean.baseline}, on {coverage(mean, missing)}",
        )
        for mean in summary.means(records)
    ]
    if not rows:
        return []
    table = tabulate(rows, tablefmt="plain", disable_numparse=True).splitlines()
    if _excess_width(table) > 0:
        table = [
            line
            for row in rows
            for line in textwrap.wrap(
                " ".join(row), terminal_width() - len(_INDENT), subsequent_indent=_INDENT
            )
        ]
    return ["Geometric mean of the speed-ups:", *(_INDENT + line for line in table)]


def conditions(records: Sequence[Record]) -> str:
    """Says what ran the cells: torch, hardware, threads and allocator. Empty if nothing ran."""
    fusers_by_build: dict[str, list[str]] = {}
    hardware, ran = [], []
    for record in records:
        if (machine := record.machine) and machine.get("torch"):
            build = f"torch {machine['torch']} on Python {machine.get('python')}"
            fusers_by_build.setdefault(build, []).append(record.fuser)
            driver = machine.get("accelerator_driver")
            hardware += [machine.get("cpu"), machine.get("accelerator")]
            hardware.append(driver and f"driver {driver}")
            ran.append(record)
    if not ran:
        return ""
    parts = list(fusers_by_build)
    if len(parts) > 1:
        parts = [f"{build} ({_listed(fusers)})" for build, fusers in fusers_by_build.items()]
    parts += [
        _listed(hardware),
        f"threads: {_listed([record.threads for record in ran])}",
        f"allocator: {_listed([record.allocator for record in ran])}",
    ]
    if any(record.cache != "warm" for record in ran):
        cold = _listed([record.benchmark for record in ran if record.cache != "warm"])
        parts.append(f"cold caches: {cold}")
    if random := accuracy.with_random_weights(ran):
        parts.append(f"random weights: {random}")
    if len(kinds := summary.kinds_of_machine(records)) > 1:
        parts.append(f"TIMES FROM UNLIKE MACHINES ({' / '.join(kinds)}): compare only speed-ups")
    return "; ".join(parts)


def _listed(values: Sequence[object]) -> str:
    return ", ".join(summary.distinct(values))


def footer(records: Sequence[Record], missing: int = 0) -> list[str]:
    """Returns the facts under a table: the conditions, and then the count of each status."""
    counts = f"{units.count_text(len(records), 'cell')}: {summary.status_counts(records)}"
    if missing:
        counts = gap_text(len(records), missing).capitalize()
        counts += f". The others: {summary.status_counts(records)}" if records else ""
    return list(filter(None, [conditions(records), counts]))


def render(
    records: Sequence[Record],
    folder: Path,
    rerun: Callable[[Record], str] | None = None,
    missing: int = 0,
) -> str:
    """Renders a run, in which `missing` planned cells have no record.

    `rerun` gives the command that runs a failed cell again.
    """
    if not records:
        return f"No cell has finished{f', of {missing:,} planned' if missing else ''}.\n"
    groups = summary.by_group(records)
    rows, notes, left_out = _fitted_rows(groups)
    blocks = [
        _grid(groups, rows),
        _second_table(groups, left_out),
        _means(records, missing),
        notes.lines(folder, rerun),
        *(
            causes.lines(record.causes, "", causes.title_of(record))
            for record in records
            if record.explained_share is not None
        ),
        [
            *(line for fact in footer(records, missing) for line in wrapped(fact)),
            f"Results: {escape_controls(str(folder))}",
        ],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
