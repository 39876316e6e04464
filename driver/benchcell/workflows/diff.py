"""Compares the statuses and graph breaks of two saved runs."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..results.folder import COMPARISON, Folder
from ..results.reading import read_records
from ..results.records import Record, to_line
from ..results.run_info import RunInfo
from ..statistics.verdicts import compare_saved
from .saving import SUMMARY, ComparisonResult
from .session import Session

_MACHINE_KEYS = (
    "host",
    "system",
    "cpu",
    "cpus",
    "accelerator",
    "accelerator_driver",
    "python",
    "torch",
)


@dataclass(frozen=True, kw_only=True)
class DiffRequest:
    """The folders of the two runs, and the folder to save their comparison in."""

    old: Path
    new: Path
    out: Path | None = None
    typed_command: tuple[str, ...] = ()  # the user's own words, if it came from the command line


def diff(request: DiffRequest, session: Session) -> ComparisonResult:
    """Gives a verdict to each cell that is in either run. Nothing is measured."""
    old, new = _records_by_id(request.old, session), _records_by_id(request.new, session)
    comparisons = [
        compare_saved(cell_id, old.get(cell_id), new.get(cell_id)) for cell_id in old | new
    ]
    header = [f"base: {request.old}", f"head: {request.new}"]
    if differences := _machine_differences(old.values(), new.values()):
        header.append(f"The runs come from different machines or builds: {differences}")
    for key in ("cache", "optimizer"):
        if ids := [i for i in old if i in new and getattr(old[i], key) != getattr(new[i], key)]:
            header.append(f"The runs differ in `{key}`, so their times do too: {', '.join(ids)}")
    # bench-results/latest is not pointed at the new folder, since it is often one of the two runs.
    with contextlib.closing(Folder(request.out, latest=False)) as folder:
        result = ComparisonResult(folder.path, tuple(header), comparisons, in_turns=False)
        folder.write_info(
            RunInfo(command=request.typed_command, header=result.header, in_turns=False)
        )
        folder.replace(COMPARISON, map(to_line, comparisons))
        folder.replace(SUMMARY, [result.summary()])
    return result


def _records_by_id(path: Path, session: Session) -> dict[str, Record]:
    records: dict[str, Record] = {}
    for record in read_records(path, session.listener.notice):
        if record.id in records:
            raise InputError(f"{path} holds {record.id} twice; remove one of the lines")
        records[record.id] = record
    return records


def _machine_differences(old: Collection[Record], new: Collection[Record]) -> str:
    differences = []
    for key in _MACHINE_KEYS:
        before, after = _machine_values(old, key), _machine_values(new, key)
        if before and after and before != after:
            differences.append(f"{key} {', '.join(before)} -> {', '.join(after)}")
    return "; ".join(differences)


def _machine_values(records: Collection[Record], key: str) -> list[str]:
    """Returns the values of one fact about the machine. A run on a cluster can have several."""
    values = (record.machine.get(key) for record in records if record.machine)
    return sorted({str(value) for value in values if value})
