"""Models whose example hides a fault, and fusers that have the fault or only seem to."""

from __future__ import annotations

import copy
import itertools
import queue
import threading
import time
import types
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

Built = tuple[Any, ...]
Call = Callable[..., Any]


def _work(x: Tensor, seconds: float = 0.001) -> Tensor:
    time.sleep(seconds)
    return x + 1


def _compute(x: Tensor, seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        x.sin()


# Unfinished work


class _Stream:
    def __init__(self, x: Tensor) -> None:
        self.x = x

    def __iter__(self) -> Iterator[Tensor]:
        yield from map(_work, self.x)


def unfinished(kind: str) -> Built:
    """Each call leaves 4 ms of work in what it returns."""
    pool = ThreadPoolExecutor(1)

    async def later(x: Tensor) -> Tensor:
        return _work(x, 0.004)

    calls = {
        "generator": lambda x: (x[0], (_work(row) for row in x)),
        "map": lambda x: {"rows": map(_work, x)},
        "future": lambda x: pool.submit(_work, x, 0.004),
        "coroutine": later,
        "stream": _Stream,
        "attribute": lambda x: types.SimpleNamespace(rows=(_work(row) for row in x)),
        "nested": lambda x: ((_work(row) for row in half) for half in x.split(2)),
    }
    return calls[kind], torch.randn(4, 8)


def endless() -> Built:
    return (lambda x: (step for step in itertools.count())), torch.randn(4)


def hands_out_its_reader() -> Built:
    reader = (_work(torch.ones(1), 60) for _ in itertools.count())
    return (lambda x: (x + 1, reader)), torch.randn(4)


def queues() -> Built:
    pool = ThreadPoolExecutor(1)
    return (lambda x: (pool.submit(_compute, x, 0.02), x[0])[1]), torch.randn(4)


def starts_a_thread() -> Built:
    def call(x: Tensor) -> Tensor:
        threading.Thread(target=_compute, args=(x, 0.05)).start()
        return x[0]

    return call, torch.randn(4)


def prefetches() -> Built:
    batches: queue.Queue[Tensor] = queue.Queue(4)

    def load() -> None:
        while True:
            batches.put(torch.ones(4))

    threading.Thread(target=load, daemon=True).start()
    return (lambda x: x + batches.get()), torch.randn(4)


@torch.jit.script
def _scripted(x: Tensor) -> Tensor:
    return x * 0.5 + 1


def scripted_helper() -> Built:
    return (lambda x: _scripted(x).sum()), torch.randn(8)


# Padding


def padded(kind: str) -> Built:
    """Takes the mean over each row's real tokens. The example has no padding."""
    masks = {
        "bool": (torch.ones(3, 10, dtype=torch.bool), lambda mask: mask),
        "long": (torch.ones(3, 10, dtype=torch.long), lambda mask: mask),
        "float": (torch.ones(3, 10), lambda mask: mask),
        "inverted": (torch.zeros(3, 10, dtype=torch.bool), lambda mask: ~mask),
        "additive": (torch.zeros(3, 1, 1, 10), lambda mask: mask[:, 0, 0].exp()),
        "lengths": (torch.full((3,), 10), lambda lengths: torch.arange(10) < lengths[:, None]),
    }
    example, to_weights = masks[kind]

    def pool(tokens: Tensor, second: Tensor) -> Tensor:
        weights = to_weights(second)[..., None]
        return (tokens * weights).sum(1) / weights.sum(1)

    return pool, (torch.randn(3, 10, 6), example)


def keeps_its_mask(model: Any, inputs: Any) -> Call:
    example = inputs[1].clone()
    return lambda tokens, _: model(tokens, example)


def shares() -> Built:
    def pool(wavs: Tensor, wav_lens: Tensor) -> Tensor:
        return (wavs * (torch.arange(10) < wav_lens[:, None] * 10)).sum(1)

    return pool, (torch.randn(3, 10), torch.ones(3))


def flags() -> Built:
    return (lambda x, paddings: (x * (1 - paddings)).sum(1)), (
        torch.randn(3, 10),
        torch.zeros(3, 10),
    )


def padded_ids() -> Built:
    table = nn.Embedding(50, 6, padding_idx=0)
    return (lambda ids: table(ids).sum(1) / (ids != 0).sum(1, True)), torch.randint(1, 50, (3, 10))


def counts_every_id(model: Any, inputs: Any) -> Call:
    return lambda ids: model(ids) * (ids != 0).sum(1, True) / 10


def span_scores() -> Built:
    mask = torch.ones(3, 10, dtype=torch.bool)
    return (lambda x, mask: (x * 2).masked_fill(~mask, -1e9)), (torch.randn(3, 10), mask)


def reads_lengths() -> Built:
    def last(tokens: Tensor, lengths: Tensor) -> Tensor:
        return torch.stack([row[n - 1] for row, n in zip(tokens, lengths.tolist())])

    return last, (torch.randn(3, 10, 6), torch.full((3,), 10))


def causal() -> Built:
    def attend(q: Tensor, mask: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(q, q, q, attn_mask=mask)

    return attend, (torch.randn(8, 2, 8, 4), torch.ones(8, 8, dtype=torch.bool).tril())


def assumes_causal(model: Any, inputs: Any) -> Call:
    return lambda q, mask: F.scaled_dot_product_attention(q, q, q, is_causal=True)


def encoder() -> Built:
    layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
    mask = torch.zeros(3, 10, dtype=torch.bool)
    return nn.TransformerEncoder(layer, 2), {
        "src": torch.randn(3, 10, 16),
        "src_key_padding_mask": mask,
    }


def without_fast_path(model: Any, inputs: Any) -> Call:
    """The fast path writes zeros at padded positions, and this one does not."""
    torch.backends.mha.set_fastpath_enabled(False)
    return model


def packed() -> Built:
    rnn = nn.GRU(6, 6, batch_first=True)

    def encode(tokens: Tensor, lengths: Tensor) -> Tensor:
        return rnn(nn.utils.rnn.pack_padded_sequence(tokens, lengths, batch_first=True))[1]

    return encode, (torch.randn(4, 10, 6), torch.tensor([10, 10, 7, 2]))


# Trivial weights, and running statistics


def norm() -> Built:
    return nn.LayerNorm(64), torch.randn(8, 64)


def skips_the_scale(model: Any, inputs: Any) -> Call:
    return lambda x: F.layer_norm(x, (64,), bias=model.bias)


def conv_norm() -> Built:
    return nn.Sequential(nn.Conv1d(4, 6, 3), nn.BatchNorm1d(6)), torch.randn(5, 4, 12) + 1


def folds(model: Any, inputs: Any) -> Call:
    return nn.utils.fuse_conv_bn_eval(*model)


def folds_badly(model: Any, inputs: Any) -> Call:
    conv, norm = copy.deepcopy(model)
    norm.running_mean.zero_()
    return nn.utils.fuse_conv_bn_eval(conv, norm)


def recomputes(model: Any, inputs: Any) -> Call:
    return lambda x: checkpoint(model, x, use_reentrant=False)


class _Adapter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.base, self.down = nn.Linear(16, 16), nn.Linear(16, 2)
        self.up = nn.Parameter(torch.zeros(2, 16))

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + self.down(x) @ self.up


def adapter() -> Built:
    return _Adapter(), torch.randn(4, 16)


def skips_the_branch(model: Any, inputs: Any) -> Call:
    return model.base


# Inputs that are aliased or overwritten, samples, and larger values


def updates() -> Built:
    return (lambda x: x.add_(1).clone()), torch.randn(6)


def returns_the_input(model: Any, inputs: Any) -> Call:
    return lambda x: x.add_(1)


def overwrites(model: Any, inputs: Any) -> Call:
    return lambda x: (model(x), x.zero_())[0]


def spoils_a_row(model: Any, inputs: Any) -> Call:
    return lambda x: model(x) + (torch.arange(8) == 3)[:, None]


def sampled() -> Built:
    samples = [torch.randn(2, length, 4) for length in (3, 5, 9)]
    return (lambda x: x.sum(1)), samples[0], {"samples": samples}


def drops_long_rows(model: Any, inputs: Any) -> Call:
    return lambda x: x[:, :8].sum(1)


def softmax() -> Built:
    return nn.Softmax(-1), torch.randn(8, 16)


def naive_softmax(model: Any, inputs: Any) -> Call:
    return lambda x: x.exp() / x.exp().sum(-1, keepdim=True)


def entropy() -> Built:
    return (lambda p: p * p.log()), torch.rand(8, 16) * 0.9 + 0.05


def clamps_to_one(model: Any, inputs: Any) -> Call:
    return lambda p: p * p.clamp(max=1).log()
