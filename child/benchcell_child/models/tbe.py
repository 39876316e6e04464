"""The parts that both table-batched embedding models share: their shape, inputs and traffic."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..contract.model_catalogue import PRECISION_BITS
from ..contract.modes import Mode
from ..extras import require
from ..failures import BadModel
from .factory import BuildContext, FactoryResult

FLOATS = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_MOST_REQUESTS = 8192
_CHECKED_REQUESTS = 4  # they are all drawn alike

Request = tuple[Tensor, ...]  # indices, offsets and, if `weighted`, the indices' weights


@dataclass(frozen=True)
class Lookup:
    """The shape of a table-batched embedding benchmark."""

    tables: list[tuple[int, int]]  # each table's rows and embedding dimension
    bags: list[int]  # for each table, how many rows one sample looks up
    batch: int
    weights: str
    output: str
    pooling: str
    weighted: bool
    alpha: float

    @staticmethod
    def from_shape(
        context: BuildContext, tables: Any, bag: int, bags: list[int] | None, **rest: Any
    ) -> Lookup:
        """Reads the shape's keys, and the file of tables if `tables` is a path."""
        if context.dtype is not None:
            raise BadModel(
                "set precisions with the shape keys `weights` and `output`, not `dtypes`"
            )
        if isinstance(tables, str):
            tables = json.loads(Path(context.files[tables]).read_bytes())
        pairs = [(rows, dim) for rows, dim, *_ in tables]
        return Lookup(pairs, bags or [bag] * len(pairs), **rest)

    def work(self, mode: Mode) -> dict[str, float]:
        """Returns the samples in a call, and the bytes that it moves by FBGEMM's formula.

        That formula counts a backward pass as twice the forward one.
        """
        weight_bytes = PRECISION_BITS[self.weights] / 8
        output_bytes = PRECISION_BITS[self.output] / 8
        forward = 0.0
        for (_, dim), bag in zip(self.tables, self.bags):
            output_rows = bag if self.pooling == "none" else 1
            forward += self.batch * dim * (weight_bytes * bag + output_bytes * output_rows)
        return {"bytes": 3 * forward if mode.grad else forward, "items": self.batch}

    def timed_on(self, model: Any, context: BuildContext, index_type: torch.dtype) -> FactoryResult:
        """Returns a model that is on its device, with its requests."""
        requests = self._requests(index_type, context)
        return FactoryResult(
            model,
            requests[0],
            self.work(context.mode),
            requests,
            checked_samples=_CHECKED_REQUESTS,
            placed=True,
            unit="samples",
        )

    def _requests(self, index_type: torch.dtype, context: BuildContext) -> tuple[Request, ...]:
        """Returns the inputs of so many calls that a row has left the caches when it comes again.

        The indices of all tables are concatenated. There is an offset for the start of each bag,
        and a last one for the end.
        """
        count, device = self._request_count(context.cache_bytes), context.device
        per_table = [
            self._indices(rows, bag, count * self.batch).reshape(count, -1)
            for (rows, _), bag in zip(self.tables, self.bags)
        ]
        lengths = torch.tensor([0, *(bag for bag in self.bags for _ in range(self.batch))])
        indices = torch.cat(per_table, 1).to(index_type)
        parts = [indices, lengths.cumsum(0).to(index_type).expand(count, -1)]
        if self.weighted:
            parts.append(torch.randn(indices.shape))
        return tuple(tuple(part[i].to(device, copy=True) for part in parts) for i in range(count))

    def _request_count(self, cache_bytes: int) -> int:
        """Returns how many calls read every table twice, or far more than the caches hold."""
        row_bytes = [dim * PRECISION_BITS[self.weights] / 8 for _, dim in self.tables]
        read = self.batch * sum(size * bag for size, bag in zip(row_bytes, self.bags))
        held = sum(size * rows for size, (rows, _) in zip(row_bytes, self.tables))
        return min(math.ceil(2 * min(held, cache_bytes) / read), _MOST_REQUESTS)

    def _indices(self, rows: int, bag: int, bags: int) -> Tensor:
        """Draws bags for one table: uniformly, or by Zipf's law if alpha is above 1."""
        if self.alpha <= 1:
            return torch.randint(rows, (bags, bag)).sort().values
        if bag > rows:
            raise BadModel(f"with alpha above 1, a bag ({bag}) cannot exceed a table's {rows} rows")
        zipf = require("numpy", "numpy").random.zipf
        ranks = []
        for _ in range(bags):
            draws = (zipf(self.alpha, 10 * bag) - 1) % rows  # 0 is the most popular row
            drawn = sorted(set(draws.tolist()))[:bag]
            # A large alpha draws few distinct rows. Fill the bag with the most popular others.
            drawn += [rank for rank in range(min(rows, 2 * bag)) if rank not in drawn]
            ranks.append(drawn[:bag])
        # Scatter the popular rows over the table.
        return torch.randperm(rows)[torch.tensor(ranks)]
