"""Gives lazy modules, such as `nn.LazyLinear`, their weights before anything else reads them."""

from __future__ import annotations

import torch
from torch.nn.parameter import is_lazy

from .build import seed_everything
from .inputs import Inputs
from .model import BuiltModel


def initialise_lazy_modules(built: BuiltModel) -> BuiltModel:
    """Calls the model once if it has lazy weights, so that they are the same under every fuser."""
    arguments = (*built.args, *built.kwargs.values())
    modules = [x for x in (*built.modules, *arguments) if isinstance(x, torch.nn.Module)]
    if any(is_lazy(x) for module in modules for x in (*module.parameters(), *module.buffers())):
        inputs = Inputs(built)
        inputs.restore()
        seed_everything(built.workload.seed)
        with torch.set_grad_enabled(built.workload.step.grad), built.autocast(cache=False):
            built.model(*built.args, **built.kwargs)
        inputs.find_changes()
        inputs.restore()
    return built
