"""Plans one manifest for two sides, and measures each cell's pair."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchcell_child.contract.paths import is_inside
from benchcell_child.contract.workload import Tree

from ..cells import PROFILE, Group, Member, Stopping
from ..errors import InputError
from ..machine.cpus import usable_count
from ..manifest.benchmarks import Benchmark
from ..manifest.overrides import Overrides
from ..manifest.targets import read_targets
from ..manifest.variants import find_python
from ..measure.group import measure_group
from ..measure.runner import Host
from ..plan import expansion, filters
from ..reports import operators
from ..results.comparisons import Comparison, Verdict
from ..results.records import Measured, Record
from ..revisions.checkouts import Checkouts, Untestable
from ..revisions.paths import SidePathResolver
from ..statistics import verdicts


@dataclass(frozen=True)
class Point:
    """What a side runs: a commit (None for the working tree) and an interpreter."""

    commit: str | None
    python: str


@dataclass(frozen=True)
class Request:
    targets: Sequence[str]
    settings: Overrides
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    cells: Sequence[str] = ()
    no_skip: bool = False
    profile: bool = False


@dataclass(frozen=True)
class Pair:
    id: str
    base: Member | None
    head: Member | None
    stopping: Stopping
    lack: str | None  # why a side has no such cell


@dataclass(frozen=True)
class SidePlan:
    members: dict[str, tuple[Member, Benchmark]]
    found: list[Benchmark | InputError]


class Comparer:
    def __init__(
        self,
        request: Request,
        trees: Checkouts,
        homes: Sequence[Path],
        host: Host,
        keep: Callable[[str, Measured], Record],
    ) -> None:
        self._request, self._trees, self._homes = request, trees, homes
        self._host, self._keep = host, keep
        self._said: set[str] = set()

    def _notice(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._host.notice(text)

    def _read(self, places: SidePathResolver) -> list[Benchmark | InputError]:
        return read_targets(self._request.targets, self._request.settings, self._notice, places)

    def _at_home(self) -> list[Benchmark | InputError]:
        """What reads in the manifest's own tree is no mistake, only newer than both sides."""
        home = Tree(str(self._homes[0]), str(self._trees.origin), ())
        return self._read(SidePathResolver(home, self._homes, lambda _: None))

    def plan(self, point: Point) -> SidePlan:
        tree, request = self._trees.tree(point.commit), self._request
        places = SidePathResolver(tree, self._homes, self._notice)
        try:
            python = find_python(places.interpreter(point.python), Path.cwd(), "a side's python")
        except InputError as error:
            raise Untestable(str(error)) from None
        found = self._read(places)
        benchmarks = [one for one in found if isinstance(one, Benchmark)]
        # The template loads these before any child can be pointed at its tree.
        libraries = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
        own_torch = Path(tree.root, "torch/__init__.py").exists() or any(
            is_inside(folder, tree.origin) for folder in libraries
        )
        tree = dataclasses.replace(tree, borrowed=tuple(places.borrowed))
        members = {}
        for benchmark, group in expansion.expand_each(
            benchmarks, python, usable_count(), self._notice
        ):
            for member in group.members:
                side = dataclasses.replace(member.side, tree=tree, tree_holds_torch=own_torch)
                skip = None if request.no_skip else member.skip
                members[member.cell.id] = (Member(member.cell, side, skip), benchmark)
        return SidePlan(members, found)

    def pairs(self, base: Point, head: Point, only: Collection[str] | None = None) -> list[Pair]:
        old, new = self.plan(base), self.plan(head)
        lacks = {}
        for i, (one, other) in enumerate(zip(old.found, new.found, strict=True)):
            if isinstance(one, InputError) and isinstance(other, InputError):
                if only is None and isinstance(self._at_home()[i], InputError):
                    raise other
                self._notice(f"a benchmark is on neither side: {other}")
            for has, error in ((one, other), (other, one)):
                if isinstance(error, InputError):
                    lacks[id(has)] = str(error)
        either = {**new.members, **old.members}
        if only is None:
            alone = [Group((member,)) for member, _ in either.values()]
            chosen = filters.select(
                alone, self._request.keep, self._request.drop, self._request.cells
            )
            only = {group.members[0].cell.id for group in chosen}
        return [
            Pair(
                cell_id,
                member if cell_id in old.members else None,
                new.members[cell_id][0] if cell_id in new.members else None,
                dataclasses.replace(
                    benchmark.stopping, threshold=benchmark.threshold, cells=len(only)
                ),
                lacks.get(id(benchmark)),
            )
            for cell_id, (member, benchmark) in either.items()
            if cell_id in only
        ]

    def measure(
        self, pairs: Sequence[Pair], progress: Callable[[str, str], None]
    ) -> Iterator[Comparison]:
        for pair in pairs:
            members = tuple(member for member in (pair.base, pair.head) if member)
            results = measure_group(
                Group(members, pair.stopping, (PROFILE,) * self._request.profile),
                self._host,
                progress,
            )
            records = [self._record(*both) for both in zip(members, results)]
            _require_own_code(members, results)
            comparison = verdicts.in_turns(
                pair.id,
                records[0] if pair.base else None,
                records[-1] if pair.head else None,
                pair.stopping.threshold or 0.0,
            )
            if pair.lack and comparison.verdict in (Verdict.ADDED, Verdict.REMOVED):
                comparison = dataclasses.replace(
                    comparison, reason=f"{comparison.reason} ({pair.lack})"
                )
            if comparison.verdict is Verdict.SAME and _ran_no_own_code(members, results):
                reason = "neither side imported any code from its own tree"
                comparison = dataclasses.replace(comparison, reason=reason)
            if comparison.verdict is Verdict.SLOWER and self._request.profile:
                old, new = (result.files.get(PROFILE, {}) for result in results)
                base_s = records[0].time_s or 0.0
                found = operators.changes(old, base_s, new, base_s * (comparison.time_ratio or 1))
                comparison = dataclasses.replace(comparison, operators=found)
            yield comparison

    def _record(self, member: Member, result: Measured) -> Record:
        tree, record = member.side.tree, result.record
        assert tree is not None
        name = f"{record.id} {Path(tree.root).name[:10]} {member.side.python}"
        evidence = record.evidence
        if evidence is not None and result.provenance:
            evidence = {**evidence, "modules": result.provenance.modules}
        return dataclasses.replace(self._keep(name, result), evidence=evidence)


def _ran_no_own_code(members: Sequence[Member], results: Sequence[Measured]) -> bool:
    one_python = len({member.side.python for member in members}) == 1
    return one_python and not any(r.provenance and r.provenance.own_code for r in results)


def _require_own_code(members: Sequence[Member], results: Sequence[Measured]) -> None:
    """Two sides that ran the same code would be `same`, whatever had changed."""
    reports = [result.provenance for result in results if result.provenance]
    for report in reports:
        if report.foreign:
            raise InputError(
                f"a side loaded {report.foreign[0]}, which belongs to another tree; load it "
                "by `import` or by a path relative to __file__, or name its package under `preload`"
            )
    roots = {member.side.tree.root for member in members if member.side.tree}
    if len(reports) == len(roots) == 2:
        for name, path in reports[0].installed.items():
            if reports[1].installed.get(name) == path:
                raise InputError(
                    f"both sides imported {name} from one installed copy, {path}, and not from "
                    "their own trees; put the folder that holds it under `pythonpath`, or give "
                    "each side an environment with --build and --python '{tree}/.venv/bin/python'"
                )
