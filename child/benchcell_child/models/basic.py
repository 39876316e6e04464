"""Building blocks of real networks, with random weights."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from ..failures import BadModel
from .factory import BuildContext, FactoryResult


def mlp(batch: int, width: int, depth: int) -> tuple[Any, ...]:
    layers = [layer for _ in range(depth) for layer in (nn.Linear(width, width), nn.GELU())]
    return nn.Sequential(*layers), torch.randn(batch, width)


class Pointwise(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        gate = torch.sigmoid(x * 1.5 + y)
        return gate * torch.relu(x - y) + (1 - gate) * x * 0.5


def pointwise(n: int) -> tuple[Any, ...]:
    return Pointwise(), (torch.randn(n), torch.randn(n))


class TransformerBlock(nn.Module):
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


def transformer(batch: int, seq: int, width: int, heads: int) -> tuple[Any, ...]:
    if width % heads:
        raise BadModel(f"width ({width}) must be a multiple of heads ({heads})")
    return TransformerBlock(width, heads), torch.randn(batch, seq, width)


class ResidualBlock(nn.Module):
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


def conv(batch: int, channels: int, size: int) -> tuple[Any, ...]:
    return ResidualBlock(channels), torch.randn(batch, channels, size, size)


def linear(m: int, n: int, k: int) -> tuple[Any, ...]:
    return nn.Sequential(nn.Linear(k, n)), torch.randn(m, k), {"flops": 2 * m * n * k}


def build(name: str, context: BuildContext, **shape: int) -> FactoryResult:
    model, inputs, *work = globals()[name](**shape)
    return FactoryResult(model, inputs, work[0] if work and context.mode == "eval" else {})
