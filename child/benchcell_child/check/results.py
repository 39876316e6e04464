"""The results of one call, copied into a form that any two children can compare."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from ..state import layouts, nested, objects
from ..state.contents import dense

_LARGEST_DENSE = 1 << 22  # elements; a larger sparse tensor is compared by its indices and values
WEIGHTS = "weights"  # the family of the changes to trainable weights


class Kind(enum.Enum):
    """What a result of a call is."""

    OUTPUT = enum.auto()
    WRITTEN_INPUT = enum.auto()
    GRADIENT = enum.auto()
    CHANGE = enum.auto()  # what a training step adds to a weight, a buffer or other state

    @property
    def is_from_backward(self) -> bool:
        """Whether it may come from a backward pass, and so hold nothing but rounding noise."""
        return self in (Kind.GRADIENT, Kind.CHANGE)


class Storage(enum.Enum):
    """How an output tensor's values lie in memory."""

    CONTIGUOUS = enum.auto()
    STRIDED = enum.auto()  # in memory of its own, or in a layout that has no strides
    VIEW_OF_INPUT = enum.auto()  # and not contiguous
    EXPANDED = enum.auto()


def storage_of(output: torch.Tensor, inputs: Iterable[torch.Tensor]) -> Storage:
    if not layouts.is_ordinary(output):
        return Storage.STRIDED
    if output.is_contiguous():
        return Storage.CONTIGUOUS
    if layouts.may_overlap(output):
        return Storage.EXPANDED
    is_view = any(layouts.shares_storage(output, tensor) for tensor in inputs)
    return Storage.VIEW_OF_INPUT if is_view else Storage.STRIDED


class Key(NamedTuple):
    """Names one result: an output or an input by its path, or a gradient by its tensor's name."""

    kind: Kind
    path: str
    family: str = ""  # changes of one family have one scale, as all gradients have

    def __str__(self) -> str:
        if self.kind is Kind.CHANGE:
            return f"the step's change to {self.path}"
        return f"gradient of {self.path}" if self.kind is Kind.GRADIENT else self.path


def optimizer_state_key(state: str, weight: str) -> Key:
    """Names the change to one of the tensors that an optimiser keeps for a weight."""
    return Key(Kind.CHANGE, f"the optimiser's `{state}` for {weight}", state)


@dataclass
class Results:
    """Each value is a dense tensor on the CPU, a text that must be equal, or `Opaque`."""

    values: dict[Key, Any] = field(default_factory=dict)
    custom_types: set[str] = field(default_factory=set)  # see `nested.custom_types`
    named_paths: dict[str, str] = field(default_factory=dict)  # with named tuples' field names
    storage: dict[str, Storage] = field(default_factory=dict)  # of each output tensor
    without_gradient: set[str] = field(default_factory=set)  # their gradients are given as zeros
    inputs: tuple[str, ...] = ()  # the path of each input tensor
    aliases: dict[str, str] = field(default_factory=dict)  # the input whose memory an output shares
    overwritten: set[str] = field(default_factory=set)  # the inputs that the call wrote to

    def add(self, kind: Kind, path: str, value: Any) -> None:
        is_sparse = isinstance(value, torch.Tensor) and layouts.is_sparse(value)
        if is_sparse and value.numel() > _LARGEST_DENSE:
            entries = value.detach().to_sparse_coo().coalesce()
            self.add(kind, f"{path}.shape", repr(value.shape))
            self.add(kind, f"{path}.indices", entries.indices())
            self.add(kind, f"{path}.values", entries.values())
        else:
            self.values[Key(kind, path)] = _comparable(value)

    def has_output(self) -> bool:
        """Whether the call returned something or, in mode `call`, left something to compare."""
        kinds = {key.kind for key in self.values}
        left = (x.any() for key, x in self.tensors().items() if key.kind.is_from_backward)
        return Kind.OUTPUT in kinds or (Kind.CHANGE in kinds and any(left))

    def tensors(self) -> dict[Key, torch.Tensor]:
        return {key: x for key, x in self.values.items() if isinstance(x, torch.Tensor)}


def _comparable(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return dense(value).clone()
    if isinstance(value, nested.Opaque):
        return value
    if isinstance(value, (set, frozenset)):
        readable = all(isinstance(item, (*objects.SCALARS, tuple)) for item in value)
        return repr(sorted(map(repr, value))) if readable else nested.Opaque(type(value).__name__)
    if type(value) in (bool, int, float, complex):
        with contextlib.suppress(RuntimeError, ValueError, OverflowError):  # a huge integer
            return torch.tensor(value)
    if isinstance(value, (*objects.SCALARS, bytearray)) and type(value).__module__ != "numpy":
        return repr(value)
    return _from_array(value)


def _from_array(value: Any) -> Any:
    """Converts anything that NumPy can read, such as an image or a data frame."""
    try:
        import numpy

        array = numpy.array(value, order="C")
    except Exception:
        return nested.Opaque(type(value).__qualname__)
    if array.dtype.kind == "u" and array.itemsize > 1:  # older torch has no such dtypes
        array = array.astype("int64")
    if array.dtype.kind in "biufc":
        return torch.from_numpy(array.astype(array.dtype.newbyteorder("=")))
    if array.dtype.kind != "O" or all(isinstance(item, objects.SCALARS) for item in array.flat):
        return repr(array.tolist())
    return nested.Opaque(type(value).__qualname__)
