"""The microbenchmarks of PyTorch's benchmarks/tensorexpr, from their formulas."""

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
from ..tensors import nested
from .factory import BuildContext, FactoryResult

Formula = Callable[..., Any]
Sizes = list[tuple[int, ...]]

_STATIC_TWIN = {
    "simple_dynamic_element": "simple_element",
    "reduce2d_dynamic_inner": "reduce2d_inner",
    "reduce2d_dynamic_outer": "reduce2d_outer",
    "dynamic_lstm": "rnn_eltwise",
}
_INPUT_SETS = 8
_NORMAL_INPUTS = ("reduce", "softmax", "concat")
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
    if op in _BINARY:
        pair = _BINARY[op]
        return lambda a, b, c, d: pair(a, b) + pair(c, d)
    unary = getattr(torch, op)
    return lambda a, b, c, d: (unary(a) + unary(b)) + (unary(c) + unary(d))


def _element(name: str, s: Any) -> tuple[Formula, Sizes]:
    _, layout, op = name.split("_", 2)
    four = _two_pairs(op)
    if layout == "split":
        return four, [(s.N,)] * 4
    return (lambda a: four(a, a + 0.001, a + 0.002, a + 0.003)), [(s.N,)]


def _broadcast(name: str, s: Any) -> tuple[Formula, Sizes]:
    kind, _, op = name.removeprefix("broadcast_").partition("_")
    if kind == "3args":
        return (lambda a, b, c: a + b + c), [(s.M, s.N), (s.K, s.M, 1), (s.L, s.K, 1, 1)]
    if not op:
        mn, mk, nk = (s.M, s.N, 1), (s.M, 1, s.K), (1, s.N, s.K)
        return torch.add, {"row": [mn, mk], "mid": [mn, nk], "col": [mk, nk]}[kind]  # type: ignore[return-value]
    four, plane, rows, columns = _two_pairs(op), (s.M, s.N), (s.K, 1, s.N), (s.K, s.M, 1)
    if kind == "split":
        return four, [plane, rows, plane, columns]
    return (lambda a, b, d: four(a, b, a + 0.001, d)), [plane, rows, columns]


def _reduce(name: str, s: Any) -> tuple[Formula, Sizes]:
    kind = name.rpartition("_")[2]
    dims = {"row": (1, 2), "mid": (0, 2), "col": (0, 1), "full": (0, 1, 2)}.get(kind)
    if dims is None:
        dim = int(kind == "inner")
        return (lambda x: (x + 0.001).sum(dim)), [(s.dim0, s.dim1)]
    size = (s.M, 1, 1) if kind == "full" else (s.M, s.N, s.K)
    if s.skip_input_transform == "s1":
        return (lambda x: x.sum(dims)), [size]
    return (lambda x: (x + 0.001).sum(dims)), [size]


def _concat(name: str, s: Any) -> tuple[Formula, Sizes]:
    dim = s.concat_dim

    def joined(a: Tensor, b: Tensor) -> Tensor:
        return torch.cat((a + 1e-5, b + 1e-5), dim)

    formula = joined if name == "concat2d2input" else lambda a, b: joined(a, b).relu()
    return formula, [(s.I1_D1, s.I1_D2), (s.I2_D1, s.I2_D2)]


def _attention(query: Tensor, keys: Tensor, bias: Tensor, v: Tensor) -> Tensor:
    return torch.tanh(query.unsqueeze(2) + keys.unsqueeze(1) + bias).matmul(v)


