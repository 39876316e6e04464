"""Quantises a model's linear layers with torchao, and counts those that really were."""

from __future__ import annotations

from typing import Any

from torch import nn
from torch.overrides import TorchFunctionMode

from ..building.model import BuiltModel, torch_dtype
from ..extras import require
from ..failures import UnsupportedHere

_INT4_GROUP = 32


class _Uses(TorchFunctionMode):
    """Notes what operators are given. A quantised layer that never runs proves nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: set[int] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") != "__get__":
            self.seen.update(map(id, (*args, *(kwargs or {}).values())))
        return func(*args, **(kwargs or {}))


class Quantizer:
    def __init__(self, scheme: str, mode: str) -> None:
        self._scheme = scheme
        self._torchao = require("torchao.quantization", "torchao")
        if mode != "eval":
            raise UnsupportedHere(
                "quantised weights have no gradients, so they run only in mode eval"
            )
        self.evidence: dict[str, Any] = {}

    def _config(self, device: str) -> Any:
        ao = self._torchao
        # Left on, this would change inductor's settings behind the fuser's name.
        own_settings = {"set_inductor_config": False}
        try:
            if self._scheme == "int8-dynamic":
                return ao.Int8DynamicActivationInt8WeightConfig(**own_settings)
            if self._scheme == "int8-weight-only":
                return ao.Int8WeightOnlyConfig(**own_settings)
            if device.startswith("cuda"):
                return ao.Int4WeightOnlyConfig(
                    _INT4_GROUP, int4_packing_format="tile_packed_to_4d", **own_settings
                )
            return ao.IntxWeightOnlyConfig(torch_dtype("int4"), ao.PerGroup(_INT4_GROUP))
        except (AttributeError, TypeError) as error:
            raise UnsupportedHere(
                f"this torchao lacks {self._scheme} ({error}); upgrade it"
            ) from None

    def _fits(self, layer: nn.Module, name: str = "") -> bool:
        return (
            isinstance(layer, nn.Linear)
            # MultiheadAttention reads this layer's weight itself.
            and not isinstance(layer, nn.modules.linear.NonDynamicallyQuantizableLinear)
            and (self._scheme != "int4-weight-only" or layer.in_features % _INT4_GROUP == 0)
        )

    def apply(self, built: BuiltModel) -> None:
        config = self._config(built.workload.device)
        layers = {p for m in built.modules for p in m.modules() if isinstance(p, nn.Linear)}
        before = {layer: type(layer.weight) for layer in layers}
        for layer in filter(self._fits, layers):
            self._torchao.quantize_(layer, config)
        changed = [layer.weight for layer in layers if type(layer.weight) is not before[layer]]
        with _Uses() as uses, built.autocast(cache=False):
            if changed:
                built.model(*built.args, **built.kwargs)
        self._changed = len(changed)
        self.evidence = {
            "quantized": sum(id(weight) in uses.seen for weight in changed),
            "linear_layers": len(layers),
            "quantize_config": type(config).__name__,
        }

    @property
    def fallback(self) -> str | None:
        if self.evidence["quantized"]:
            return None
        if self._changed:
            return f"the model never calls a layer that {self._scheme} has quantised"
        why = "the model has no nn.Linear layer"
        if self.evidence["linear_layers"]:
            why = f"no linear layer suits it; int4 needs inputs in multiples of {_INT4_GROUP}"
        return f"{self._scheme} left every weight as it was: {why}"
