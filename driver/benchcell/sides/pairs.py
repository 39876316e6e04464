"""Plans the same manifest for a base side and a head side, and pairs their cells by id."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchcell_child.contract.paths import is_inside
from benchcell_child.contract.suites import Test
from benchcell_child.contract.workload import Tree

from ..cells import PROFILE, Bisecting, Comparing, Gate, Group, Member, Side
from ..errors import InputError, without_repeats
from ..manifest.benchmarks import Benchmark
from ..manifest.plan import expansion, filters
from ..manifest.plan.suites import Suites
from ..manifest.requirements import combined, names_of
from ..manifest.targets import read_targets
from ..manifest.variants import find_python
from ..metrics import GATE_METRICS
from ..processes.machine.cpus import usable_count
from ..requests.commands import SeeksRegression, Selection
from .revisions.checkouts import Checkouts, Untestable
from .revisions.paths import SidePathResolver, SideSpec


@dataclass(frozen=True)
class Pair:
    """One cell on both sides. A side that does not have the cell has None."""

    id: str
    base: Member | None
    head: Member | None
    stopping: Comparing
    why_missing: str | None  # the error that a side gave when it read the cell's benchmark

    @property
    def members(self) -> tuple[Member, ...]:
        return tuple(member for member in (self.base, self.head) if member)

    @property
    def threshold(self) -> float:
        return self.stopping.threshold

    def group(self, profile: bool = False) -> Group:
        """Returns the group in which the two sides take turns."""
        return Group(self.members, self.stopping, (PROFILE,) if profile else ())

    def measured_with(self, **changes: Any) -> Pair:
        """Returns the pair with some fields of its stopping rule changed."""
        return replace(self, stopping=replace(self.stopping, **changes))

    def only_for(self, metric: str, threshold: float | None = None) -> Pair:
        """Returns the pair as it is measured to decide one metric, and to spend nothing on others.

        `metric` is `time`, which includes the mean, or a name in `GATE_METRICS`. `threshold`
        replaces that metric's own.
        """
        pair = replace(self, stopping=Bisecting(**vars(self.stopping), metric=metric))
        if metric not in GATE_METRICS:
            gates = tuple(filter(None, [self.stopping.gate_on("mean")]))
            return pair.measured_with(gates=gates, threshold=threshold or self.threshold)
        own = self.stopping.gate_on(metric)
        gate = Gate(metric, own.threshold if own and threshold is None else threshold)
        is_read_once = GATE_METRICS[metric].threshold is None
        return pair.measured_with(gates=(gate,), quick=is_read_once)


@dataclass(frozen=True)
class _SidePlan:
    """The cells that the manifest gives when it is read for one side."""

    members: dict[str, Member]  # by cell id
    benchmark_of: dict[str, Benchmark]  # by cell id
    benchmarks: list[Benchmark | InputError]  # in the manifest's order, which both sides share
    root: str  # the side's folder
    without_tests: dict[int, InputError]  # by position: why a benchmark names no test here

    @functools.cached_property
    def positions(self) -> dict[int, int]:
        """Where each benchmark is in the manifest, by its `id`."""
        return {id(benchmark): position for position, benchmark in enumerate(self.benchmarks)}

    def why_unreadable(self, position: int) -> str | None:
        """Returns a benchmark's error, without the temp folder in which the side is checked out."""
        error = self.benchmarks[position]
        return str(error).replace(self.root + os.sep, "") if isinstance(error, InputError) else None