def _lstm(x: Tensor, hx: Tensor, b_ih: Tensor, b_hh: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    i, f, g, o = (x + hx + b_ih + b_hh).chunk(4, 1)
    cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
    return o.sigmoid() * cell.tanh(), cell


def _image(name: str, s: Any, context: BuildContext) -> tuple[Formula, Sizes]:
    if name == "batchnorm":
        mean, variance = (torch.rand(s.C).to(context.device, context.dtype) for _ in range(2))
        training = context.mode != "eval"
        return (lambda x: functional.batch_norm(x, mean, variance, training=training)), [
            (s.N, s.C, s.H, s.W)
        ]
    kernel, plane = getattr(s, "kernel_size", 1), (s.H, s.W)
    formulas: dict[str, Formula] = {
        "instance_norm": lambda x: functional.instance_norm(x),
        "layernorm": lambda x: functional.layer_norm(x, plane),
        "maxpool": lambda x: functional.max_pool2d(x, kernel, stride=1),
        "avgpool": lambda x: functional.avg_pool2d(x, kernel, stride=1),
    }
    return formulas[name], [(s.N, s.C, s.H, s.W)]


def _formula(name: str, s: Any, context: BuildContext) -> tuple[Formula, Sizes, int]:
    """The function, the sizes of its inputs, and its floating-point operations where defined."""
    for prefix, family in (
        ("element", _element),
        ("broadcast", _broadcast),
        ("reduce", _reduce),
        ("concat", _concat),
    ):
        if name.startswith(prefix):
            return *family(name, s), 0
    if name == "simple_element":
        return (lambda x: (x + 0.001) + 0.002), [(s.N,)], 0
    if name == "softmax":
        return (lambda x: (x + 0.001).softmax(-1)), [(s.M, s.N)], 0
    if name == "swish":
        return (lambda x: x * (x.relu().clamp(max=6) + 3) * (1 / 6)), [(s.M, s.N)], 0
    if name == "batch_matmul":
        return torch.matmul, [(s.B, s.M, s.N), (s.B, s.N, s.K)], 2 * s.B * s.M * s.N * s.K
    if name == "attention":
        return _attention, [(s.b, s.t_q, s.n), (s.b, s.t_k, s.n), (s.n,), (s.n,)], 0
    if name == "rnn_eltwise":
        return _lstm, [*[(s.b, 4 * s.hs)] * 4, (s.b, s.hs)], 0
    if name.endswith("conv"):
        groups, k = s.iC if name == "depthwise_conv" else 1, s.kernel_size
        if s.oC % groups:
            raise BadModel(f"oC ({s.oC}) must be a multiple of iC ({s.iC})")
        sizes = [(s.N, s.iC, s.H, s.W), (s.oC, s.iC // groups, k, k), (s.oC,)]
        flops = 2 * s.N * (s.iC // groups) * s.oC * k * k * (s.H - k + 1) * (s.W - k + 1)
        return (lambda x, w, b: functional.conv2d(x, w, b, groups=groups)), sizes, flops
    return *_image(name, s, context), 0


def _bytes(value: Any) -> int:
    return sum(x.numel() * x.element_size() for x in nested.tensors(value).values())


def build(name: str, context: BuildContext, **shape: Any) -> FactoryResult:
    name = name.removeprefix("tensorexpr:")
    reads_inputs, backward = not name.endswith("rand_like"), context.mode != "eval"
    if backward and not reads_inputs:
        raise unittest.SkipTest("rand_like has no gradient")
    shapes = [shape]
    if name in _STATIC_TWIN:
        name, chance = _STATIC_TWIN[name], random.Random(0)
        shapes += [
            {key: max(2, int(size * chance.uniform(1 / 1.2, 1))) for key, size in shape.items()}
            for _ in range(_INPUT_SETS - 1)
        ]
    draw = torch.randn if name.startswith(_NORMAL_INPUTS) else torch.rand
    input_sets, traffic = [], 0
    for one in shapes:
        formula, sizes, flops = _formula(name, types.SimpleNamespace(**one), context)
        input_sets.append(tuple(draw(size).to(context.device, context.dtype) for size in sizes))
        # At the least, each input is read and each output written; and again for their gradients.
        traffic += _bytes(input_sets[-1]) * reads_inputs + _bytes(formula(*input_sets[-1]))
    work = {"bytes": traffic / len(shapes) * (2 if backward else 1)}
    work |= {"flops": flops * (3 if backward else 1)} if flops else {}
    return FactoryResult(formula, input_sets[0], work, tuple(input_sets[1:]))
