"""What the `build` function of a built-in model is given, and what it returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from ..contract.modes import Mode


@dataclass(frozen=True)
class BuildContext:
    """The settings of the cell that a built-in model is built for."""

    mode: Mode
    device: torch.device
    dtype: torch.dtype | None  # None if the cell's dtype is `native` or an autocast one
    files: Mapping[str, str]  # the real path of each file that the shape names
    download: bool = False  # whether it may use the network, which no timed child does
    cache_bytes: int = 0  # how much data the device's caches may hold
    texts: tuple[str, ...] = ()  # the lines of the file that the shape's `texts` names


@dataclass(frozen=True)
class FactoryResult:
    """A model and its inputs, as a factory made them."""

    model: Any
    inputs: Any
    work: dict[str, float] = field(default_factory=dict)  # "bytes", "flops" and "items" of a call
    samples: tuple[Any, ...] = ()  # if given, calls cycle through these sets of inputs
    reset: Callable[[], object] | None = None
    checked_samples: int | None = None  # how many the output check tries, if not all
    # Whether the factory has put each tensor where it belongs. Some must stay on the CPU.
    placed: bool = False
    unit: str = "items"  # what the items are
    evidence: dict[str, Any] = field(default_factory=dict)  # about the model, for its record
    score: Callable[[list[Any]], Any] | None = None  # of the samples' outputs; higher is better
    free_dims: Mapping[str, list[int]] = field(default_factory=dict)  # though the samples agree
    # Returns further keywords that the model itself computes, such as a key-value cache. It is
    # called once the model is on its device and in its dtype.
    compute_inputs: Callable[[], dict[str, Any]] | None = None
