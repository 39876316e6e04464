"""Quantises a model's linear layers with torchao, and counts the quantised layers that run."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from ..cell.conversion import convert_inputs
from ..cell.model import BuiltModel, torch_dtype
from ..contract.modes import Mode
from ..extras import require
from ..failures import UnsupportedHere, describe, is_out_of_memory

_INT4_GROUP_SIZE = 32
_INT4_CUDA_CAPABILITY = (8, 0)


class _ArgumentRecorder(TorchFunctionMode):
    """Records the arguments of every operator, to show which quantised weights are really used."""

    def __init__(self) -> None:
        super().__init__()
        self.argument_ids: set[int] = set()
        self.linear_calls: list[tuple[int, torch.Tensor]] = []  # the input's rows, and the weight

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") != "__get__":  # reading `.shape` is not a use
            self.argument_ids.update(map(id, (*args, *(kwargs or {}).values())))
        if func is nn.functional.linear and len(args) >= 2 and not args[0].is_nested:
            self.linear_calls.append((args[0].shape[:-1].numel(), args[1]))
        return func(*args, **(kwargs or {}))


class Quantizer:
    """Applies one quantisation scheme, and keeps the evidence that it had an effect."""

    def __init__(self, scheme: str, mode: Mode) -> None:
        self._scheme = scheme
        self._torchao = require("torchao.quantization", "torchao")
        if mode.grad:
            raise UnsupportedHere(
                "quantised weights have no gradients, so they run only in mode eval"
            )
        self.evidence: dict[str, Any] = {}

    def _config(self, device: str) -> Any:
        """Returns torchao's config for the scheme on this device."""
        torchao = self._torchao
        # By default torchao changes inductor's global settings, which would mislabel the fuser.
        keep_settings = {"set_inductor_config": False}
        try:
            if self._scheme == "int8-dynamic":
                return torchao.Int8DynamicActivationInt8WeightConfig(**keep_settings)
            if self._scheme == "int8-weight-only":
                return torchao.Int8WeightOnlyConfig(**keep_settings)
            if device.startswith("cuda"):
                return torchao.Int4WeightOnlyConfig(
                    _INT4_GROUP_SIZE, int4_packing_format="tile_packed_to_4d", **keep_settings
                )
            return torchao.IntxWeightOnlyConfig(
                torch_dtype("int4"), torchao.PerGroup(_INT4_GROUP_SIZE)
            )
        except (AttributeError, TypeError) as error:
            raise UnsupportedHere(
                f"this torchao lacks {self._scheme} ({error}); upgrade it"
            ) from None

    def _can_quantize(self, layer: nn.Module) -> bool:
        """Returns whether the scheme can be applied to this layer."""
        return (
            isinstance(layer, nn.Linear)
            # MultiheadAttention reads this layer's weight directly, without calling the layer.
            and not isinstance(layer, nn.modules.linear.NonDynamicallyQuantizableLinear)
            and (self._scheme != "int4-weight-only" or layer.in_features % _INT4_GROUP_SIZE == 0)
        )

    def apply(self, built: BuiltModel) -> None:
        """Quantises the model in place, and calls it once to see which weights it uses."""
        config = self._config(built.workload.device)
        with self.watching(built):
            for layer in filter(self._can_quantize, _linear_layers(built)):
                if self._scheme == "int4-weight-only" and layer.weight.is_cuda:
                    _require_int4_on_cuda(layer.weight.dtype)
                self._torchao.quantize_(layer, config)

    @contextlib.contextmanager
    def watching(self, built: BuiltModel, dtype: torch.dtype | None = None) -> Iterator[None]:
        """Keeps the evidence of what the block quantises. It may also cast to `dtype`."""
        config, layers = self._config(built.workload.device), _linear_layers(built)
        before = {layer: type(layer.weight) for layer in layers}
        yield
        changed = [layer.weight for layer in layers if type(layer.weight) is not before[layer]]
        if changed and dtype:
            inputs = convert_inputs(
                built.inputs, lambda x: x.to(dtype) if x.is_floating_point() else x
            )
            built = built.with_inputs(inputs)
        with _ArgumentRecorder() as recorder, built.autocast(cache=False):
            if changed:
                built.model(*built.args, **built.kwargs)
        if self._scheme == "int8-dynamic":
            for rows, weight in recorder.linear_calls:
                if weight.is_cuda and any(weight is other for other in changed):
                    _require_int8_matmul(rows, weight)
        self._changed_layers = len(changed)
        self.evidence = {
            "quantized": sum(id(weight) in recorder.argument_ids for weight in changed),
            "linear_layers": len(layers),
            "quantize_config": type(config).__name__,
        }

    @property
    def fallback(self) -> str | None:
        """The reason for a `fallback` if no quantised layer ran, and otherwise None."""
        if self.evidence["quantized"]:
            return None
        if self._changed_layers:
            return f"the model never calls a layer that {self._scheme} has quantised"
        why = "the model has no nn.Linear layer"
        if self.evidence["linear_layers"]:
            why = f"no linear layer suits it; int4 needs inputs in multiples of {_INT4_GROUP_SIZE}"
        return f"{self._scheme} left every weight as it was: {why}"


def _linear_layers(built: BuiltModel) -> set[nn.Linear]:
    parts = (part for module in built.modules for part in module.modules())
    return {part for part in parts if isinstance(part, nn.Linear)}


def _require_int4_on_cuda(dtype: torch.dtype) -> None:
    if dtype != torch.bfloat16:
        raise UnsupportedHere("on CUDA, int4-weight-only needs `dtypes: bfloat16`")
    if torch.cuda.get_device_capability() < _INT4_CUDA_CAPABILITY:
        raise UnsupportedHere("int4-weight-only needs a GPU of compute capability 8.0 or later")


def _require_int8_matmul(rows: int, weight: torch.Tensor) -> None:
    """Raises UnsupportedHere if the weight's device has no int8 matrix product of this size.

    torchao would silently compute it in float32, or on the CPU, and that would be timed as int8.
    """
    activations = torch.zeros(rows, weight.shape[1], dtype=torch.int8, device=weight.device)
    weights = torch.zeros(weight.shape, dtype=torch.int8, device=weight.device)
    try:
        torch._int_mm(activations, weights.t())
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        raise UnsupportedHere(
            f"this device has no int8 matrix product for a {rows} x {weight.shape[1]} input and "
            f"{weight.shape[0]} outputs: {describe(error)}"
        ) from None
