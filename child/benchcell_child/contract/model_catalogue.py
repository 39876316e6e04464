"""Lists the built-in models and model families, without importing torch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ModelEntry:
    """What the driver knows about a built-in model without importing it."""

    module: str  # in benchcell_child.models; its `build` takes the name, then the shape
    summary: str  # for `benchcell list --models`
    shape: Mapping[str, Any] = field(default_factory=dict)  # every key, with its default
    # The allowed values of those shape keys that have only a few.
    choices: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    libraries: tuple[str, ...] = ()  # slow imports, which the template does once if it can
    may_be_zero: tuple[str, ...] = ()  # shape keys; other whole numbers start at 1


BINARY_OPS = ("mul", "add", "sub", "div", "pow", "max", "min")
UNARY_OPS = ("erf", "exp", "sin", "cos")


def _tensorexpr() -> dict[str, ModelEntry]:
    """Returns an entry for each `tensorexpr:NAME` model."""
    ops, layouts = (*BINARY_OPS, *UNARY_OPS), ("split", "shared")
    transform = {"skip_input_transform": "s0"}
    concat = {"I1_D1": 512, "I1_D2": 580, "I2_D1": 512, "I2_D2": 174, "concat_dim": 1}
    image = {"N": 8, "C": 16, "H": 32, "W": 32}
    kinds: list[tuple[list[str], str, dict[str, Any]]] = [
        (
            [f"element_{layout}_{op}" for layout in layouts for op in (*ops, "rand_like")],
            "elementwise",
            {"N": 1 << 19},
        ),
        (["simple_element", "simple_dynamic_element"], "two additions", {"N": 1 << 20}),
        (
            [f"broadcast_{layout}_{op}" for layout in layouts for op in ops],
            "broadcast",
            {"M": 64, "N": 128, "K": 64},
        ),
        (["broadcast_row", "broadcast_mid", "broadcast_col"], "add", {"M": 64, "N": 128, "K": 64}),
        (["broadcast_3args"], "add", {"M": 16, "N": 32, "K": 32, "L": 32}),
        (
            ["reduce_row", "reduce_mid", "reduce_col"],
            "sum",
            {"M": 128, "N": 64, "K": 128, **transform},
        ),
        (["reduce_full"], "sum", {"M": 1 << 20, "skip_input_transform": "s1"}),
        (
            [f"reduce2d_{kind}{side}" for kind in ("", "dynamic_") for side in ("inner", "outer")],
            "sum",
            {"dim0": 128, "dim1": 8192},
        ),
        (["softmax"], "softmax", {"M": 128, "N": 2048}),
        (["swish"], "a gated activation", {"M": 128, "N": 4096}),
        (["concat2d2input", "concatGraphOpt"], "concatenation", concat),
        (["batch_matmul"], "matrix product", {"B": 16, "M": 64, "N": 128, "K": 256}),
        (["attention"], "Bahdanau scores", {"b": 16, "t_q": 4, "t_k": 32, "n": 256}),
        (["rnn_eltwise", "dynamic_lstm"], "LSTM gates", {"b": 64, "hs": 512}),
        (
            ["conv", "depthwise_conv"],
            "convolution",
            {"kernel_size": 3, "N": 4, "iC": 16, "H": 32, "W": 32, "oC": 32},
        ),
        (["batchnorm", "instance_norm", "layernorm"], "normalisation", image),
        (["maxpool", "avgpool"], "pooling", {"kernel_size": 3, **image}),
    ]
    choices = {"skip_input_transform": ("s0", "s1"), "concat_dim": (0, 1)}
    return {
        f"tensorexpr:{name}": ModelEntry("tensorexpr", summary, shape, choices)
        for names, summary, shape in kinds
        for name in names
    }


PRECISION_BITS = {"fp32": 32, "fp16": 16, "bf16": 16, "fp8": 8, "int8": 8, "int4": 4, "int2": 2}
_TBE_SHAPE = {
    "tables": [[100000, 128]],
    "batch": 32,
    "bag": 13,
    "bags": None,
    "weights": "fp16",
    "output": "fp16",
    "pooling": "sum",
    "weighted": False,
    "alpha": 1.0,
}
_TBE_CHOICES: dict[str, tuple[Any, ...]] = {
    "weights": tuple(PRECISION_BITS),
    "output": ("fp32", "fp16", "bf16"),
    "pooling": ("sum", "mean", "none"),
}
_FBGEMM = (
    "fbgemm_gpu.split_table_batched_embeddings_ops_inference",
    "fbgemm_gpu.split_table_batched_embeddings_ops_training",
)

MODELS = {
    "mlp": ModelEntry("basic", "linear layers with GELU", {"batch": 8, "width": 256, "depth": 3}),
    "pointwise": ModelEntry("basic", "elementwise operations", {"n": 65536}),
    "transformer": ModelEntry(
        "basic", "a self-attention block", {"batch": 1, "seq": 64, "width": 128, "heads": 4}
    ),
    "conv": ModelEntry("basic", "a residual block", {"batch": 1, "channels": 32, "size": 28}),
    "linear": ModelEntry("basic", "[m, k] to [m, n]", {"m": 20, "n": 2048, "k": 2048}),
    "tbe:torch": ModelEntry("tbe_torch", "embedding tables", _TBE_SHAPE, _TBE_CHOICES),
    "tbe:fbgemm": ModelEntry("tbe_fbgemm", "embedding tables", _TBE_SHAPE, _TBE_CHOICES, _FBGEMM),
    **_tensorexpr(),
}

_TRANSFORMERS = ("transformers.modeling_utils", "transformers.models.auto.modeling_auto")
_IMAGES = {"batch": 1, "size": None, "pretrained": None}

# Families of models, which take any name after the colon, as in `timm:resnet18`.
FAMILIES = {
    "hf": ModelEntry(
        "hf",
        "Hugging Face",
        {
            "batch": 1,
            "seq": None,
            "texts": None,
            "pretrained": None,
            "task": "forward",
            "context": None,
            "new": 16,
        },
        {"task": ("forward", "prefill", "decode", "generate")},
        _TRANSFORMERS,
        may_be_zero=("context",),
    ),
    "timm": ModelEntry("vision", "timm", _IMAGES, {}, ("timm",)),
    "torchvision": ModelEntry("vision", "torchvision", _IMAGES, {}, ("torchvision",)),
    "torchbench": ModelEntry(
        "torchbench", "TorchBench", {"batch": None}, {}, ("torchbenchmark.util.model",)
    ),
}


def model_entry(reference: str) -> ModelEntry | None:
    """Returns the entry for a manifest's `model`, or None if it is not a built-in one."""
    family, _, name = reference.partition(":")
    return MODELS.get(reference) or (FAMILIES.get(family) if name else None)


def has_checkpoints(reference: str) -> bool:
    """Whether it is a model by name, which can be built with real weights or with random ones."""
    entry = model_entry(reference)
    return entry is not None and "pretrained" in entry.shape
