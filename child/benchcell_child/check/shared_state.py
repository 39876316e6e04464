"""Passes a model's weights and inputs to another child, so that both compute on the same ones."""

from __future__ import annotations

from pathlib import Path

import torch

from ..cell.model import BuiltModel
from ..failures import BadModel
from ..state import layouts
from ..state.snapshot import load, save


def _parts(built: BuiltModel) -> list[torch.Tensor]:
    return [part for tensor in built.tensors().values() for part in layouts.parts(tensor)]


def save_state(built: BuiltModel, folder: str) -> None:
    save([part.to("cpu", copy=True) for part in _parts(built)], Path(folder, "state"))


def load_state(built: BuiltModel, folder: str) -> None:
    """Overwrites the model's weights and inputs with those that another process saved."""
    parts, saved = _parts(built), load(Path(folder, "state"))
    if [part.shape for part in parts] != [values.shape for values in saved]:
        raise BadModel("the shapes of the weights or inputs differ between processes")
    for part, values in zip(parts, saved):
        layouts.write(part, values)
