"""The group, which is the only unit of work, and the values that it is made of."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from benchcell_child.protocol import Fuser, Workload


@dataclass(frozen=True)
class Side:
    """An interpreter and its environment. Each side has a template of its own."""

    python: str
    env: tuple[tuple[str, str], ...] = ()
    pythonpath: tuple[str, ...] = ()
    preload: tuple[str, ...] = ()
    allocator: str = "steady"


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
            "dynamic": "static",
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


@dataclass(frozen=True)
class Group:
    """Members that are timed together. Each after the first is compared with the first."""

    members: tuple[Member, ...]
    stopping: Stopping = Stopping()