class PairPlanner:
    """Checks out and builds sides, and plans their cells.

    Both sides use one manifest. `manifest_roots` are the trees to look for it in, in order.
    """

    def __init__(
        self,
        selection: Selection,
        checkouts: Checkouts,
        manifest_roots: Sequence[Path],
        notice: Callable[[str], None],
        collect: Callable[[Side, float, str], Sequence[Test]],
    ) -> None:
        self._selection, self._checkouts, self._collect = selection, checkouts, collect
        self._manifest_roots = manifest_roots
        self._notice_once = without_repeats(notice)  # the manifest is read again for every side
        self._reported_unreadable: set[int] = set()  # positions; each commit may word it anew

    def require_testable(self, side: SideSpec) -> None:
        """Raises Untestable if the side cannot be checked out or built, or has no interpreter."""
        self._plan_side(side, "the base")

    def pairs(
        self, base: SideSpec, head: SideSpec, cell_ids: Collection[str] | None = None
    ) -> list[Pair]:
        """Returns a pair for each of `cell_ids`, or by default for each selected cell."""
        packages = names_of(base.requirements + head.requirements)
        # The head comes first, since a mistake is more likely there.
        head_plan = self._plan_side(head, "the head", packages)
        base_plan = self._plan_side(base, "the base", packages)
        self._report_unreadable_benchmarks(base_plan, head_plan, may_raise=cell_ids is None)
        for position, error in head_plan.without_tests.items() if cell_ids is None else ():
            if position in base_plan.without_tests:
                raise error
        members = head_plan.members | base_plan.members
        if cell_ids is None:
            cell_ids = self._selected_ids(members.values())
        wanted = set(cell_ids)
        return [
            _pair(cell_id, base_plan, head_plan, cells_judged=len(cell_ids))
            for cell_id in members
            if cell_id in wanted
        ]

    def _read_benchmarks(self, paths: SidePathResolver) -> list[Benchmark | InputError]:
        selection = self._selection
        return read_targets(selection.targets, selection.overrides, self._notice_once, paths)

    def _plan_side(self, spec: SideSpec, name: str, packages: Sequence[str] = ()) -> _SidePlan:
        """Plans one side. `packages` are those that either side's requirements name."""
        tree = self._checkouts.tree(spec.commit)
        is_bisect = isinstance(self._selection, SeeksRegression)
        paths = SidePathResolver(tree, self._manifest_roots, self._notice_once, is_bisect)
        try:
            python = find_python(paths.interpreter(spec.python), Path.cwd(), "a side's python")
        except InputError as error:
            raise Untestable(str(error)) from None
        benchmarks = self._read_benchmarks(paths)
        readable = [benchmark for benchmark in benchmarks if isinstance(benchmark, Benchmark)]
        tree = replace(tree, borrowed=paths.borrowed)
        holds_torch = _may_hold_torch(tree)
        name += f" ({spec.commit[:10] if spec.commit else 'the working tree'})"

        def in_tree(side: Side) -> Side:
            return replace(
                side,
                tree=tree,
                tree_holds_torch=holds_torch,
                requirements=combined(side.requirements, spec.requirements),
                lock=spec.lock,
                packages=tuple(sorted({*side.packages, *packages})),
            )

        members, benchmark_of = {}, {}
        suites = Suites(readable, lambda side, limit_s: self._collect(in_tree(side), limit_s, name))
        groups = expansion.expand_each(readable, python, usable_count(), self._notice_once, suites)
        for benchmark, group in groups:
            for member in group.members:
                skip = None if self._selection.no_skip else member.skip
                members[member.cell.id] = Member(member.cell, in_tree(member.side), skip)
                benchmark_of[member.cell.id] = benchmark
        empty = {
            i: why for i, one in enumerate(benchmarks) if (why := suites.why_empty.get(id(one)))
        }
        return _SidePlan(members, benchmark_of, benchmarks, tree.root, empty)

    def _report_unreadable_benchmarks(
        self, base: _SidePlan, head: _SidePlan, may_raise: bool
    ) -> None:
        """Gives a notice for each benchmark that neither side can read, or raises its error.

        A benchmark that can be read in the manifest's own tree is only newer than both sides, and
        gets a notice. One that cannot be read there either is a mistake in the manifest.
        """
        both = zip(base.benchmarks, head.benchmarks, strict=True)
        for position, (on_base, on_head) in enumerate(both):
            if isinstance(on_base, InputError) and isinstance(on_head, InputError):
                if may_raise and isinstance(self._read_in_manifest_tree()[position], InputError):
                    raise on_head
                if position not in self._reported_unreadable:
                    self._reported_unreadable.add(position)
                    why = head.why_unreadable(position)
                    self._notice_once(f"a benchmark is on neither side: {why}")

    def _read_in_manifest_tree(self) -> list[Benchmark | InputError]:
        tree = Tree(str(self._manifest_roots[0]), str(self._checkouts.origin), ())
        return self._read_benchmarks(SidePathResolver(tree, self._manifest_roots, lambda _: None))

    def _selected_ids(self, members: Collection[Member]) -> set[str]:
        # Each cell is a group of its own, so that the filters do not keep its fuser's baseline.
        groups, selection = [Group((member,)) for member in members], self._selection
        selected = filters.select(groups, selection.keep, selection.drop, selection.cells)
        return {group.members[0].cell.id for group in selected}


def _may_hold_torch(tree: Tree) -> bool:
    """Whether torch, or a shared library that it may load, comes from the repository.

    A template loads those before its children can be pointed at a tree, so the sides cannot share
    a template.
    """
    library_folders = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    has_torch = Path(tree.root, "torch/__init__.py").exists()
    return has_torch or any(is_inside(folder, tree.origin) for folder in library_folders)


def _pair(cell_id: str, base: _SidePlan, head: _SidePlan, cells_judged: int) -> Pair:
    """Pairs a cell's two members. The settings are the base's, unless only the head has it."""
    owner, other = (base, head) if cell_id in base.members else (head, base)
    benchmark = owner.benchmark_of[cell_id]
    why_missing = None
    if cell_id not in other.members and (
        why := other.why_unreadable(owner.positions[id(benchmark)])
    ):
        why_missing = f"on the {'head' if other is head else 'base'}, {why}"
    stopping = Comparing(
        **vars(benchmark.stopping),
        threshold=benchmark.threshold,
        cells=cells_judged,
        gates=benchmark.gates,
    )
    return Pair(
        cell_id, base.members.get(cell_id), head.members.get(cell_id), stopping, why_missing
    )
