"""The private names of torch.export. They hold from torch 2.6."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import torch

from .names import lookup

_SIZE_IN_A_GUARD = re.compile(r"L\['\w+'\]\[(\d+)\]\.size\(\)\[(\d+)\]")
# An export takes every dynamic size to be at least 2, and its graph is meant to serve 1 as well.
_NOT_ONE = re.compile(r"s\[\d+\]\[\d+\] (!= 1|> 1|>= 2)|(2 <=|1 <|1 !=) s\[\d+\]\[\d+\]")


def export(
    module: torch.nn.Module,
    args: tuple[torch.Tensor, ...],
    dynamic_dims: Sequence[list[int]],
) -> Any:
    """Exports a module, with the given dimensions of its arguments dynamic. Needs torch 2.6."""
    shapes = None
    if any(dynamic_dims):
        shapes = lookup("torch.export:ShapesCollection")()
        for tensor, dims in zip(args, dynamic_dims):
            shapes[tensor] = dict.fromkeys(dims, lookup("torch.export:Dim.AUTO"))
    return lookup("torch.export:export")(module, args, dynamic_shapes=shapes, strict=False)


def shape_conditions(program: Any, dynamic_dims: Sequence[list[int]]) -> list[str]:
    """Returns what an exported graph assumes of its dynamic sizes, as Python on the shapes `s`.

    Other runtimes drop torch's own checks of these, and would give wrong answers.
    """
    names = program.graph_signature.user_inputs
    shapes = [node.meta["val"].shape for node in program.graph.nodes if node.name in names]
    ranges = {str(symbol): bounds for symbol, bounds in program.range_constraints.items()}
    conditions, first_use = [], dict[str, str]()
    for position, (shape, dims) in enumerate(zip(shapes, dynamic_dims)):
        for dim in dims:
            size, symbol = f"s[{position}][{dim}]", str(shape[dim])
            if symbol.isdigit() or symbol in first_use:
                conditions.append(f"{size} == {first_use.get(symbol, symbol)}")
            elif bounds := ranges.get(symbol):
                first_use[symbol] = size
                conditions += [f"{size} >= {bounds.lower}"] * bool(bounds.lower > 2)
                conditions += [f"{size} <= {bounds.upper}"] * str(bounds.upper).isdigit()
    guards = (_SIZE_IN_A_GUARD.sub(r"s[\1][\2]", x) for x in getattr(program, "_guards_code", ()))
    conditions += [x for x in guards if not (re.search(r"L\[|torch", x) or _NOT_ONE.fullmatch(x))]
    return list(dict.fromkeys(conditions))
