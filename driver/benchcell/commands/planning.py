"""Turns a request into what it works on: its groups, its interpreters and its repository."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchcell_child.contract.workload import TEST_PREFIX

from ..cells import Group, Member
from ..errors import InputError, InterpreterNeedsTree
from ..execute.listener import Listener
from ..manifest.benchmarks import Benchmark
from ..manifest.plan import expansion, filters, shards
from ..manifest.plan.suites import Collect, cannot_collect
from ..manifest.reading.text import PathResolver
from ..manifest.targets import load_targets, read_targets
from ..manifest.variants import find_python
from ..processes.machine.cpus import usable_count
from ..requests.commands import Selection, TwoSidedRequest
from ..sides.revisions.git import Repository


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

    def with_each_group(self, change: Callable[[Group], Group]) -> Plan:
        """Returns the plan with every group changed. Call it before `for_shard`."""
        selected = list(map(change, self.selected))
        unfiltered = list(map(change, self.unfiltered))
        return replace(self, groups=selected, selected=selected, unfiltered=unfiltered)

    def for_shard(self, text: str | None) -> Plan:
        """Returns the part of the plan that --shard names, or all of it."""
        if text is None:
            return self
        shard, groups = shards.take(self.groups, *shards.parse(text))
        return replace(self, groups=groups, shard=shard)


def find_interpreter(name: str | None, option: str = "--python") -> str:
    """Returns the path of the interpreter that an option names, or by default of this one."""
    return find_python(name, Path.cwd(), option) if name else sys.executable


def make_plan(
    selection: Selection,
    notice: Callable[[str], None],
    python: str | None = None,
    quick: bool = False,
    collect: Collect = cannot_collect,
) -> Plan:
    """Reads the targets, expands them into groups, and applies the filters."""
    benchmarks = load_targets(selection.targets, selection.overrides, notice)
    interpreter = find_interpreter(python)
    unfiltered = expansion.expand(benchmarks, interpreter, usable_count(), notice, quick, collect)
    lifted_skips = {}
    if selection.no_skip:
        members = (member for group in unfiltered for member in group.members)
        lifted_skips = {member.cell.id: member.skip.reason for member in members if member.skip}
        unfiltered = [group.with_each(lambda m: replace(m, skip=None)) for group in unfiltered]
    groups = filters.select(unfiltered, selection.keep, selection.drop, selection.cells)
    return Plan(benchmarks, groups, unfiltered, lifted_skips, None, groups)


def find_repository(selection: Selection) -> Repository | None:
    """Returns the repository that holds the current folder, or else one of the targets."""
    paths = (target.removeprefix(TEST_PREFIX) for target in selection.targets)
    target_folders = [Path(path).absolute().parent for path in paths]
    return Repository.around([Path.cwd(), *target_folders])


def require_repository(selection: Selection) -> Repository:
    """Does what `find_repository` does, and raises if there is none."""
    repository = find_repository(selection)
    if repository is None:
        raise InputError("a revision needs a git repository; run this inside one")
    return repository


def side_interpreter(name: str | None, option: str = "--python") -> str:
    """Finds a side's interpreter. A path with `{tree}` is left until its side has been built."""
    if name and "{tree}" in name:
        return name
    return find_interpreter(name, option)


def read_working_tree_benchmarks(request: TwoSidedRequest, listener: Listener) -> list[Benchmark]:
    """Reads the manifest before anything is built, so that a mistake in it shows at once.

    A benchmark that cannot be read is left out and is not yet an error, because it may name a
    file that only the other side has, or that the build makes.
    """
    readable = []
    for entry in read_targets(request.targets, request.overrides, lambda _: None, PathResolver()):
        if isinstance(entry, Benchmark):
            readable.append(entry)
        elif request.build and not isinstance(entry, InterpreterNeedsTree):
            listener.notice(f"before the build: {entry}")
    return readable


def lock_pair(request: TwoSidedRequest, **paths: Path | None) -> list[Path]:
    """Returns the two lock files that these options name, or none."""
    flags = " and ".join(f"--{name.replace('_', '-')}" for name in paths)
    given = [path for path in paths.values() if path]
    if len(given) == 1:
        raise InputError(f"give both {flags}")
    if given and (request.same_packages or "{tree}" in (request.python or "")):
        raise InputError(f"{flags} cannot be used with --same-packages, or {{tree}} in --python")
    return given
