"""The values that describe planned work: cells, the sides that run them, and groups of cells.

A field that carries a manifest setting has that setting's default here, and nowhere else. The
table in manifest/settings.py reads it from the field.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from benchcell_child.contract.catalogue import USER_FUSER, fuser_entry
from benchcell_child.contract.outcomes import SkippedBy, Word
from benchcell_child.contract.paths import is_inside
from benchcell_child.contract.suites import Suite
from benchcell_child.contract.workload import Fuser, Overlay, Tree, Workload

# The extra passes, which are not timed. Each is named after the folder that its files go to.
CODE, PROFILE = "code", "profiles"
EAGER = Fuser("eager", "eager")


@dataclass(frozen=True)
class Lock:
    """What a side's lock file says, besides the pins that are among its requirements."""

    others: tuple[str, ...] = ()  # pins to use only if a requirement needs that package
    absent: tuple[str, ...] = ()  # packages that the side must not be able to import
    sources: tuple[str, ...] = ()  # the installer's options for its indexes


@dataclass(frozen=True)
class Side:
    """Where a cell runs: an interpreter, its environment and, in a comparison, a source tree."""

    python: str
    env: tuple[tuple[str, str], ...] = ()
    pythonpath: tuple[str, ...] = ()
    preload: tuple[str, ...] = ()
    allocator: str = "auto"
    tree: Tree | None = None
    tree_holds_torch: bool = False
    libraries: tuple[str, ...] = ()  # needed by built-in models; preloaded if they are installed
    requirements: tuple[str, ...] = ()  # pip's, to be laid over the interpreter
    lock: Lock | None = None
    packages: tuple[str, ...] = ()  # those that the requirements of any side of its group name
    overlay: Overlay | None = None  # the installed requirements; a planned side has none yet
    suite: Suite | None = None  # what pytest collects, if the cell is a test

    @property
    def needs_overlay(self) -> bool:
        return bool(self.requirements or self.lock)

    @property
    def template(self) -> Side:
        """The side of the template process from which this side's children are forked.

        Two source trees can share one template if the template imports nothing from them.
        """
        side = replace(self, packages=()) if self.packages else self
        imports_from_tree = self.preload or self.libraries or self.suite or self.tree_holds_torch
        if self.tree is None or imports_from_tree:
            return side
        outside = tuple(path for path in self.pythonpath if not is_inside(path, self.tree.root))
        return replace(side, pythonpath=outside, tree=None)


class FuserKind(Word):
    """What a fuser does with the model. A variant's name does not show this, so records save it."""

    EAGER = "eager"  # the built-in fuser of that name
    EAGER_VARIANT = "eager-variant"  # eager with, say, quantisation or another interpreter
    COMPILER = "compiler"  # any other built-in fuser, a dynamo backend, or a variant of one
    USER = "user"  # the user's own fuser, which may or may not compile
    FUNCTION = "function"  # the user's function, which is timed as it is in place of the model

    @classmethod
    def of(cls, fuser: Fuser) -> FuserKind:
        if fuser.function and fuser.use == "eager":
            return cls.FUNCTION
        if fuser_entry(fuser.use) is USER_FUSER:
            return cls.USER
        if fuser.use != "eager":
            return cls.COMPILER
        return cls.EAGER if fuser.name == fuser.use else cls.EAGER_VARIANT


@dataclass(frozen=True)
class Cell:
    """One workload under one fuser, which becomes one row of the results."""

    id: str
    full_id: str  # the id with every axis written out, which is what filters search
    benchmark: str
    workload: Workload
    fuser: Fuser
    timeout_s: float = 300.0
    memory_limit_bytes: int | None = None
    check: bool = True
    tolerance: float | None = None
    min_snr_db: float | None = None
    min_cosine: float | None = None
    max_score_drop: float | None = None
    ignore_outputs: tuple[str, ...] = ()
    latency_calls: int = 0  # how many single calls to time for percentiles
    group: str = ""  # the id without the fuser, so the same for cells that differ only in fuser
    all_threads: bool = False  # `threads: all`; workload.threads then holds this machine's count
    by_snr: bool = False  # its variant sets `min_snr_db`, which selects the signal-to-noise check
    # The group's value, as the id has it, on each axis where the cell's variant has its own.
    replaced_axes: tuple[tuple[str, str], ...] = ()

    @property
    def is_plain_eager(self) -> bool:
        """Whether it computes just what the output check's reference does."""
        return self.fuser.is_plain_eager and self.workload.baseline_dtype is None

    @property
    def runs_as_in_pytest(self) -> bool:
        """Whether it is a test that no fuser changes, so that its assertions are its only check."""
        return self.workload.runs_as_in_pytest(self.fuser)

    def runs_the_code_of(self, other: Cell) -> bool:
        """Whether the two differ only in name, as twins do."""
        same_fuser = replace(self.fuser, name=other.fuser.name) == other.fuser
        return same_fuser and self.workload == other.workload

    def identity(self) -> dict[str, Any]:
        """The fields that say which cell this is, as records and `list --json` show them."""
        return {
            "id": self.id,
            "benchmark": self.benchmark,
            "shape": self.workload.shape,
            "fuser": self.fuser.name,
            "mode": self.workload.mode,
            "dtype": self.workload.dtype,
            "device": self.workload.device,
            "threads": self.workload.threads,
            "dynamic": self.workload.dynamic,
            "fuser_kind": FuserKind.of(self.fuser).value,
        }


