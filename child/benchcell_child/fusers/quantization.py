"""Says whether torchao can quantise a model here, and counts the quantised layers that run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from ..contract.modes import Mode
from ..contract.recipe_options import Options
from ..extras import require
from ..failures import UnsupportedHere, describe, is_out_of_memory
from ..recipes import torchao as recipe
from ..recipes.serving import Applied, arguments_of

_INT4_CUDA_CAPABILITY = (8, 0)


class ArgumentRecorder(TorchFunctionMode):
    """Records the arguments of every operator, to show which weights are really used."""

    def __init__(self) -> None:
        super().__init__()
        self.argument_ids: dict[int, None] = {}  # in the order of their first use
        self.linear_calls: list[tuple[int, torch.Tensor]] = []  # the input's rows, and the weight

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") != "__get__":  # reading `.shape` is not a use
            self.argument_ids.update(dict.fromkeys(map(id, (*args, *(kwargs or {}).values()))))
        if func is nn.functional.linear and len(args) >= 2 and not args[0].is_nested:
            self.linear_calls.append((args[0].shape[:-1].numel(), args[1]))
        return func(*args, **(kwargs or {}))


class Quantizer:
    """Applies one quantisation scheme, and keeps the evidence that it had an effect."""

    def __init__(self, scheme: str, mode: Mode) -> None:
        self._scheme = scheme
        require("torchao.quantization", "torchao")
        if mode.grad:
            raise UnsupportedHere(
                "quantised weights have no gradients, so they run only in mode eval"
            )
        self.evidence: dict[str, Any] = {}

    def apply(self, model: Any, samples: Sequence[Any], options: Options) -> Applied:
        try:
            self._config = recipe.torchao_config(options)
        except (AttributeError, TypeError) as error:
            problem = f"this torchao lacks {self._scheme} ({error}); upgrade it"
            raise UnsupportedHere(problem) from None
        self._is_eager = options.use == "eager"
        self._model, self._example, self._layers = model, samples[0], recipe.linear_layers(model)
        for layer in self._layers if self._scheme == "int4-weight-only" else ():
            if layer.weight.is_cuda:
                _require_int4_on_cuda(layer.weight.dtype)
        applied = recipe.apply(model, samples, options)
        self._changed = [layer.weight for layer in applied.handle]
        return applied

    def count_used_layers(self) -> None:
        """Calls the quantised model once, to see which of its weights it uses."""
        changed, (args, kwargs) = self._changed, arguments_of(self._example)
        with ArgumentRecorder() as recorder:
            if changed:
                self._model(*args, **kwargs)
        if self._scheme == "int8-dynamic":
            for rows, weight in recorder.linear_calls:
                if weight.is_cuda and any(weight is other for other in changed):
                    _require_int8_matmul(rows, weight, self._is_eager)
        self.evidence = {
            "quantized": sum(id(weight) in recorder.argument_ids for weight in changed),
            "linear_layers": len(self._layers),
            "quantize_config": type(self._config).__name__,
        }

    @property
    def fallback(self) -> str | None:
        """The reason for a `fallback` if no quantised layer ran, and otherwise None."""
        if self.evidence["quantized"]:
            return None
        if self._changed:
            return f"the model never calls a layer that {self._scheme} has quantised"
        why = "the model has no nn.Linear layer"
        if self.evidence["linear_layers"]:
            size = recipe.INT4_GROUP_SIZE
            why = f"no linear layer suits it; int4 needs inputs in multiples of {size}"
        return f"{self._scheme} left every weight as it was: {why}"


def _require_int4_on_cuda(dtype: torch.dtype) -> None:
    if dtype != torch.bfloat16:
        raise UnsupportedHere("on CUDA, int4-weight-only needs `dtypes: bfloat16`")
    if torch.cuda.get_device_capability() < _INT4_CUDA_CAPABILITY:
        raise UnsupportedHere("int4-weight-only needs a GPU of compute capability 8.0 or later")


def _require_int8_matmul(rows: int, weight: torch.Tensor, is_eager: bool) -> None:
    """Raises UnsupportedHere if the weight's device has no int8 matrix product of this size.

    torchao would silently compute it in float32, or on the CPU, and that would be timed as int8.
    """
    activations = torch.zeros(rows, weight.shape[1], dtype=torch.int8, device=weight.device)
    weights = torch.zeros(weight.shape, dtype=torch.int8, device=weight.device)
    try:
        # In eager, torchao first makes the weights row-major, which cuBLAS takes in fewer sizes.
        torch._int_mm(activations, weights.t().contiguous() if is_eager else weights.t())
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        raise UnsupportedHere(
            f"this device has no int8 matrix product for a {rows} x {weight.shape[1]} input and "
            f"{weight.shape[0]} outputs: {describe(error)}"
        ) from None
