"""Compares the statuses and graph breaks of two saved runs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from ..analysis.verdicts import compare_saved, is_new_and_failing
from ..execute.session import Session
from ..requests.commands import DiffRequest, to_data
from ..results.comparisons import Comparison
from ..results.folder import Folder
from ..results.records import Record, machine_fact
from ..results.run_info import RunInfo
from ..results.saved import SavedComparison, read_run
from .saving import ComparisonResult, save_comparison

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


def diff(request: DiffRequest, session: Session) -> ComparisonResult:
    """Gives a verdict to each cell that is in either run. Nothing is measured."""
    runs = {
        "base": read_run(request.old, session.listener.notice),
        "head": read_run(request.new, session.listener.notice),
    }
    old, new = ({record.id: record for record in run.records} for run in runs.values())
    planned = list(dict.fromkeys([*old, *new, *runs["base"].missing, *runs["head"].missing]))
    comparisons = list(_compare(planned, old, new, *(set(run.missing) for run in runs.values())))
    header = [f"base: {request.old}", f"head: {request.new}"]
    header += [f"The {side} run is {run.gap}" for side, run in runs.items() if run.gap]
    if differences := _machine_differences(old.values(), new.values()):
        header.append(f"The runs come from different machines or builds: {differences}")
    for key in ("cache", "optimizer"):
        if ids := [i for i in old if i in new and getattr(old[i], key) != getattr(new[i], key)]:
            header.append(f"The runs differ in `{key}`, so their times do too: {', '.join(ids)}")
    # bench-results/latest is not pointed at the new folder, since it is often one of the two runs.
    with Folder(request.out, latest=False) as folder:
        measured = runs["head"].info.saved_request() or runs["base"].info.saved_request()
        info = RunInfo(
            command=tuple(request.to_words()),
            request=to_data(measured) if measured else None,
            header=tuple(header),
            planned=tuple(planned),
            in_turns=False,
        )
        saved = SavedComparison(folder.path, info, comparisons)
        save_comparison(folder, saved)
    return ComparisonResult(saved, head_is_incomplete=bool(runs["head"].gap))


def _compare(
    ids: Iterable[str],
    old: Mapping[str, Record],
    new: Mapping[str, Record],
    old_missing: Collection[str],
    new_missing: Collection[str],
) -> Iterator[Comparison]:
    """Yields the verdicts. A cell that the base run never reached is not new, so it has none."""
    for cell_id in ids:
        if cell_id not in old and cell_id not in new:
            continue
        line = compare_saved(cell_id, old.get(cell_id), new.get(cell_id))
        if cell_id in new_missing:
            yield replace(line, reason="the head run planned it, but has no result")
        elif cell_id not in old_missing or is_new_and_failing(line):
            yield line


def _machine_differences(old: Collection[Record], new: Collection[Record]) -> str:
    differences = []
    for key in _MACHINE_KEYS:
        before, after = machine_fact(old, key), machine_fact(new, key)
        if before and after and before != after:
            differences.append(f"{key} {before} -> {after}")
    return "; ".join(differences)
