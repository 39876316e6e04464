"""A model with its inputs, ready to be given to a fuser."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from ..contract.workload import Workload
from ..failures import UnsupportedHere
from ..tensors import nested


@dataclass(frozen=True)
class BuiltModel:
    """What a factory made, on the cell's device and in its dtype."""

    model: Any
    inputs: Any  # as the factory gave them: a tensor, a tuple, or a dict of keywords
    modules: tuple[torch.nn.Module, ...]  # the model, or the modules that a function holds
    held: tuple[torch.Tensor, ...]  # tensors that a function holds outside any module
    work: dict[str, float]  # the bytes, flops and items of a call, where they are declared
    workload: Workload
    more_inputs: tuple[Any, ...] = ()  # of other sizes; the timed calls cycle through them
    reset: Callable[[], object] | None = None  # called before each call, outside the timer
    dynamic_dims: Mapping[str, list[int]] = field(default_factory=dict)  # by the input's path
    optimizers: tuple[torch.optim.Optimizer, ...] = ()  # the model's own
    unit: str = "items"  # what the items in `work` are
    computed_keywords: tuple[str, ...] = ()  # the inputs that the model itself computed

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
        return self.every_dim() if self.more_inputs else self.dynamic_dims

    @property
    def args(self) -> tuple[Any, ...]:
        if isinstance(self.inputs, Mapping):
            return ()
        return tuple(self.inputs) if type(self.inputs) in (tuple, list) else (self.inputs,)

    @property
    def kwargs(self) -> dict[str, Any]:
        return dict(self.inputs) if isinstance(self.inputs, Mapping) else {}

    def weights(self) -> dict[str, torch.Tensor]:
        """Returns the parameters, buffers and held tensors, each once, by name.

        Those of a lazy module are left out until a call has given them their shapes.
        """
        named = [(f"tensor {i}", tensor) for i, tensor in enumerate(self.held)]
        for i, module in enumerate(self.modules):
            prefix = str(i) if len(self.modules) > 1 else ""
            named += [*module.named_parameters(prefix), *module.named_buffers(prefix)]
        named = [(name, tensor) for name, tensor in named if not is_lazy(tensor)]
        by_id = {id(tensor): (name, tensor) for name, tensor in named}  # tied weights count once
        return dict(by_id.values())

    def trainable_weights(self) -> dict[str, torch.Tensor]:
        return {name: w for name, w in self.weights().items() if w.requires_grad and w.is_leaf}

    def autocast(self, cache: bool = True) -> contextlib.AbstractContextManager[Any]:
        """Returns the autocast context of an `amp-` dtype, or a context that does nothing."""
        if not self.workload.dtype.startswith("amp-"):
            return contextlib.nullcontext()
        kind = torch.device(self.workload.device).type
        return torch.autocast(kind, torch_dtype(self.workload.dtype), cache_enabled=cache)


def cast_dtype(workload: Workload) -> torch.dtype | None:
    """Returns the dtype that weights and inputs get, or None if they keep their own."""
    keeps_own = workload.dtype == "native" or workload.dtype.startswith("amp-")
    return None if keeps_own else torch_dtype(workload.dtype)


def torch_dtype(name: str) -> torch.dtype:
    dtype = getattr(torch, name.removeprefix("amp-"), None)
    if not isinstance(dtype, torch.dtype):
        raise UnsupportedHere(f"torch {torch.__version__} has no dtype {name}")
    return dtype
