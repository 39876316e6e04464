"""Turns a selection into the groups to measure, for `run` and `list`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..cells import Group, Member
from ..manifest.benchmarks import Benchmark
from ..manifest.plan import expansion, filters, shards
from ..manifest.targets import load_targets
from ..manifest.variants import find_python
from ..processes.machine.cpus import usable_count
from .requests import Selection


@dataclass(frozen=True)
class Plan:
    """The groups that a selection asks for."""

    benchmarks: list[Benchmark]
    groups: list[Group]  # after the filters, and only those of the shard
    unfiltered: list[Group]  # every group of the targets
    lifted_skips: dict[str, str]  # the reason of each skip that --no-skip ignored, by cell id
    shard: shards.Shard | None
    selected: Sequence[Group] = ()  # after the filters, of all shards

    @property
    def members(self) -> list[Member]:
        return [member for group in self.groups for member in group.members]

    @property
    def unfiltered_members(self) -> list[Member]:
        return [member for group in self.unfiltered for member in group.members]


def find_interpreter(name: str | None, option: str = "--python") -> str:
    """Returns the path of the interpreter that an option names, or by default of this one."""
    return find_python(name, Path.cwd(), option) if name else sys.executable


def make_plan(
    selection: Selection,
    notice: Callable[[str], None],
    *,
    python: str | None = None,
    shard: str | None = None,
    quick: bool = False,
) -> Plan:
    """Reads the targets, expands them into groups, applies the filters, and takes the shard."""
    index_and_count = None if shard is None else shards.parse(shard)
    benchmarks = load_targets(selection.targets, selection.overrides, notice)
    interpreter = find_interpreter(python)
    unfiltered = expansion.expand(benchmarks, interpreter, usable_count(), notice, quick)
    lifted_skips = {}
    if selection.no_skip:
        members = (member for group in unfiltered for member in group.members)
        lifted_skips = {member.cell.id: member.skip.reason for member in members if member.skip}
        unfiltered = filters.without_skips(unfiltered)
    groups = selected = filters.select(unfiltered, selection.keep, selection.drop, selection.cells)
    taken = None
    if index_and_count:
        taken, groups = shards.take(groups, *index_and_count)
    return Plan(benchmarks, groups, unfiltered, lifted_skips, taken, selected)
