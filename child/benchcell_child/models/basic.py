"""Builds the small built-in models: common parts of real networks, with random weights."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn

from ..failures import BadModel
from .factory import BuildContext, FactoryResult


def mlp(batch: int, width: int, depth: int) -> FactoryResult:
    layers: list[nn.Module] = []
    for _ in range(depth):
        layers += [nn.Linear(width, width), nn.GELU()]
    model = nn.Sequential(*layers)
    return FactoryResult(model, torch.randn(batch, width), {"items": batch}, unit="samples")


class Pointwise(nn.Module):
    """A chain of elementwise operations, which a fuser can turn into one kernel."""

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        gate = torch.sigmoid(x * 1.5 + y)
        return gate * torch.relu(x - y) + (1 - gate) * x * 0.5


def pointwise(n: int) -> FactoryResult:
    inputs = (torch.randn(n), torch.randn(n))
    return FactoryResult(Pointwise(), inputs, {"items": n}, unit="elements")


class TransformerBlock(nn.Module):
    """Self-attention and a feed-forward network, each with a residual connection."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.project = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind(0)
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        x = x + self.project(attended.transpose(1, 2).flatten(2))
        output: Tensor = x + self.feed_forward(x)
        return output


def transformer(batch: int, seq: int, width: int, heads: int) -> FactoryResult:
    if width % heads:
        raise BadModel(f"width ({width}) must be a multiple of heads ({heads})")
    model, x = TransformerBlock(width, heads), torch.randn(batch, seq, width)
    return FactoryResult(model, x, {"items": batch * seq}, unit="tokens")


class ResidualBlock(nn.Module):
    """Two convolutions with batch normalisation, as in a ResNet."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
            nn.BatchNorm2d(channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.body(x))


def conv(batch: int, channels: int, size: int) -> FactoryResult:
    model, x = ResidualBlock(channels), torch.randn(batch, channels, size, size)
    return FactoryResult(model, x, {"items": batch}, unit="images")


def linear(m: int, n: int, k: int) -> FactoryResult:
    model = nn.Sequential(nn.Linear(k, n))
    return FactoryResult(
        model, torch.randn(m, k), {"flops": 2 * m * n * k, "items": m}, unit="rows"
    )


_FACTORIES: dict[str, Callable[..., FactoryResult]] = {
    "mlp": mlp,
    "pointwise": pointwise,
    "transformer": transformer,
    "conv": conv,
    "linear": linear,
}


def build(name: str, context: BuildContext, **shape: int) -> FactoryResult:
    """Builds the named model. Its operation count holds only for a forward pass."""
    result = _FACTORIES[name](**shape)
    if not context.mode.grad:
        return result
    return replace(result, work={"items": result.work["items"]})
