"""Sorts what the walk of a model finds into modules, other tensors and optimisers."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch.nn.parameter import is_lazy

from .walk import distinct, walk


class Holdings(NamedTuple):
    """What a model is made of. Each part is under the name by which the model's code reaches it."""

    modules: dict[str, torch.nn.Module]  # without their submodules
    tensors: dict[str, torch.Tensor]  # those outside any module
    optimizers: tuple[torch.optim.Optimizer, ...] = ()

    @classmethod
    def of(cls, model: Any, inputs: Any = ()) -> Holdings:
        """Walks a model. The modules and optimisers among `inputs` count as the model's."""
        passed = distinct(walk(inputs), (torch.nn.Module, torch.optim.Optimizer))
        slots = walk(model, passed)
        modules = distinct(slots, torch.nn.Module)
        inner = {id(child) for module in modules.values() for child in module.children()}
        in_modules = {id(slot.get()) for slot in slots if slot.in_module}
        tensors = distinct(slots, torch.Tensor)
        return cls(
            {name: module for name, module in modules.items() if id(module) not in inner},
            {name: tensor for name, tensor in tensors.items() if id(tensor) not in in_modules},
            tuple(distinct(slots, torch.optim.Optimizer).values()),
        )

    def weights(self) -> dict[str, torch.Tensor]:
        """Returns the parameters, buffers and tensors outside modules, each once, by name.

        Those of a lazy module are left out until a call has given them their shapes.
        """
        named = list(self.tensors.items())
        for name, module in self.modules.items():
            prefix = name if len(self.modules) > 1 else ""
            named += [*module.named_parameters(prefix), *module.named_buffers(prefix)]
        weights: dict[str, torch.Tensor] = {}
        for name, tensor in {id(x): (name, x) for name, x in named if not is_lazy(x)}.values():
            weights[f"{name} ({len(weights)})" if name in weights else name] = tensor
        return weights

    def without(self, other: Holdings) -> Holdings:
        """Returns the modules and tensors that `other` does not have too."""
        shared = {id(part) for module in other.modules.values() for part in module.modules()}
        shared |= set(map(id, other.weights().values()))
        return Holdings(
            {name: module for name, module in self.modules.items() if id(module) not in shared},
            {name: tensor for name, tensor in self.tensors.items() if id(tensor) not in shared},
        )
