"""Measures groups on this machine, one after another. A `Cluster` can stand in for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from benchcell_child.contract.channel import Message

from ..cells import Group, Member
from ..processes.launcher import Launcher
from ..results.records import Measured
from .group import build_of, measure_group


class Local:
    def __init__(self, launch: str, notice: Callable[[str], None]) -> None:
        self._launcher = Launcher(launch, notice)
        self.workers: dict[str, Message] = {}

    def __enter__(self) -> Local:
        self._launcher.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._launcher.__exit__()

    def build_of(self, member: Member) -> Message | None:
        return build_of(member, self._launcher)

    def measure(
        self, groups: Sequence[Group], progress: Callable[[str, str], None]
    ) -> Iterator[list[Measured]]:
        for group in groups:
            yield measure_group(group, self._launcher, lambda m, phase: progress(m.cell.id, phase))
