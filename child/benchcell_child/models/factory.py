"""What the `build` function of a built-in model is given, and what it returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch


@dataclass(frozen=True)
class BuildContext:
    """What a built-in model is told of its cell."""

    mode: str
    device: torch.device
    dtype: torch.dtype | None  # None where the cell names none
    files: Mapping[str, str]


@dataclass(frozen=True)
class FactoryResult:
    model: Any
    inputs: Any
    work: dict[str, float] = field(default_factory=dict)
    more_inputs: tuple[Any, ...] = ()  # of other sizes; the timed calls take each in turn
