"""The weights and inputs of a built model, so that the reference can use a timed child's own."""

from __future__ import annotations

from pathlib import Path

import torch

from ..building.model import BuiltModel
from ..cell.state import tensors_of
from ..failures import BadModel
from ..tensors import layouts
from .results import load, save


def state_file(folder: str) -> Path:
    return Path(folder, "state")


def _parts(built: BuiltModel) -> list[torch.Tensor]:
    return [part for tensor in tensors_of(built) for part in layouts.parts(tensor)]


def save_state(built: BuiltModel, folder: str) -> None:
    save([part.to("cpu", copy=True) for part in _parts(built)], state_file(folder))


def load_state(built: BuiltModel, folder: str) -> None:
    """Overwrites the model's weights and inputs with those that another process saved."""
    parts, saved = _parts(built), load(state_file(folder))
    if [part.shape for part in parts] != [values.shape for values in saved]:
        raise BadModel("the shapes of the weights or inputs differ between processes")
    for part, values in zip(parts, saved):
        layouts.write(part, values)
