"""The weights and inputs of a built model, so that the reference can use a timed child's own."""

from __future__ import annotations

from pathlib import Path

import torch

from ..building.captured_weights import captured_objects
from ..building.model import BuiltModel
from ..calls.inputs import tensor_view
from ..failures import BadModel
from ..tensors import layouts, nested
from .results import load, save


def tensors_of(built: BuiltModel) -> list[torch.Tensor]:
    """Returns every tensor and NumPy array that a call reads, in the same order in any process."""
    parts = [part for module in built.modules for part in module.modules()]
    values = [
        *built.weights().values(),
        *(value for part in parts for value in vars(part).values()),
        *captured_objects(built.model),
        *nested.leaves(built.inputs, "input").values(),
    ]
    distinct = {id(value): value for value in values}.values()
    views = [x if isinstance(x, torch.Tensor) else tensor_view(x) for x in distinct]
    return [tensor for tensor in views if tensor is not None]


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
