"""The table of ways. To add a way, add a row."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Way:
    """One way of running a model, and what makes it worth the time that trying it takes."""

    name: str
    variant: dict[str, Any]  # the keys of a manifest's variant, without its name
    # For some earlier ways, the most times faster that this one can be expected to be. It is not
    # tried if even that would not reach the leader.
    at_most: dict[str, float] = field(default_factory=dict)
    needs: tuple[str, ...] = ()  # earlier ways that it is built from, and cannot work without
    devices: tuple[str, ...] = ()  # the kinds of device that it is for; none means all
    trains: bool = False  # whether it is also for the modes that have gradients
    # Whether it reduces precision and is slow to try, so that it waits for a bound on that.
    needs_floor: bool = False

    @property
    def reduces_precision(self) -> bool:
        return "dtype" in self.variant or "quantize" in self.variant

    @property
    def manifest_entry(self) -> dict[str, Any]:
        return {"name": self.name, **self.variant}


_CPU, _CUDA = ("cpu",), ("cuda",)
_EAGER, _INDUCTOR, _ONNX = {"use": "eager"}, {"use": "inductor"}, {"use": "onnxruntime"}
_FROZEN = {"use": "inductor", "options": {"freezing": True}}
_TUNED = {**_FROZEN, "compile_mode": "max-autotune"}
_GRAPHS = {**_FROZEN, "compile_mode": "reduce-overhead"}
_BF16, _FP16, _AMP = {"dtype": "bfloat16"}, {"dtype": "float16"}, {"dtype": "amp-bfloat16"}
_INT8, _INT8_WEIGHTS = {"quantize": "int8-dynamic"}, {"quantize": "int8-weight-only"}
_OPENVINO, _STATIC = {"use": "openvino"}, {"quantize": "int8-static"}
_COMPILED_BF16 = {"frozen": 8.0, "bf16": 4.0}

# In the order in which they are tried: the most gain for the time spent comes first.
WAYS = (
    Way("eager", _EAGER, trains=True),
    Way("bf16", _EAGER | _BF16),
    Way("fp16", _EAGER | _FP16, devices=_CUDA),
    Way("onednn", {"use": "onednn"}, devices=_CPU),
    Way("onnxruntime", _ONNX, devices=_CPU),
    Way("onnxruntime-int8", _ONNX | _INT8, needs=("onnxruntime",), devices=_CPU),
    Way("openvino", _OPENVINO, devices=_CPU),
    Way(
        "onnxruntime-static-int8",
        _ONNX | _STATIC,
        needs=("onnxruntime",),
        devices=_CPU,
        needs_floor=True,
    ),
    Way("openvino-int8", _OPENVINO | _STATIC, needs=("openvino",), devices=_CPU, needs_floor=True),
    Way("frozen-cudagraphs", _GRAPHS, devices=_CUDA),
    Way("frozen", _FROZEN),
    Way("jit", {"use": "jit"}, trains=True),
    Way("autocast", _EAGER | _AMP, at_most={"bf16": 1.0}, trains=True),
    Way("int8", _EAGER | _INT8),
    Way(
        "onednn-bf16",
        {"use": "onednn"} | _BF16,
        at_most={"bf16": 2.5},
        needs=("onednn", "bf16"),
        devices=_CPU,
        needs_floor=True,
    ),
    Way(
        "frozen-bf16",
        _FROZEN | _BF16,
        at_most=_COMPILED_BF16,
        needs=("bf16",),
        needs_floor=True,
    ),
    Way(
        "frozen-cudagraphs-bf16", _GRAPHS | _BF16, needs=("bf16",), devices=_CUDA, needs_floor=True
    ),
    Way(
        "frozen-cudagraphs-fp16", _GRAPHS | _FP16, needs=("fp16",), devices=_CUDA, needs_floor=True
    ),
    Way("frozen-int8", _FROZEN | _INT8, at_most={"frozen": 4.0}, needs=("int8",), needs_floor=True),
    Way(
        "frozen-autocast",
        _FROZEN | _AMP,
        at_most={"frozen-bf16": 1.0, **_COMPILED_BF16},
        needs_floor=True,
    ),
    Way("inductor", _INDUCTOR, at_most={"frozen": 1.1}, trains=True),
    Way(
        "inductor-cudagraphs",
        _INDUCTOR | {"compile_mode": "reduce-overhead"},
        at_most={"frozen-cudagraphs": 1.0},
        devices=_CUDA,
        trains=True,
    ),
    Way(
        "inductor-autocast",
        _INDUCTOR | _AMP,
        at_most={"frozen-bf16": 1.0, "frozen-autocast": 1.0, **_COMPILED_BF16},
        trains=True,
        needs_floor=True,
    ),
    Way("jit-frozen", {"use": "jit", "options": {"freeze": True}}, {"jit": 1.5}, needs=("jit",)),
    Way("te", {"use": "te"}, needs=("jit",), trains=True),
    Way("nvf", {"use": "nvf"}, needs=("jit",), devices=_CUDA, trains=True),
    Way("aoti", {**_FROZEN, "use": "aoti"}, at_most={"frozen": 1.15, "frozen-cudagraphs": 1.15}),
    Way(
        "aoti-bf16",
        {**_FROZEN, "use": "aoti"} | _BF16,
        at_most={"frozen-bf16": 1.15, "frozen-cudagraphs-bf16": 1.15, "bf16": 4.0},
        needs=("bf16",),
        needs_floor=True,
    ),
    Way("frozen-autotune", _TUNED, {"frozen": 1.15, "frozen-cudagraphs": 1.3}, needs=("frozen",)),
    Way(
        "frozen-autotune-bf16",
        _TUNED | _BF16,
        at_most={"frozen-bf16": 1.15, "frozen-cudagraphs-bf16": 1.3},
        needs=("frozen-bf16",),
        needs_floor=True,
    ),
    Way(
        "frozen-int8-weights",
        _FROZEN | _INT8_WEIGHTS,
        at_most={"frozen": 3.0},
        needs=("frozen",),
        needs_floor=True,
    ),
    Way("openxla", {"use": "openxla"}, devices=("xla",), trains=True),
)
WAY_BY_NAME = {way.name: way for way in WAYS}
