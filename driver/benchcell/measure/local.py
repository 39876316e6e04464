"""Measures groups on this machine, one after another. A `Cluster` can stand in for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from benchcell_child.contract.messages import Build

from ..cells import Group, Member
from ..measure.process_host import ProcessHost
from ..results.records import Measured
from .group import measure_group


class Local:
    def __init__(self, launch: str, notice: Callable[[str], None]) -> None:
        self._host = ProcessHost(launch, notice)
        self.workers: dict[str, dict[str, Any]] = {}

    def __enter__(self) -> Local:
        self._host.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._host.__exit__()

    def build_of(self, member: Member) -> Build | None:
        return self._host.find_build(member)

    def measure(
        self, groups: Sequence[Group], progress: Callable[[str, str], None]
    ) -> Iterator[list[Measured]]:
        for group in groups:
            yield measure_group(group, self._host, progress)
