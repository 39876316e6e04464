"""Builds a workload's model and inputs, on its device and in its dtype."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import math
import numbers
import random
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from . import sources, trees
from .devices import Device
from .holdings import holdings
from .model_catalogue import model_entry
from .protocol import Workload
from .refusals import Unavailable, Unusable


@dataclass(frozen=True)
class Setting:
    """What a built-in model is told of its cell."""

    mode: str
    device: torch.device
    dtype: torch.dtype | None  # None where the cell names none
    files: Mapping[str, str]


@dataclass(frozen=True)
class Built:
    model: Any
    inputs: Any
    work: dict[str, float] = field(default_factory=dict)
    more_inputs: tuple[Any, ...] = ()  # of other sizes; the timed calls take each in turn


@dataclass(frozen=True)
class Subject:
    model: Any
    inputs: Any  # as the factory gave them: a tensor, a tuple, or a dict of keywords
    modules: tuple[torch.nn.Module, ...]  # the model, or the modules that a function holds
    held: tuple[torch.Tensor, ...]  # tensors that a function holds outside any module
    work: dict[str, float]
    workload: Workload
    more_inputs: tuple[Any, ...] = ()
    dynamic_dims: Mapping[str, list[int]] = field(default_factory=dict)  # by the input's path

    def every_dim(self) -> dict[str, list[int]]:
        """Those that can be dynamic: compilers treat a size of 1 as a constant."""
        inputs = trees.tensors(self.inputs, "input")
        return {path: [d for d, n in enumerate(x.shape) if n > 1] for path, x in inputs.items()}

    def varying_dims(self) -> Mapping[str, list[int]]:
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
        """Parameters, buffers and held tensors, each once."""
        named = [(f"tensor {i}", tensor) for i, tensor in enumerate(self.held)]
        for i, module in enumerate(self.modules):
            prefix = str(i) if len(self.modules) > 1 else ""
            named += [*module.named_parameters(prefix), *module.named_buffers(prefix)]
        return dict({id(tensor): (name, tensor) for name, tensor in named}.values())

    def autocast(self, cache: bool = True) -> contextlib.AbstractContextManager[Any]:
        if not self.workload.dtype.startswith("amp-"):
            return contextlib.nullcontext()
        kind = torch.device(self.workload.device).type
        return torch.autocast(kind, torch_dtype(self.workload.dtype), cache_enabled=cache)


def torch_dtype(name: str) -> torch.dtype:
    dtype = getattr(torch, name.removeprefix("amp-"), None)
    if not isinstance(dtype, torch.dtype):
        raise Unavailable(f"torch {torch.__version__} has no dtype {name}")
    return dtype


def seed_everything(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)


def build(workload: Workload, device: Device) -> Subject:
    seed_everything(workload.seed)  # for weights that a file makes as it is imported
    dtype = None
    if workload.dtype != "native" and not workload.dtype.startswith("amp-"):
        dtype = torch_dtype(workload.dtype)
    given: dict[str, Any] = {}
    if entry := model_entry(workload.model):
        family = importlib.import_module(f".models.{entry.module}", __package__)
        setting = Setting(workload.mode, device.torch_device, dtype, workload.files)
        built = family.build(workload.model, setting, **full_shape(workload))
    else:
        factory = sources.load_function(workload.model, workload.folder)
        given = _asked_for(factory, device.torch_device, dtype)
        seed_everything(workload.seed)
        built = _unpack(factory(**workload.shape, **given))
    subject = Subject(
        built.model, built.inputs, *holdings(built.model), built.work, workload, built.more_inputs
    )
    _refuse_other_accelerators(subject, device.torch_device)
    if "device" not in given and device.torch_device.type != "cpu":
        subject = convert(subject, lambda tensor: tensor.to(device.torch_device))
    if "dtype" not in given and dtype is not None:
        subject = cast(subject, dtype)
    _confirm_labels(subject, device.torch_device, dtype)
    for module in subject.modules:
        if hasattr(module, "training"):  # a frozen TorchScript module has no mode
            module.train(workload.mode != "eval")
    return subject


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


def _unpack(built: Any) -> Built:
    if not isinstance(built, (tuple, list)) or len(built) not in (2, 3) or not callable(built[0]):
        raise Unusable(
            f"the factory returned a {type(built).__name__}; it must return (model, inputs), "
            "where the model is a module or a function"
        )
    work = built[2] if len(built) == 3 else {}
    if not isinstance(work, Mapping) or not all(
        key in ("bytes", "flops") and isinstance(n, numbers.Real) and 0 <= float(n) < math.inf
        for key, n in work.items()
    ):
        raise Unusable("the factory's third item must be like {'bytes': 4096, 'flops': 1024}")
    inputs = () if built[1] is None else built[1]
    return Built(built[0], inputs, {key: float(n) for key, n in work.items()})


def convert(subject: Subject, change: Callable[[torch.Tensor], torch.Tensor]) -> Subject:
    """Applies `change` to the weights, in place, and to the inputs."""

    def as_leaf(tensor: torch.Tensor) -> torch.Tensor:
        changed = change(tensor)
        if changed is tensor:
            return tensor
        return changed.detach().requires_grad_(tensor.requires_grad)

    for module in subject.modules:
        module._apply(change)  # what Module.to calls, in torch 2.0 to 2.14
        for part in module.modules():
            loose = {k: v for k, v in vars(part).items() if type(v) is torch.Tensor}
            vars(part).update({name: as_leaf(tensor) for name, tensor in loose.items()})
    for tensor in subject.held:
        tensor.data = change(tensor.data)
    return replace(subject, inputs=trees.map_tensors(subject.inputs, as_leaf))


def cast(subject: Subject, dtype: torch.dtype) -> Subject:
    return convert(subject, lambda t: t.to(dtype) if t.is_floating_point() else t)


def _all_tensors(subject: Subject) -> list[torch.Tensor]:
    return [*subject.weights().values(), *trees.tensors(subject.inputs).values()]


def _refuse_other_accelerators(subject: Subject, device: torch.device) -> None:
    for tensor in _all_tensors(subject):
        if tensor.device.type not in ("cpu", device.type):
            raise Unusable(
                f"the model put itself on {tensor.device}, but the cell's device is {device}; "
                f"set `devices: [{tensor.device.type}]`"
            )


def _confirm_labels(subject: Subject, device: torch.device, dtype: torch.dtype | None) -> None:
    """A factory that ignores its `device` or `dtype` would get a time under the wrong label."""
    found = _all_tensors(subject)
    if found and not any(tensor.device.type == device.type for tensor in found):
        raise Unusable(f"no weight or input is on {device}; use the factory's `device` parameter")
    if found and dtype is not None and not any(tensor.dtype == dtype for tensor in found):
        raise Unusable(f"no weight or input is {dtype}; have the factory take and use `dtype`")
