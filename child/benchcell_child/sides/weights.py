"""Gives a model the weights and inputs that a process of the base has saved.

Trainable parameters and inputs are data. Any other tensor is data only if it was drawn at random.
The rest hold masks, tables and constants, and a change to those is a change of code.
"""

from __future__ import annotations

import contextlib
import enum
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import torch

from ..cell.model import BuiltModel
from ..fusers.quantization import ArgumentRecorder
from ..state import layouts, nested
from ..state.contents import digest
from .alignment import pair_names


class Role(enum.Enum):
    """What a tensor is to its model."""

    PARAMETER = enum.auto()
    INPUT = enum.auto()
    COMPUTED_INPUT = enum.auto()  # such as a key-value cache, which follows from the weights
    BUFFER = enum.auto()
    OTHER = enum.auto()  # such as a frozen parameter, an attribute, or a variable in a closure


class Held(NamedTuple):
    """One tensor of a model, as the dense parts that can be written to."""

    role: Role
    parts: list[torch.Tensor]
    digest: int

    @property
    def shapes(self) -> tuple[torch.Size, ...]:
        return tuple(part.shape for part in self.parts)


Tensors = dict[str, Held]


def tensors_of(built: BuiltModel) -> Tensors:
    """Returns every tensor that a call reads, by name."""
    buffers = {id(buffer) for module in built.modules for buffer in module.buffers()}
    inputs = nested.tensors(built.inputs, "input")
    computed = {path: tensor for path, tensor in inputs.items() if built.is_computed(path)}

    def role(name: str, tensor: torch.Tensor) -> Role:
        if name.startswith(("input.", "input[", "samples[")) or name == "input":
            return Role.COMPUTED_INPUT if name in computed else Role.INPUT
        if isinstance(tensor, torch.nn.Parameter) and tensor.requires_grad:
            return Role.PARAMETER
        return Role.BUFFER if id(tensor) in buffers else Role.OTHER

    return {
        name: Held(role(name, tensor), layouts.parts(tensor), digest([tensor]))
        for name, tensor in (built.tensors() | computed).items()
    }


def order_of_use(built: BuiltModel) -> list[str]:
    """Calls the model, and returns the names of its tensors in the order in which it uses them."""
    names = {id(tensor): name for name, tensor in built.tensors().items()}
    with ArgumentRecorder() as recorder, built.autocast(), contextlib.suppress(Exception):
        built.model(*built.args, **built.kwargs)
    return [names[key] for key in recorder.argument_ids if key in names]


def in_order(tensors: Tensors, names: list[str]) -> Tensors:
    return {name: tensors[name] for name in names if name in tensors} | tensors


@dataclass(frozen=True)
class Transfer:
    """What came of giving the head the base's weights and inputs."""

    base_names: dict[str, str]  # by the head's name
    changed_any: bool
    obstacle: str | None  # why the sides may still have other weights


def take_all(own: Tensors, saved: Tensors) -> None:
    """Overwrites a model's tensors with those of another process that ran the same code."""
    for name, held in own.items():
        if name in saved and saved[name].shapes == held.shapes:
            _overwrite(held, saved[name])


def take_data(head: Tensors, base: Tensors, drawn: Collection[str], is_seeded: bool) -> Transfer:
    """Overwrites the head's data with the base's. `drawn` names the base's random tensors."""
    names = pair_names(*({name: x.shapes for name, x in side.items()} for side in (base, head)))
    is_data = {
        name: held.role in (Role.PARAMETER, Role.INPUT) or name in drawn
        for name, held in base.items()
    }
    differing = {
        old: head[new]
        for new, old in names.items()
        if is_data[old] and head[new].digest != base[old].digest
    }
    # If nothing else has moved, it is not the random numbers that changed these, but the code.
    if is_seeded and all(base[old].role in (Role.BUFFER, Role.COMPUTED_INPUT) for old in differing):
        differing = {}
    for old, held in differing.items():
        _overwrite(held, base[old])
    paired = set(names.values())
    gone = {name: held for name, held in base.items() if is_data[name] and name not in paired}
    new = [held for name, held in head.items() if name not in names]
    obstacle = None
    if gone and _may_be_rearranged(list(gone.values()), new):
        obstacle = f"the head holds {next(iter(gone))} in another form"
    elif unwritable := [old for old, held in differing.items() if not held.parts]:
        obstacle = f"{unwritable[0]} differs too, and cannot be copied"
    return Transfer(names, bool(differing), obstacle)


def _overwrite(own: Held, saved: Held) -> None:
    if own.digest != saved.digest:  # an equal one may be a read-only data set
        for part, values in zip(own.parts, saved.parts):
            layouts.write(part, values)


def _may_be_rearranged(gone: list[Held], new: list[Held]) -> bool:
    """Whether the new tensors could be the old ones, joined, split, transposed or renamed."""

    def size(tensors: list[Held]) -> int:
        return sum(math.prod(shape) for held in tensors for shape in held.shapes)

    roles = {held.role for held in gone}
    if size(gone) in (size(new), size([held for held in new if held.role in roles])):
        return True
    return {held.shapes for held in gone} <= {held.shapes for held in new}
