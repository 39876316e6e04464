"""The contents of narrow.json: what `narrow` found for each cell."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ..masking import masked_data
from .folder import NARROW


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How one way of compiling did against eager."""

    status: str = "ok"
    speedup: float | None = None
    speedup_interval: tuple[float, float] | None = None
    time_s: float | None = None
    eager_s: float | None = None
    reason: str | None = None

    @property
    def lost_s(self) -> float:
        """The time that it adds to eager's call. It follows from the speed-up, which is precise."""
        return self.eager_s * (1 / self.speedup - 1) if self.eager_s and self.speedup else 0.0


@dataclass(frozen=True, kw_only=True)
class Remedy:
    """A change under which the whole model passed the output check."""

    change: str
    code: str
    speedup: float  # over eager
    speedup_interval: tuple[float, float] | None = None


@dataclass(frozen=True, kw_only=True)
class Narrowed:
    """What was found for one cell. docs/results.md has each field."""

    id: str
    finding: str
    speedup: float | None = None
    stage: str | None = None
    operators: list[str] = field(default_factory=list)
    locations: list[str] = field(default_factory=list)
    remedies: list[Remedy] = field(default_factory=list)
    reproducer: str | None = None
    report: str | None = None
    ablation: dict[str, Outcome] = field(default_factory=dict)  # by torch.compile's backend
    operator_count: int = 0  # of the whole model
    in_backward: bool = False
    subgraph: str | None = None  # its source
    subgraph_outcome: Outcome | None = None
    repeats: int = 1  # how many such subgraphs the model has
    lost_share: float | None = None  # their loss, as a share of the whole model's
    fixed_cost_s: float | None = None
    pays_from: str | None = None  # a size, if the loss is a fixed cost
    grows_from: str | None = None  # or else a size at which another loss has appeared
    largest_tried: str | None = None
    reproduces: bool | None = None  # in a new process
    imports_model: bool = False  # whether the reproducer needs the model's file
    compilations: int = 0  # of subgraphs, in the search
    doubt: str | None = None  # why it is not narrowed further
    finished: bool = False

    @property
    def is_narrowed(self) -> bool:
        return bool(self.operators or self.locations or self.fixed_cost_s)


def read_narrowed(folder: Path, notice: Callable[[str], None]) -> list[Narrowed] | None:
    """Reads a folder's narrow.json. Returns None if there is none, or if it is damaged."""
    import msgspec  # here, so that commands that read no results do not wait for the import

    path = folder / NARROW
    if not path.exists():
        return None
    try:
        return msgspec.convert(masked_data(json.loads(path.read_bytes())), list[Narrowed])
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        notice(f"{path} is left out, because it cannot be read ({error})")
        return None
