"""Builds a workload's model and inputs, on its device and in its dtype."""

from __future__ import annotations

import importlib
import inspect
import math
import numbers
import random
import reprlib
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch

from ..contract.model_catalogue import has_checkpoints, model_entry
from ..contract.modes import EVAL
from ..contract.workload import Workload
from ..devices import Device, cpu_cache
from ..failures import BadModel
from ..models.factory import BuildContext, FactoryResult
from ..recipes.cast import as_leaf, casting_to, convert_inputs, convert_weights
from ..state import layouts, nested
from ..state.holdings import Holdings
from ..user_code import loading
from .benchmarked import Benchmarked
from .model import BuiltModel, cast_dtype

_AMOUNTS = ("bytes", "flops", "items")  # what a factory may declare about one call
_GPU_CACHE_BYTES = 64 << 20


def seed_everything(seed: int) -> None:
    random.seed(seed)
    # For each kind of accelerator, torch formats the stack. Inside pytest that takes milliseconds.
    limit, sys.tracebacklimit = getattr(sys, "tracebacklimit", None), 0
    torch.manual_seed(seed)
    del sys.tracebacklimit
    if limit is not None:
        sys.tracebacklimit = limit
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)


def build(workload: Workload, device: Device) -> BuiltModel:
    """Calls the workload's factory, and moves and casts what it returns if it did not."""
    test = Benchmarked.current
    if test and test.is_opaque:
        return BuiltModel(test.call, ((),), Holdings({}, {}), {}, workload, is_opaque=True)
    seed_everything(workload.seed)  # for weights that a file makes as it is imported
    dtype = cast_dtype(workload)
    given: dict[str, Any] = {}
    if entry := model_entry(workload.model):
        family = importlib.import_module(f"..models.{entry.module}", __package__)
        # In mode `call`, a built-in model is only a forward pass.
        mode = EVAL if workload.step.is_users_step else workload.step
        caches = max(cpu_cache.bytes_within_reach(workload.threads), _GPU_CACHE_BYTES)
        context = BuildContext(
            mode,
            device.torch_device,
            dtype,
            workload.files,
            cache_bytes=caches,
            texts=workload.texts,
        )
        result = family.build(workload.model, context, **full_shape(workload))
    elif test:
        result = test.as_model()
    else:
        factory = loading.load_function(workload.model, workload.folder)
        given = _device_and_dtype_keywords(factory, device.torch_device, dtype)
        seed_everything(workload.seed)
        result = _unpack(factory(**workload.shape, **given))
    is_step = workload.step.is_users_step
    built = BuiltModel(
        model=result.model,
        samples=result.samples or (result.inputs,),
        holdings=Holdings.of(result.model, result.inputs if is_step else ()),
        work=result.work,
        workload=workload,
        checked_samples=result.checked_samples,
        reset=result.reset,
        unit=result.unit,
        score=result.score,
        free_dims=result.free_dims,
        evidence=result.evidence | _origin_of_weights(workload),
    )
    if workload.enlarged > 1:
        built = _enlarged(built, workload.enlarged)
    if workload.step.grad and not (test and is_step):
        built = detach_inputs(built)
    _refuse_other_accelerators(built, device.torch_device)
    if "device" not in given and not result.placed and device.torch_device.type != "cpu":
        built = move(built, device.torch_device)
    if "dtype" not in given and dtype is not None:
        built = cast(built, dtype)
    if dtype or not test:  # a test may move its inputs to the device inside the call
        _confirm_labels(built, device.torch_device, dtype)
    if entry or not is_step:  # a step's author has chosen its modules' modes
        set_mode(built)
    if result.compute_inputs:
        with torch.no_grad(), built.autocast(cache=False):
            computed = result.compute_inputs()
        built = replace(
            built, samples=(built.inputs | computed,), computed_keywords=tuple(computed)
        )
    return built


def _enlarged(built: BuiltModel, times: int) -> BuiltModel:
    """Repeats the inputs whose first dimension is the first input's, which is the batch."""
    batch = next((x.shape[:1] for x in nested.tensors(built.inputs).values() if x.ndim), None)
    if batch is None:
        raise BadModel("no input has a dimension to enlarge")
    return built.with_inputs(
        nested.map_tensors(
            built.inputs, lambda x: torch.cat([x] * times) if x.shape[:1] == batch else x
        )
    )


def full_shape(workload: Workload) -> dict[str, Any]:
    """Returns the shape, with a built-in model's defaults filled in."""
    entry = model_entry(workload.model)
    shape = {**(entry.shape if entry else {}), **workload.shape}
    if has_checkpoints(workload.model):
        shape["pretrained"] = workload.wants_real_weights and not workload.missing_weights
    return shape


def _origin_of_weights(workload: Workload) -> dict[str, str]:
    """Returns the evidence that says whether a model by name has its real weights."""
    if not has_checkpoints(workload.model):
        return {}
    if workload.missing_weights:
        return {"weights": "random", "missing_weights": workload.missing_weights}
    return {"weights": "pretrained" if workload.wants_real_weights else "random"}


