"""Builds a workload's model and inputs, on its device and in its dtype."""

from __future__ import annotations

import importlib
import inspect
import math
import numbers
import random
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch

from ..contract.model_catalogue import model_entry
from ..contract.workload import Workload
from ..devices import Device
from ..failures import BadModel
from ..models.factory import BuildContext, FactoryResult
from ..tensors import nested
from ..user_code import loading
from .captured_weights import captured_weights
from .model import BuiltModel, torch_dtype


def seed_everything(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)


def build(workload: Workload, device: Device) -> BuiltModel:
    seed_everything(workload.seed)  # for weights that a file makes as it is imported
    dtype = None
    if workload.dtype != "native" and not workload.dtype.startswith("amp-"):
        dtype = torch_dtype(workload.dtype)
    given: dict[str, Any] = {}
    if entry := model_entry(workload.model):
        family = importlib.import_module(f"..models.{entry.module}", __package__)
        setting = BuildContext(workload.mode, device.torch_device, dtype, workload.files)
        result = family.build(workload.model, setting, **full_shape(workload))
    else:
        factory = loading.load_function(workload.model, workload.folder)
        given = _asked_for(factory, device.torch_device, dtype)
        seed_everything(workload.seed)
        result = _unpack(factory(**workload.shape, **given))
    built = BuiltModel(
        result.model,
        result.inputs,
        *captured_weights(result.model),
        result.work,
        workload,
        result.more_inputs,
    )
    _refuse_other_accelerators(built, device.torch_device)
    if "device" not in given and device.torch_device.type != "cpu":
        built = convert(built, lambda tensor: tensor.to(device.torch_device))
    if "dtype" not in given and dtype is not None:
        built = cast(built, dtype)
    _confirm_labels(built, device.torch_device, dtype)
    for module in built.modules:
        if hasattr(module, "training"):  # a frozen TorchScript module has no mode
            module.train(workload.mode != "eval")
    return built


def full_shape(workload: Workload) -> dict[str, Any]:
    entry = model_entry(workload.model)
    return {**(entry.shape if entry else {}), **workload.shape}


def _asked_for(
    factory: Callable[..., Any], device: torch.device, dtype: torch.dtype | None
) -> dict[str, Any]:
    parameters = inspect.signature(factory).parameters
    given: dict[str, Any] = {"device": device} if "device" in parameters else {}
    if "dtype" in parameters and (dtype or parameters["dtype"].default is inspect.Parameter.empty):
        given["dtype"] = dtype or torch.get_default_dtype()
    return given


def _unpack(result: Any) -> FactoryResult:
    if (
        not isinstance(result, (tuple, list))
        or len(result) not in (2, 3)
        or not callable(result[0])
    ):
        raise BadModel(
            f"the factory returned a {type(result).__name__}; it must return (model, inputs), "
            "where the model is a module or a function"
        )
    work = result[2] if len(result) == 3 else {}
    if not isinstance(work, Mapping) or not all(
        key in ("bytes", "flops") and isinstance(n, numbers.Real) and 0 <= float(n) < math.inf
        for key, n in work.items()
    ):
        raise BadModel("the factory's third item must be like {'bytes': 4096, 'flops': 1024}")
    inputs = () if result[1] is None else result[1]
    return FactoryResult(result[0], inputs, {key: float(n) for key, n in work.items()})


def convert(built: BuiltModel, change: Callable[[torch.Tensor], torch.Tensor]) -> BuiltModel:
    """Applies `change` to the weights, in place, and to the inputs."""

    def as_leaf(tensor: torch.Tensor) -> torch.Tensor:
        changed = change(tensor)
        if changed is tensor:
            return tensor
        return changed.detach().requires_grad_(tensor.requires_grad)

    for module in built.modules:
        module._apply(change)  # what Module.to calls, in torch 2.0 to 2.14
        for part in module.modules():
            loose = {k: v for k, v in vars(part).items() if type(v) is torch.Tensor}
            vars(part).update({name: as_leaf(tensor) for name, tensor in loose.items()})
    for tensor in built.held:
        tensor.data = change(tensor.data)
    return replace(built, inputs=nested.map_tensors(built.inputs, as_leaf))


def cast(built: BuiltModel, dtype: torch.dtype) -> BuiltModel:
    return convert(built, lambda t: t.to(dtype) if t.is_floating_point() else t)


def _all_tensors(built: BuiltModel) -> list[torch.Tensor]:
    return [*built.weights().values(), *nested.tensors(built.inputs).values()]


def _refuse_other_accelerators(built: BuiltModel, device: torch.device) -> None:
    for tensor in _all_tensors(built):
        if tensor.device.type not in ("cpu", device.type):
            raise BadModel(
                f"the model put itself on {tensor.device}, but the cell's device is {device}; "
                f"set `devices: [{tensor.device.type}]`"
            )


def _confirm_labels(built: BuiltModel, device: torch.device, dtype: torch.dtype | None) -> None:
    """A factory that ignores its `device` or `dtype` would get a time under the wrong label."""
    found = _all_tensors(built)
    if found and not any(tensor.device.type == device.type for tensor in found):
        raise BadModel(f"no weight or input is on {device}; use the factory's `device` parameter")
    if found and dtype is not None and not any(tensor.dtype == dtype for tensor in found):
        raise BadModel(f"no weight or input is {dtype}; have the factory take and use `dtype`")
