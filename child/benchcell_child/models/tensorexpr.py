"""Builds the microbenchmarks of PyTorch's benchmarks/tensorexpr, each from its formula.

The shape keys keep upstream's names, such as `M`, `N` and `iC`.
"""

from __future__ import annotations

import random
import types
import unittest
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..failures import BadModel
from ..state import nested
from .factory import BuildContext, FactoryResult

Formula = Callable[..., Any]
Sizes = list[tuple[int, ...]]

# Each dynamic benchmark is a static one, called with inputs of several sizes in turn.
_STATIC_VERSION = {
    "simple_dynamic_element": "simple_element",
    "reduce2d_dynamic_inner": "reduce2d_inner",
    "reduce2d_dynamic_outer": "reduce2d_outer",
    "dynamic_lstm": "rnn_eltwise",
}
_INPUT_SETS = 8
_NORMAL_INPUTS = ("reduce", "softmax", "concat")  # the other benchmarks have uniform inputs
_BINARY: dict[str, Formula] = {
    "mul": torch.mul,
    "add": torch.add,
    "sub": torch.sub,
    "div": lambda a, b: a / (b + 1e-4),
    "pow": torch.pow,
    "max": torch.max,
    "min": torch.min,
}


def _two_pairs(op: str) -> Formula:
    """Returns a formula of four inputs that applies `op` to both pairs and adds the results."""
    if op in _BINARY:
        pair = _BINARY[op]
        return lambda a, b, c, d: pair(a, b) + pair(c, d)
    unary = getattr(torch, op)
    return lambda a, b, c, d: (unary(a) + unary(b)) + (unary(c) + unary(d))


def _element(name: str, shape: Any) -> tuple[Formula, Sizes]:
    """Returns `element_LAYOUT_OP`. `split` has four inputs; `shared` derives all four from one."""
    _, layout, op = name.split("_", 2)
    formula = _two_pairs(op)
    if layout == "split":
        return formula, [(shape.N,)] * 4
    return (lambda a: formula(a, a + 0.001, a + 0.002, a + 0.003)), [(shape.N,)]


def _broadcast(name: str, shape: Any) -> tuple[Formula, Sizes]:
    """Returns a `broadcast_...` formula, whose inputs have different shapes."""
    kind, _, op = name.removeprefix("broadcast_").partition("_")
    if kind == "3args":
        return (lambda a, b, c: a + b + c), [
            (shape.M, shape.N),
            (shape.K, shape.M, 1),
            (shape.L, shape.K, 1, 1),
        ]
    if not op:
        mn, mk, nk = (shape.M, shape.N, 1), (shape.M, 1, shape.K), (1, shape.N, shape.K)
        sizes: dict[str, Sizes] = {"row": [mn, mk], "mid": [mn, nk], "col": [mk, nk]}
        return torch.add, sizes[kind]
    formula = _two_pairs(op)
    plane, rows, columns = (shape.M, shape.N), (shape.K, 1, shape.N), (shape.K, shape.M, 1)
    if kind == "split":
        return formula, [plane, rows, plane, columns]
    return (lambda a, b, d: formula(a, b, a + 0.001, d)), [plane, rows, columns]


def _reduce(name: str, shape: Any) -> tuple[Formula, Sizes]:
    """Returns a `reduce...` formula, which sums over some dimensions."""
    kind = name.rpartition("_")[2]
    dims = {"row": (1, 2), "mid": (0, 2), "col": (0, 1), "full": (0, 1, 2)}.get(kind)
    if dims is None:
        dim = 1 if kind == "inner" else 0
        return (lambda x: (x + 0.001).sum(dim)), [(shape.dim0, shape.dim1)]
    size = (shape.M, 1, 1) if kind == "full" else (shape.M, shape.N, shape.K)
    if shape.skip_input_transform == "s1":
        return (lambda x: x.sum(dims)), [size]
    return (lambda x: (x + 0.001).sum(dims)), [size]


def _concat(name: str, shape: Any) -> tuple[Formula, Sizes]:
    dim = shape.concat_dim

    def joined(a: Tensor, b: Tensor) -> Tensor:
        return torch.cat((a + 1e-5, b + 1e-5), dim)

    formula = joined if name == "concat2d2input" else lambda a, b: joined(a, b).relu()
    return formula, [(shape.I1_D1, shape.I1_D2), (shape.I2_D1, shape.I2_D2)]


def _attention(query: Tensor, keys: Tensor, bias: Tensor, v: Tensor) -> Tensor:
    return torch.tanh(query.unsqueeze(2) + keys.unsqueeze(1) + bias).matmul(v)


