"""The models that benchcell and the other tools time. A call takes microseconds to milliseconds."""

from __future__ import annotations

import time
from typing import Any

import torch


class Chain(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x * 1.5 + 0.5) * x - 1


def net(kind: str, size: int, copy: int = 0) -> tuple[Any, ...]:
    """Builds a model. `copy` is ignored; it lets a manifest have several cells of the same work."""
    if kind == "relu":
        return torch.relu, torch.randn(size)
    if kind == "chain":
        return Chain(), torch.randn(size)
    layers = [torch.nn.Linear(size, size), torch.nn.ReLU(), torch.nn.Linear(size, size)]
    return torch.nn.Sequential(*layers).eval(), torch.randn(32, size)


def encoder() -> tuple[Any, ...]:
    """Builds a six-layer BERT encoder of width 384, and a sequence of 128 tokens."""
    import transformers

    config = transformers.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    return transformers.BertModel(config).eval(), torch.randint(config.vocab_size, (1, 128))


def spin(seconds: float) -> tuple[Any, ...]:
    """Builds a model whose call takes a known time."""

    def call(x: torch.Tensor) -> torch.Tensor:
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            pass
        return x

    return call, torch.ones(1)


def nothing() -> tuple[Any, ...]:
    """Builds the cheapest call that Python can make, so that only the timing loop is measured."""
    return tuple, ()


def blur() -> tuple[Any, ...]:
    from kornia.filters import gaussian_blur2d

    sigma = torch.tensor([[1.5, 1.5]])
    return (lambda x: gaussian_blur2d(x, (5, 5), sigma)), torch.rand(1, 3, 32, 32)


def llama() -> tuple[Any, ...]:
    from transformers import LlamaConfig, LlamaModel

    sizes = {"vocab_size": 100, "hidden_size": 64, "intermediate_size": 128}
    config = LlamaConfig(num_hidden_layers=1, num_attention_heads=4, use_cache=False, **sizes)
    return LlamaModel(config), torch.randint(100, (1, 8))
