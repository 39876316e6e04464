"""The group, which is the only unit of work, and the values that it is made of."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from benchcell_child.contract.paths import is_inside
from benchcell_child.contract.workload import Fuser, Tree, Workload

# The extra, untimed passes, named by the folders that their files go to.
CODE, PROFILE = "code", "profiles"


@dataclass(frozen=True)
class Side:
    """An interpreter, its environment and, in a comparison, a source tree."""

    python: str
    env: tuple[tuple[str, str], ...] = ()
    pythonpath: tuple[str, ...] = ()
    preload: tuple[str, ...] = ()
    allocator: str = "steady"
    tree: Tree | None = None
    tree_holds_torch: bool = False
    libraries: tuple[str, ...] = ()  # that built-in models need; preloaded if they are installed

    @property
    def template(self) -> Side:
        """What its template must be. Trees share one when it imports nothing from them."""
        if self.tree is None or self.preload or self.libraries or self.tree_holds_torch:
            return self
        outside = tuple(path for path in self.pythonpath if not is_inside(path, self.tree.root))
        return Side(self.python, self.env, outside, (), self.allocator)


@dataclass(frozen=True)
class Cell:
    id: str
    full_id: str  # with every axis written out, for filters
    benchmark: str
    workload: Workload
    fuser: Fuser
    timeout_s: float = 300.0
    memory_limit_bytes: int | None = None
    check: bool = True
    tolerance: float | None = None
    min_snr_db: float | None = None

    def identity(self) -> dict[str, Any]:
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
        }


@dataclass(frozen=True)
class Skip:
    by: str
    reason: str


@dataclass(frozen=True)
class Member:
    cell: Cell
    side: Side
    skip: Skip | None = None


@dataclass(frozen=True)
class Stopping:
    quick: bool = False  # one replicate, and so no interval
    precision: float = 0.02
    budget_s: float = 30.0
    # With a threshold, a pair is timed until it is clearly over or under it, not to a precision.
    threshold: float | None = None
    cells: int = 1  # that are judged together, and so share the risk of a false alarm


@dataclass(frozen=True)
class Group:
    """Members that are timed together. Each after the first is compared with the first."""

    members: tuple[Member, ...]
    stopping: Stopping = Stopping()
    extra_passes: tuple[str, ...] = ()