def _lstm(x: Tensor, hx: Tensor, b_ih: Tensor, b_hh: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    i, f, g, o = (x + hx + b_ih + b_hh).chunk(4, 1)
    cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
    return o.sigmoid() * cell.tanh(), cell


def _image(name: str, shape: Any, context: BuildContext) -> tuple[Formula, Sizes]:
    """Returns a normalisation or a pooling of a batch of images."""
    sizes: Sizes = [(shape.N, shape.C, shape.H, shape.W)]
    if name == "batchnorm":
        mean, variance = (torch.rand(shape.C).to(context.device, context.dtype) for _ in range(2))
        training = context.mode.grad
        return (lambda x: functional.batch_norm(x, mean, variance, training=training)), sizes
    kernel, plane = getattr(shape, "kernel_size", 1), (shape.H, shape.W)
    formulas: dict[str, Formula] = {
        "instance_norm": lambda x: functional.instance_norm(x),
        "layernorm": lambda x: functional.layer_norm(x, plane),
        "maxpool": lambda x: functional.max_pool2d(x, kernel, stride=1),
        "avgpool": lambda x: functional.avg_pool2d(x, kernel, stride=1),
    }
    return formulas[name], sizes


def _convolution(name: str, shape: Any) -> tuple[Formula, Sizes, int]:
    """Returns `conv` or `depthwise_conv`, with its floating-point operations."""
    groups = shape.iC if name == "depthwise_conv" else 1
    kernel = shape.kernel_size
    if shape.oC % groups:
        raise BadModel(f"oC ({shape.oC}) must be a multiple of iC ({shape.iC})")
    sizes: Sizes = [
        (shape.N, shape.iC, shape.H, shape.W),
        (shape.oC, shape.iC // groups, kernel, kernel),
        (shape.oC,),
    ]
    outputs = shape.N * shape.oC * (shape.H - kernel + 1) * (shape.W - kernel + 1)
    products_per_output = (shape.iC // groups) * kernel * kernel
    flops = 2 * outputs * products_per_output  # a multiplication and an addition for each
    return (lambda x, w, b: functional.conv2d(x, w, b, groups=groups)), sizes, flops


def _formula(name: str, shape: Any, context: BuildContext) -> tuple[Formula, Sizes, int]:
    """Returns the function, its inputs' sizes, and its floating-point operations (0 if unknown)."""
    for prefix, family in (
        ("element", _element),
        ("broadcast", _broadcast),
        ("reduce", _reduce),
        ("concat", _concat),
    ):
        if name.startswith(prefix):
            return *family(name, shape), 0
    if name == "simple_element":
        return (lambda x: (x + 0.001) + 0.002), [(shape.N,)], 0
    if name == "softmax":
        return (lambda x: (x + 0.001).softmax(-1)), [(shape.M, shape.N)], 0
    if name == "swish":
        return (lambda x: x * (x.relu().clamp(max=6) + 3) * (1 / 6)), [(shape.M, shape.N)], 0
    if name == "batch_matmul":
        return (
            torch.matmul,
            [(shape.B, shape.M, shape.N), (shape.B, shape.N, shape.K)],
            2 * shape.B * shape.M * shape.N * shape.K,
        )
    if name == "attention":
        return (
            _attention,
            [(shape.b, shape.t_q, shape.n), (shape.b, shape.t_k, shape.n), (shape.n,), (shape.n,)],
            0,
        )
    if name == "rnn_eltwise":
        gates, cell = (shape.b, 4 * shape.hs), (shape.b, shape.hs)
        return _lstm, [gates, gates, gates, gates, cell], 0
    if name.endswith("conv"):
        return _convolution(name, shape)
    return *_image(name, shape, context), 0


def _bytes(value: Any) -> int:
    return sum(x.numel() * x.element_size() for x in nested.tensors(value).values())


def _nearby_shapes(shape: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the other shapes of a dynamic benchmark. Each size is up to a sixth smaller."""
    generator = random.Random(0)
    return [
        {key: max(2, int(size * generator.uniform(1 / 1.2, 1))) for key, size in shape.items()}
        for _ in range(_INPUT_SETS - 1)
    ]


def build(name: str, context: BuildContext, **shape: Any) -> FactoryResult:
    """Builds `tensorexpr:NAME`, with a call's bytes, operations and largest tensor's elements."""
    name = name.removeprefix("tensorexpr:")
    reads_inputs = not name.endswith("rand_like")
    backward = context.mode.grad
    if backward and not reads_inputs:
        raise unittest.SkipTest("rand_like has no gradient")
    shapes = [shape]
    if name in _STATIC_VERSION:
        name = _STATIC_VERSION[name]
        shapes += _nearby_shapes(shape)
    draw = torch.randn if name.startswith(_NORMAL_INPUTS) else torch.rand
    input_sets = []
    traffic = 0  # the least that is possible: each input is read once, and each output written once
    elements = 0
    for keys in shapes:
        formula, sizes, flops = _formula(name, types.SimpleNamespace(**keys), context)
        inputs = tuple(draw(size).to(context.device, context.dtype) for size in sizes)
        input_sets.append(inputs)
        output = formula(*inputs)
        elements += max(x.numel() for x in nested.tensors((inputs, output)).values())
        traffic += _bytes(output)
        if reads_inputs:
            traffic += _bytes(inputs)
    if backward:
        traffic *= 2  # every tensor has a gradient of the same size
        flops *= 3
    work = {"bytes": traffic / len(shapes), "items": elements / len(shapes)}
    if flops:
        work["flops"] = flops
    return FactoryResult(formula, input_sets[0], work, tuple(input_sets), unit="elements")
