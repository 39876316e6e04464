"""Narrows a plan. A selected cell keeps its baseline, or it would have no speed-up."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence

from ..cells import Cell, Group
from ..errors import InputError, nearest


def _matching(option: str, patterns: Sequence[str], cells: Sequence[Cell]) -> set[str]:
    found: set[str] = set()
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
        found |= ids
    return found


def select(
    groups: Sequence[Group], keep: Sequence[str], drop: Sequence[str], ids: Sequence[str]
) -> list[Group]:
    if not (keep or drop or ids):
        return list(groups)
    cells = [member.cell for group in groups for member in group.members]
    chosen = _matching("-k", keep, cells) if keep else {cell.id for cell in cells}
    chosen -= _matching("-x", drop, cells)
    if ids:
        known = {name: cell.id for cell in cells for name in (cell.full_id, cell.id)}
        for name in ids:
            if name not in known:
                hint = nearest(name, [cell.id for cell in cells[:5000]])
                raise InputError(f"--cell {name!r} matches no cell; {hint}")
        chosen &= {known[name] for name in ids}
    if not chosen:
        given = [*(f"-k {p}" for p in keep), *(f"-x {p}" for p in drop)]
        given += [f"--cell {name}" for name in ids]
        raise InputError(f"no cell is left after {' '.join(given)}")
    return narrowed(groups, chosen)


def narrowed(groups: Sequence[Group], ids: set[str]) -> list[Group]:
    return [
        dataclasses.replace(
            group, members=(group.members[0], *(m for m in group.members[1:] if m.cell.id in ids))
        )
        for group in groups
        if any(member.cell.id in ids for member in group.members)
    ]


def without_skips(groups: Sequence[Group]) -> list[Group]:
    return [
        dataclasses.replace(
            group, members=tuple(dataclasses.replace(m, skip=None) for m in group.members)
        )
        for group in groups
    ]
