"""A model with its inputs, ready to be given to a fuser."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from ..contract.workload import Workload
from ..failures import UnsupportedHere
from ..recipes.serving import arguments_of
from ..state import layouts, nested
from ..state.holdings import Holdings
from ..state.walk import Slot, distinct, fixed, walk


@dataclass(frozen=True)
class BuiltModel:
    """What a factory made, on the cell's device and in its dtype."""

    model: Any
    # The sets of inputs that calls cycle through. Each is a tensor, a tuple or a dict of keywords.
    samples: tuple[Any, ...]
    holdings: Holdings
    work: dict[str, float]  # the bytes, flops and items of a call, where they are declared
    workload: Workload
    checked_samples: int | None = None  # how many the output check tries, if not all
    reset: Callable[[], object] | None = None  # called before each call, outside the timer
    dynamic_dims: Mapping[str, list[int]] = field(default_factory=dict)  # by the input's path
    unit: str = "items"  # what the items in `work` are
    computed_keywords: tuple[str, ...] = ()  # the inputs that the model itself computed
    evidence: Mapping[str, Any] = field(default_factory=dict)  # about the model, for its record
    score: Callable[[list[Any]], Any] | None = None
    free_dims: Mapping[str, list[int]] = field(default_factory=dict)  # though the samples agree
    is_opaque: bool = False  # whether it is only called, and what it holds is left alone

    @property
    def inputs(self) -> Any:
        """The first sample, which is the example that a fuser is given."""
        return self.samples[0]

    def with_inputs(self, inputs: Any) -> BuiltModel:
        """Returns the same model with this one sample."""
        return replace(self, samples=(inputs,))

    @property
    def modules(self) -> tuple[torch.nn.Module, ...]:
        """The model, or the modules that it holds."""
        return tuple(self.holdings.modules.values())

    def is_computed(self, path: str) -> bool:
        """Whether this path is in an input that the model computed, such as a key-value cache."""
        return any(re.match(rf"input\.{key}\b", path) for key in self.computed_keywords)

    def every_dim(self) -> dict[str, list[int]]:
        """Returns each input's dimensions that can be dynamic. A size of 1 cannot."""
        inputs = nested.tensors(self.inputs, "input")
        return {
            path: [dim for dim, size in enumerate(tensor.shape) if size > 1]
            for path, tensor in inputs.items()
        }

    def varying_dims(self) -> Mapping[str, list[int]]:
        """Returns the dimensions that a compiler must treat as dynamic."""
        dims = {path: set(marked) for path, marked in self.dynamic_dims.items()}
        for path, free in self.free_dims.items():
            dims.setdefault(path, set()).update(free)
        first, *others = (nested.tensors(sample, "input") for sample in self.samples)
        for other in others:
            for path in first.keys() & other.keys():
                if differing := layouts.differing_dims(first[path], other[path]):
                    dims.setdefault(path, set()).update(differing)
        return {path: sorted(dims[path]) for path in sorted(dims)}

    @property
    def args(self) -> tuple[Any, ...]:
        return arguments_of(self.inputs)[0]

    @property
    def kwargs(self) -> dict[str, Any]:
        return arguments_of(self.inputs)[1]

    def slots(self) -> list[Slot]:
        """Returns every place in which the model holds something now."""
        if self.is_opaque:
            return []
        return walk(self.model, self.holdings.modules, self.holdings.optimizers)

    def weights(self) -> dict[str, torch.Tensor]:
        return self.holdings.weights()

    def tensors(self) -> dict[str, torch.Tensor]:
        """Returns every tensor and NumPy array that a call reads, by name, weights first.

        Inputs that the model computed are left out. They follow from the rest, but their rounding
        depends on the threads and on the version of the code.
        """
        slots = [*(fixed(*weight) for weight in self.weights().items()), *self.slots()]
        for i, sample in enumerate(self.samples):
            for path, value in nested.leaves(sample, "input").items():
                if not self.is_computed(path):
                    slots.append(fixed(f"samples[{i}]{path[5:]}" if i else path, value))
        arrays = distinct((x for x in slots if layouts.as_tensor(x.get()) is not None), object)
        return {name: x for name in arrays if (x := layouts.as_tensor(arrays[name])) is not None}

    def trainable_weights(self) -> dict[str, torch.Tensor]:
        return {name: w for name, w in self.weights().items() if w.requires_grad and w.is_leaf}

    def autocast(self, cache: bool = True) -> contextlib.AbstractContextManager[Any]:
        """Returns the autocast context of an `amp-` dtype, or a context that does nothing."""
        if not self.workload.autocasts:
            return contextlib.nullcontext()
        kind = torch.device(self.workload.device).type
        return torch.autocast(kind, torch_dtype(self.workload.dtype), cache_enabled=cache)


def cast_dtype(workload: Workload) -> torch.dtype | None:
    """Returns the dtype that weights and inputs get, or None if they keep their own."""
    keeps_own = workload.dtype == "native" or workload.autocasts
    return None if keeps_own else torch_dtype(workload.dtype)


def torch_dtype(name: str) -> torch.dtype:
    dtype = getattr(torch, name.removeprefix("amp-"), None)
    if not isinstance(dtype, torch.dtype):
        raise UnsupportedHere(f"torch {torch.__version__} has no dtype {name}")
    return dtype
