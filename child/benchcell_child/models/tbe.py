"""What both kinds of table-batched embedding share: the tables, one request, and its bytes."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..contract.model_catalogue import PRECISION_BITS
from ..extras import require
from ..failures import BadModel
from .factory import BuildContext

FLOATS = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


@dataclass(frozen=True)
class Lookup:
    tables: list[tuple[int, int]]
    bags: list[int]
    batch: int
    weights: str
    output: str
    pooling: str
    weighted: bool
    alpha: float

    @staticmethod
    def of(
        context: BuildContext, tables: Any, bag: int, bags: list[int] | None, **rest: Any
    ) -> Lookup:
        if context.dtype is not None:
            raise BadModel(
                "set precisions with the shape keys `weights` and `output`, not `dtypes`"
            )
        if isinstance(tables, str):
            tables = json.loads(Path(context.files[tables]).read_bytes())
        pairs = [(rows, dim) for rows, dim, *_ in tables]
        return Lookup(pairs, bags or [bag] * len(pairs), **rest)

    def work(self, mode: str) -> dict[str, float]:
        """FBGEMM's formula. It counts a backward pass as twice the forward one."""
        weight, output = (PRECISION_BITS[name] / 8 for name in (self.weights, self.output))
        forward = sum(
            self.batch * dim * (weight * bag + output * (bag if self.pooling == "none" else 1))
            for (_, dim), bag in zip(self.tables, self.bags)
        )
        return {"bytes": forward * (1 if mode == "eval" else 3)}

    def request(self, index_type: torch.dtype, device: torch.device) -> tuple[Tensor, ...]:
        """Indices, table after table; one offset for each bag and one more; and their weights."""
        each = [self._indices(rows, bag) for (rows, _), bag in zip(self.tables, self.bags)]
        indices = torch.cat([table.flatten() for table in each])
        lengths = torch.tensor([0, *(bag for bag in self.bags for _ in range(self.batch))])
        request = [indices.to(index_type), lengths.cumsum(0).to(index_type)]
        request += [torch.randn(len(indices))] if self.weighted else []
        return tuple(tensor.to(device) for tensor in request)

    def _indices(self, rows: int, bag: int) -> Tensor:
        if self.alpha <= 1:
            return torch.randint(rows, (self.batch, bag)).sort().values
        if bag > rows:
            raise BadModel(f"with alpha above 1, a bag ({bag}) cannot exceed a table's {rows} rows")
        zipf = require("numpy", "numpy").random.zipf
        ranks = []
        for _ in range(self.batch):
            drawn = sorted(set(((zipf(self.alpha, 10 * bag) - 1) % rows).tolist()))[:bag]
            # A steep law repeats itself; the most popular rows that are left fill the bag.
            drawn += [rank for rank in range(min(rows, 2 * bag)) if rank not in drawn]
            ranks.append(drawn[:bag])
        return torch.randperm(rows)[torch.tensor(ranks)]
