"""More models for the `checks` section: with state, random numbers, masks or structured inputs."""

from __future__ import annotations

import itertools
import math
from typing import Any

import torch
from torch import Tensor, nn

Built = tuple[Any, ...]


def lazy_layers() -> Built:
    layers = nn.Sequential(nn.LazyLinear(8), nn.LazyBatchNorm1d(), nn.ReLU())
    return layers, torch.randn(16, 8)


def unused_lazy_layer() -> Built:
    model = nn.ModuleDict({"used": nn.Linear(8, 8), "unused": nn.LazyLinear(8)})
    model.forward = model["used"].forward
    return model, torch.randn(4, 8)


def solves_orthogonal() -> Built:
    return torch.linalg.solve, (torch.linalg.qr(torch.randn(5, 5)).Q, torch.randn(5, 3))


def solves_one_orthogonal() -> Built:
    torch.manual_seed(0)
    return solves_orthogonal()


def log_probabilities() -> Built:
    return (lambda x: x.softmax(-1)), torch.randn(4, 8).log_softmax(-1)


def rotary() -> Built:
    """The two halves of each table are equal, and the tables are the same for every seed."""
    angles = torch.outer(torch.arange(6.0), 0.7 ** torch.arange(4.0)).repeat(1, 2)

    def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        return x * cos + torch.cat([-x[:, 4:], x[:, :4]], 1) * sin

    return rotate, (torch.randn(6, 8), angles.cos(), angles.sin())


def fixed_second_input() -> Built:
    return (lambda a, b: a.sin() + b.cos()), (torch.randn(64), torch.linspace(-1, 1, 64))


def scalar_factor() -> Built:
    return (lambda x, factor: x * factor.tolist()), (torch.randn(8, 8), torch.tensor(0.37))


def nan_in_a_square() -> Built:
    x = torch.randn(16, 16)
    x[0, 3] = math.nan
    return (lambda x: x.nan_to_num().sin()), x


class _Stream(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cell, self.hidden = nn.GRUCell(8, 8), None

    def forward(self, x: Tensor) -> Tensor:
        self.hidden = self.cell(x, self.hidden)
        return self.hidden


def stream() -> Built:
    return _Stream(), torch.randn(2, 8)


def saturates() -> Built:
    """After twenty calls, its output no longer depends on its input."""
    calls = itertools.count()
    return (lambda x: (x + next(calls)).clamp(max=16)), torch.randn(16)


class _Cache(nn.Module):
    def __init__(self, window: int) -> None:
        super().__init__()
        self.window = window
        self.register_buffer("keys", torch.randn(1, 8))

    def forward(self, x: Tensor) -> Tensor:
        self.keys = torch.cat([self.keys, x])[-self.window :]
        return self.keys.amax(0)


def own_cache(window: int = 10**9) -> Built:
    return _Cache(window), torch.randn(1, 8)


def own_list(reads_it: bool = True) -> Built:
    history: list[Tensor] = []

    def step(x: Tensor) -> Tensor:
        history.append(x.sin())
        return torch.cat(history if reads_it else history[-1:]).amax(0)

    return step, torch.randn(1, 8)


def sums_into_rows() -> Built:
    def total(x: Tensor) -> Tensor:
        return x.new_zeros(1, 8).index_add(0, torch.zeros(len(x), dtype=torch.long), x)

    return total, torch.rand(512, 8)


def module_as_input() -> Built:
    def step(x: Tensor, cache: _Cache) -> Tensor:
        assert len(cache.keys) == 1, "the cache has grown"
        return cache(x) + x

    return step, (torch.randn(1, 8), _Cache(10**9))


def light_dropout() -> Built:
    return (lambda x: nn.functional.dropout(x, 0.1, training=True)), torch.randn(8, 16)


def sampler(batch: int = 512) -> Built:
    return (lambda x: torch.multinomial(x.softmax(-1), 1)), torch.randn(batch, 100) * 3


def masked_scores(fill: float = -1e9, scale: float = 1.0) -> Built:
    def scores(x: Tensor) -> Tensor:
        return (x @ x.T).masked_fill(torch.ones(16, 16).triu(1).bool(), fill)

    return scores, torch.randn(16, 16) * scale


def transposes() -> Built:
    return (lambda x: x.t().contiguous()), torch.randn(64, 64)


def returns_a_view() -> Built:
    return torch.t, torch.randn(64, 64)


def repeats() -> Built:
    return (lambda x: x.repeat(64, 1)), torch.randn(1, 64)


def sparse_output() -> Built:
    layer = nn.Linear(8, 8)
    return (lambda x: layer(x).to_sparse()), torch.randn(4, 8)


def nested_output() -> Built:
    return nn.Linear(8, 8), torch.nested.nested_tensor([torch.randn(3, 8), torch.randn(5, 8)])


def computed_input() -> Built:
    return nn.Linear(8, 8), nn.Linear(8, 8)(torch.randn(4, 8))


def overwrites_its_input() -> Built:
    return (lambda x: x.relu_() * 2), torch.randn(8, 8)
