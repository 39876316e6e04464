"""Narrows a plan to the cells that `-k`, `-x` and `--cell` select.

A selected cell keeps its baseline, because without one it would have no speed-up.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ...cells import Cell, Group
from ...errors import InputError, nearest


def select(
    groups: Sequence[Group], keep: Sequence[str], drop: Sequence[str], ids: Sequence[str]
) -> list[Group]:
    """Applies the three filters. A pattern or an id that matches no cell is an error.

    An empty plan stays empty: it is not the filters' fault, and the caller reports it.
    """
    if not groups or not (keep or drop or ids):
        return list(groups)
    cells = [member.cell for group in groups for member in group.members]
    chosen = _matching_ids("-k", keep, cells) if keep else {cell.id for cell in cells}
    chosen -= _matching_ids("-x", drop, cells)
    if ids:
        short_ids = {name: cell.id for cell in cells for name in (cell.full_id, cell.id)}
        for name in ids:
            if name not in short_ids:
                hint = nearest(name, [cell.id for cell in cells[:5000]])
                raise InputError(f"--cell {name!r} matches no cell; {hint}")
        chosen &= {short_ids[name] for name in ids}
    if not chosen:
        given = [f"-k {pattern}" for pattern in keep]
        given += [f"-x {pattern}" for pattern in drop]
        given += [f"--cell {name}" for name in ids]
        raise InputError(f"no cell is left after {' '.join(given)}")
    return narrowed(groups, chosen)


def _matching_ids(option: str, patterns: Sequence[str], cells: Sequence[Cell]) -> set[str]:
    """The ids of the cells that match any of these regular expressions."""
    matched: set[str] = set()
    for pattern in patterns:
        try:
            search = re.compile(pattern).search
        except re.error as error:
            raise InputError(f"{option} {pattern!r} is not a regular expression: {error}") from None
        ids = {cell.id for cell in cells if search(cell.full_id)}
        if not ids:
            raise InputError(
                f"{option} {pattern!r} matches no cell; it searches ids such as {cells[0].full_id}"
            )
        matched |= ids
    return matched


def narrowed(groups: Sequence[Group], ids: set[str]) -> list[Group]:
    """Keeps the cells with these ids, and the baseline of each."""
    kept = []
    for group in groups:
        baseline, *others = group.members
        chosen = [member for member in others if member.cell.id in ids]
        if chosen or baseline.cell.id in ids:
            kept.append(replace(group, members=(baseline, *chosen)))
    return kept
