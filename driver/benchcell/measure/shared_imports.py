"""Remembers what each cell's first child imported, and whether later children may start with it.

A first child always imports everything itself, as the user's program does. The first child that
gets its libraries from a template is on trial: it must end its build in the same state.
"""

from __future__ import annotations

from dataclasses import dataclass

from benchcell_child.contract.preloading import ImportsSeen, Preload

from ..cells import Member

_MOST_CELLS = 256  # a group's cells are needed only while it is measured


@dataclass
class Imports:
    """The libraries of one cell."""

    libraries: Preload
    state: str  # of the child that imported them itself
    is_preloaded: bool = False  # ahead of the first child that needs it
    is_proven: bool = False


class SharedImports:
    """Holds the `Imports` of the latest cells."""

    def __init__(self) -> None:
        self._cells: dict[str, Imports] = {}

    def of(self, member: Member) -> Imports | None:
        return self._cells.get(_key(member))

    def note(self, member: Member, seen: ImportsSeen) -> None:
        libraries = Preload(seen.modules, member.cell.workload.threads)
        self._cells[_key(member)] = Imports(libraries, seen.state)
        if len(self._cells) > _MOST_CELLS:
            del self._cells[next(iter(self._cells))]

    def forget(self, member: Member) -> None:
        self._cells.pop(_key(member), None)


def may_share(member: Member) -> bool:
    """A suite has its own template, and a library may ask an accelerator about itself."""
    return member.cell.workload.device == "cpu" and not member.cell.workload.test


def _key(member: Member) -> str:
    return repr((member.side, member.cell.workload, member.cell.fuser))