@dataclass(frozen=True)
class Skip:
    """Why the plan does not run a cell."""

    by: SkippedBy  # a rule or a skip list
    reason: str


@dataclass(frozen=True)
class Member:
    """A cell as part of a group: with the side that runs it, and the reason if it is skipped."""

    cell: Cell
    side: Side
    skip: Skip | None = None

    def with_cell(self, **changes: Any) -> Member:
        return replace(self, cell=replace(self.cell, **changes))

    def with_workload(self, **changes: Any) -> Member:
        return self.with_cell(workload=replace(self.cell.workload, **changes))


@dataclass(frozen=True)
class Gate:
    """A metric that a comparison fails on."""

    metric: str  # its name in `GATE_METRICS`
    # None means the default. For graph breaks it is a count, and for outputs a tolerance.
    threshold: float | None = None
    # Whether the user asked for it. Only then does leaving it undecided make a cell inconclusive.
    is_named: bool = True


@dataclass(frozen=True)
class Cutoff:
    """The ratio, head over base, that divides the good versions of a bisect from the bad ones.

    A ratio over it counts only if its interval is over `low`, and one under it only if its
    interval is under `high`. The further apart those are, the sooner a step is decided.
    """

    ratio: float
    low: float
    high: float

    @property
    def threshold(self) -> float:
        """The distance from 1, in either direction, as a fraction."""
        return max(self.ratio, 1 / self.ratio) - 1

    @property
    def widest_threshold(self) -> float:
        """The same for whichever of `low` and `high` is further from 1."""
        return max(self.high, 1 / self.low) - 1

    def is_exceeded(self, ratio: float, interval: tuple[float, float]) -> bool | None:
        """Whether a ratio is over the cut-off. None means that its interval is too wide to tell."""
        if ratio > self.ratio:
            return True if interval[0] > self.low else None
        return False if interval[1] < self.high else None


@dataclass(frozen=True, kw_only=True)
class Stopping:
    """When to stop timing several fusers: once each speed-up is as precise as was asked for."""

    quick: bool = False  # take one replicate, which gives no interval
    precision: float = 0.02
    budget_s: float = 30.0
    effort: float = 1.0  # a factor on the fewest replicates

    def gate_on(self, metric: str) -> Gate | None:
        return None

    def cares_about(self, metric: str) -> bool:
        """Whether extra work may be spent on deciding this metric."""
        return True

    @property
    def finest_difference(self) -> float:
        """The size of the smallest difference in time that matters, as a fraction."""
        return self.precision


@dataclass(frozen=True, kw_only=True)
class Racing(Stopping):
    """When to stop timing the leaders of a search: each as soon as it cannot be the fastest."""

    effort: float = 0.6


@dataclass(frozen=True, kw_only=True)
class Comparing(Stopping):
    """When to stop timing one cell on two sides: once it is clearly over or under the threshold."""

    threshold: float
    cells: int = 1  # how many cells are judged together, and so share the risk of a false alarm
    gates: tuple[Gate, ...] = ()
    against_itself: bool = False  # both sides run the same code, to show the machine's noise
    until_precise: bool = False  # go on past a clear verdict, as far as `precision`

    def gate_on(self, metric: str) -> Gate | None:
        return next((gate for gate in self.gates if gate.metric == metric), None)

    @property
    def finest_difference(self) -> float:
        return min(self.precision, self.threshold) if self.until_precise else self.threshold


@dataclass(frozen=True, kw_only=True)
class Bisecting(Comparing):
    """When to stop a step of a bisect: once its one metric is decided."""

    metric: str  # `time` includes the mean, unless there is a cut-off
    cutoff: Cutoff | None = None  # takes the threshold's place in ending the timing

    def cares_about(self, metric: str) -> bool:
        includes_mean = self.metric == "time" and self.cutoff is None
        return metric == self.metric or (includes_mean and metric == "mean")


@dataclass(frozen=True)
class Group:
    """Members that are timed together. The first is the baseline for the others."""

    members: tuple[Member, ...]
    stopping: Stopping = Stopping()
    extra_passes: tuple[str, ...] = ()
    # A folder in which each member's compile cache is kept, for a later group that has it too.
    kept_caches: str | None = None

    def with_each(self, change: Callable[[Member], Member]) -> Group:
        return replace(self, members=tuple(map(change, self.members)))


def cell_ids(groups: Iterable[Group]) -> list[str]:
    return [member.cell.id for group in groups for member in group.members]
