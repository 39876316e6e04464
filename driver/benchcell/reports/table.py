"""The table that a run prints."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

from .. import units
from ..results.records import Record
from . import summary
from .summary import kinds_of_machine
from .text import WIDTH, escape_controls, shortened, wrapped

_FAILURES_SPELLED_OUT = 3  # for each reason


class Notes:
    """Numbers each distinct remark, so that it is printed once."""

    def __init__(self) -> None:
        self.cells: dict[str, list[Record]] = {}
        self._numbers: dict[str, int] = {}

    def mark(self, remark: str, record: Record) -> str:
        self.cells.setdefault(remark, []).append(record)
        return f"[{self._numbers.setdefault(remark, len(self._numbers) + 1)}]"

    def marks(self, record: Record) -> str:
        remarks = [f"{warning.code}: {warning.message}" for warning in record.warnings]
        if record.reason:
            phase = f" in phase {record.phase}" if record.status.failed else ""
            remarks.insert(0, f"{record.status}{phase}: {record.reason}")
        return "".join(self.mark(remark, record) for remark in remarks)

    def lines(self, folder: Path, rerun: Callable[[Record], str] | None) -> list[str]:
        lines = []
        for number, (remark, records) in enumerate(self.cells.items(), 1):
            lines += wrapped(remark, f"[{number}] ")
            failed = [r for r in records if r.status.failed and remark.startswith(f"{r.status} ")]
            for record in failed[:_FAILURES_SPELLED_OUT]:
                lines += (
                    [f"    log: {escape_controls(str(folder / record.log))}"] if record.log else []
                )
                lines += [f"    rerun: {escape_controls(rerun(record))}"] if rerun else []
            if more := len(failed[_FAILURES_SPELLED_OUT:]):
                lines.append(f"    and {more:,} more; their logs are in {folder / 'logs'}")
        return lines


def rows_of(group: Sequence[Record], notes: Notes) -> Iterator[dict[str, str]]:
    baselines, fastest = {record.baseline for record in group}, summary.winner(group)
    for record in group:
        status = "ok, fastest" if record is fastest else record.status.value
        yield {
            "fuser": escape_controls(record.fuser),
            "time": units.time_text(record.time_s),
            "speed-up": "baseline" if record.id in baselines else units.ratio_text(record.speedup),
            "95% interval": units.interval_text(record.speedup_interval),
            "traffic": units.rate_text(record.bytes_per_s, "B"),
            "compute": units.rate_text(record.flops_per_s, "FLOP"),
            "compile": units.compile_text(record.compile_s),
            "memory": units.size_text(record.peak_memory_bytes),
            "status": f"{status} {notes.marks(record)}".rstrip(),
        }


def aligned(rows: Sequence[dict[str, str]], left: Iterable[str]) -> list[str]:
    """The header, the rule, and a line for each row. Columns that hold nothing are left out."""
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    table = tabulate(
        [[row[column] for column in columns] for row in rows],
        columns,
        disable_numparse=True,
        colalign=["left" if column in left else "right" for column in columns],
    )
    return [line.rstrip() for line in table.split("\n")]


def _grid(groups: Sequence[Sequence[Record]], notes: Notes) -> list[str]:
    rows = [row for group in groups for row in rows_of(group, notes)]
    table = aligned(rows, ("fuser", "status"))
    if (excess := len(table[1]) + 2 - WIDTH) > 0:
        room = max(14, max(len(row["fuser"]) for row in rows) - excess)
        names = {row["fuser"] for row in rows}
        while len({shortened(name, room) for name in names}) < len(names):  # never two alike
            room += 1
        rows = [{**row, "fuser": shortened(row["fuser"], room)} for row in rows]
        table = aligned(rows, ("fuser", "status"))
    header, rule, *body = (f"  {line}" for line in table)
    lines, rest = [header, rule], iter(body)
    for group in groups:
        lines += [*wrapped(summary.heading(group[0]), rest="    "), *(next(rest) for _ in group)]
    return lines


def _means(records: Sequence[Record]) -> list[str]:
    rows = [
        (
            shortened(mean.fuser, 32),
            units.ratio_text(mean.speedup),
            f"over {shortened(mean.baseline, 24)}, on {mean.cells:,} of its "
            + units.count_text(mean.planned, "cell"),
        )
        for mean in summary.means(records)
    ]
    table = tabulate(rows, tablefmt="plain", disable_numparse=True).splitlines()
    return ["Geometric mean of the speed-ups:", *(f"  {line}" for line in table)] if rows else []


def footer(records: Sequence[Record]) -> list[str]:
    def distinct(values: Iterable[object]) -> str:
        return ", ".join(dict.fromkeys(str(value) for value in values if value))

    ran = [record for record in records if record.machine and record.machine.get("torch")]
    builds: dict[str, list[str]] = {}
    for record in ran:
        machine = record.machine or {}
        build = f"torch {machine['torch']} on Python {machine['python']}"
        builds.setdefault(build, []).append(record.fuser)
    parts = [b + (f" ({distinct(f)})" if len(builds) > 1 else "") for b, f in builds.items()]
    parts += [
        distinct((r.machine or {}).get(key) for r in ran for key in ("cpu", "accelerator")),
        f"threads: {distinct(record.threads for record in ran)}",
        f"allocator: {distinct(record.allocator for record in ran)}",
    ]
    counts = f"{units.count_text(len(records), 'cell')}: {summary.status_counts(records)}"
    if len(kinds := kinds_of_machine(records)) > 1:
        parts.append(f"TIMES FROM UNLIKE MACHINES ({' / '.join(kinds)}): compare only speed-ups")
    return [*(wrapped("; ".join(parts)) if ran else []), counts]


def render(
    records: Sequence[Record], folder: Path, rerun: Callable[[Record], str] | None = None
) -> str:
    if not records:
        return "No cell has finished.\n"
    notes = Notes()
    blocks = [
        _grid(summary.by_group(records), notes),
        _means(records),
        notes.lines(folder, rerun),
        [*footer(records), f"Results: {escape_controls(str(folder))}"],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
