"""Builds table-batched embeddings in plain torch. One call looks up every table."""

from __future__ import annotations

import unittest
from typing import Any

import torch
from torch import Tensor, nn

from .factory import BuildContext, FactoryResult
from .tbe import FLOATS, Lookup

# How the names of torch's quantised operators spell each precision.
_PACKED = {"int8": "byte", "int4": "4bit", "int2": "2bit"}


class Tables(nn.Module):
    """Embedding tables that take the same inputs as FBGEMM's operators."""

    def __init__(self, lookup: Lookup) -> None:
        super().__init__()
        self.lookup = lookup
        self.packing = _PACKED.get(lookup.weights)
        for i, size in enumerate(lookup.tables):
            table = torch.rand(size)
            if self.packing:
                pack = getattr(torch.ops.quantized, f"embedding_bag_{self.packing}_prepack")
                self.register_buffer(f"table{i}", pack(table))
            else:
                self.register_parameter(f"table{i}", nn.Parameter(table.to(FLOATS[lookup.weights])))

    def forward(self, indices: Tensor, offsets: Tensor, weights: Tensor | None = None) -> Tensor:
        lookup = self.lookup
        start = 0
        outputs = []
        batch = (offsets.shape[0] - 1) // len(lookup.bags)
        for i, bag in enumerate(lookup.bags):
            span = slice(start, start + batch * bag)
            starts = offsets[i * batch : (i + 1) * batch] - start
            scales = None if weights is None else weights[span]
            outputs.append(
                self._look_up(getattr(self, f"table{i}"), indices[span], starts, scales, bag)
            )
            start = start + batch * bag
        return torch.cat(outputs, 0 if lookup.pooling == "none" else 1).to(FLOATS[lookup.output])

    def _look_up(
        self, table: Tensor, indices: Tensor, starts: Tensor, scales: Tensor | None, bag: int
    ) -> Any:
        """Looks up one table's bags, and pools them."""
        pooling = self.lookup.pooling
        if self.packing:
            pool = getattr(torch.ops.quantized, f"embedding_bag_{self.packing}_rowwise_offsets")
            if pooling == "none":
                starts = torch.arange(indices.shape[0], device=indices.device)
            rows = pool(table, indices, starts, per_sample_weights=scales)
            return rows / bag if pooling == "mean" else rows
        if pooling == "none":
            return nn.functional.embedding(indices, table, sparse=True)
        scales = None if scales is None else scales.to(table.dtype)
        return nn.functional.embedding_bag(
            indices, table, starts, mode=pooling, sparse=True, per_sample_weights=scales
        )


def build(name: str, context: BuildContext, **shape: Any) -> FactoryResult:
    """Builds `tbe:torch`."""
    lookup = Lookup.from_shape(context, **shape)
    if lookup.weights == "fp8":
        raise unittest.SkipTest("plain torch has no fp8 tables; use tbe:fbgemm")
    if lookup.weights in _PACKED and context.mode.grad:
        raise unittest.SkipTest(f"{lookup.weights} tables cannot be trained")
    return lookup.timed_on(Tables(lookup).to(context.device), context, torch.int64)
