"""Models that torch 2.13 compiles badly on a CPU. A number names an open PyTorch issue."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional


def _warp(image: Any, grid: Any) -> Any:
    image = (image - 0.5) * 4
    return (
        functional.grid_sample(image, grid.clamp(-1, 1), align_corners=False).relu() * 1.1 + image
    )


def _put_then_flip(table: Any) -> Any:
    table.index_put_((torch.arange(len(table)),), table * 2)
    return table.add_(table.flip(0))


def warp() -> Any:
    return _warp, (torch.rand(2, 3, 128, 128), torch.rand(2, 128, 128, 2) * 2 - 1)


def put_then_flip() -> Any:  # 198270
    return _put_then_flip, torch.rand(4, 8)


def returns_its_input() -> Any:  # 195451
    def update_head(state: Any, head: Any) -> Any:
        updated = torch.slice_scatter(state, head, 0, 0, 1)
        state.copy_(updated)
        return updated

    return update_head, (torch.randn(4), torch.randn(1))


def outer_softmax() -> Any:  # 93718
    return (lambda x: torch.softmax(x * 2, 0) + 1), torch.randn(512, 256)


def running_product() -> Any:  # 136263, in mode backward
    return (lambda x: torch.cumprod(x.sigmoid(), 1) * 2), torch.rand(32768, 24)


def read_after_write() -> Any:  # 198101
    def halves(words: Any) -> Any:
        tripled = words.view(torch.int32) * 3
        tripled.add_(1)
        words[:, 1:3] = 0
        return tripled.view(torch.int64)

    return halves, torch.arange(20).reshape(4, 5)


def sound() -> Any:
    return (lambda x: (x * 2 + 1).tanh() * x), torch.randn(1 << 17)


class _Buried(torch.nn.Module):
    """MiniLM's architecture, with a second head on the features of one of its layers."""

    def __init__(self, function: Any) -> None:
        from transformers import BertConfig, BertModel

        super().__init__()
        sizes = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
        self.encoder, self.function = BertModel(BertConfig(vocab_size=1000, **sizes)), function

    def forward(self, tokens: Any, *others: Any) -> Any:
        features = self.encoder.embeddings(tokens)
        for number, layer in enumerate(self.encoder.encoder.layer):
            features = layer(features)
            if number == 3:
                result = self.function(features.mean(), *others)
        return features, result


def buried_warp() -> Any:
    model = _Buried(lambda level, image, grid: _warp(image + level, grid))
    images, grid = torch.rand(8, 3, 128, 128), torch.rand(8, 128, 128, 2) * 2 - 1
    return model, (torch.randint(1000, (1, 16)), images, grid)


def buried_put_then_flip() -> Any:
    model = _Buried(lambda level, table: _put_then_flip(table) * level)
    return model, (torch.randint(1000, (1, 16)), torch.rand(4, 8))
