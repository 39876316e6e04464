"""Turns on torch's deterministic mode, whose public switch takes seconds to import inductor."""

from __future__ import annotations

from .names import lookup


def fill_empty_tensors() -> None:
    """Makes `torch.empty` give NaN, or the largest integer, on any device. Torch 2.0 does not."""
    lookup("torch._C:_set_deterministic_algorithms")(True, warn_only=True)