def _device_and_dtype_keywords(
    factory: Callable[..., Any], device: torch.device, dtype: torch.dtype | None
) -> dict[str, Any]:
    """Returns `device` and `dtype` as keywords, for a factory that has those parameters."""
    parameters = inspect.signature(factory).parameters
    given: dict[str, Any] = {"device": device} if "device" in parameters else {}
    if "dtype" in parameters and (dtype or parameters["dtype"].default is inspect.Parameter.empty):
        given["dtype"] = dtype or torch.get_default_dtype()
    return given


def _unpack(returned: Any) -> FactoryResult:
    """Checks what a user's factory returned."""
    is_sequence = isinstance(returned, (tuple, list)) and len(returned) in (2, 3)
    if not is_sequence or not callable(returned[0]):
        raise BadModel(
            f"the factory returned a {type(returned).__name__}; it must return (model, inputs), "
            "where the model is a module or a function"
        )
    extras = returned[2] if len(returned) == 3 else {}
    if problem := _problem_in_extras(extras):
        raise BadModel(
            f"the factory's third item {problem}; it must be a dict with any of these keys: "
            "{'bytes': 4096, 'flops': 1024, 'items': 8, 'unit': 'tokens', "
            "'reset': a function without arguments, 'samples': a list of sets of inputs, "
            "'score': a function of the list of outputs}"
        )
    inputs = () if returned[1] is None else returned[1]
    work = {key: float(amount) for key, amount in extras.items() if key in _AMOUNTS}
    unit = extras.get("unit", FactoryResult.unit).strip()
    samples = tuple(extras.get("samples", ()))
    return FactoryResult(
        returned[0],
        inputs,
        work,
        samples,
        extras.get("reset"),
        unit=unit,
        score=extras.get("score"),
    )


def _problem_in_extras(extras: Any) -> str | None:
    if not isinstance(extras, Mapping):
        return f"is a {type(extras).__name__}"
    for key, value in extras.items():
        if not _is_valid_extra(key, value):
            return f"has {key!r}: {reprlib.repr(value)}"
    return "has a 'unit' but no 'items'" if "unit" in extras and "items" not in extras else None


def _is_valid_extra(key: Any, value: Any) -> bool:
    if key in ("reset", "score"):
        return callable(value)
    if key == "samples":
        return isinstance(value, (list, tuple)) and len(value) > 0
    if key == "unit":
        return isinstance(value, str) and value.isprintable() and bool(value.strip())
    is_amount = isinstance(value, numbers.Real) and 0 <= float(value) < math.inf
    return key in _AMOUNTS and is_amount and (key != "items" or value > 0)


def _all_tensors(built: BuiltModel) -> list[torch.Tensor]:
    return [*built.weights().values(), *nested.tensors(built.samples).values()]


def _refuse_other_accelerators(built: BuiltModel, device: torch.device) -> None:
    for tensor in _all_tensors(built):
        if tensor.device.type not in ("cpu", device.type):
            raise BadModel(
                f"the model put itself on {tensor.device}, but the cell's device is {device}; "
                f"set `devices: [{tensor.device.type}]`"
            )


def _confirm_labels(built: BuiltModel, device: torch.device, dtype: torch.dtype | None) -> None:
    """Refuses a factory that ignored its `device` or `dtype`. Its time would be mislabelled."""
    tensors = _all_tensors(built)
    if tensors and not any(tensor.device.type == device.type for tensor in tensors):
        raise BadModel(f"no weight or input is on {device}; use the factory's `device` parameter")
    if device.type == "cuda":
        gpus = {tensor.device.index for tensor in tensors if tensor.is_cuda}
        if others := gpus - {device.index or 0}:
            raise BadModel(
                f"the model uses cuda:{min(others)}, but the timer waits only for {device}; "
                "put every tensor on the factory's `device`"
            )
    if tensors and dtype is not None and not any(tensor.dtype == dtype for tensor in tensors):
        raise BadModel(f"no weight or input is {dtype}; have the factory take and use `dtype`")


def cast(built: BuiltModel, dtype: torch.dtype) -> BuiltModel:
    """Casts every floating-point weight and input."""
    return _convert(built, casting_to(dtype))


def move(built: BuiltModel, device: torch.device) -> BuiltModel:
    return _convert(built, lambda x: x.to(device))


def set_mode(built: BuiltModel) -> None:
    """Calls `train()` or `eval()` on the modules, as the cell's mode says."""
    for module in built.modules:
        if hasattr(module, "training"):  # a frozen TorchScript module has no mode
            module.train(bool(built.workload.step.module_training))


def detach_inputs(built: BuiltModel) -> BuiltModel:
    """Cuts the inputs off from the graph that made them, which only one backward pass can use."""
    samples = nested.map_tensors(
        built.samples, lambda x: x if x.is_leaf else as_leaf(x.detach(), x)
    )
    return replace(built, samples=samples)


def _convert(built: BuiltModel, change: layouts.Change) -> BuiltModel:
    """Applies `change` to the weights, in place, and to a copy of the inputs."""
    convert_weights(built.holdings, change)
    return replace(built, samples=convert_inputs(built.samples, change))
