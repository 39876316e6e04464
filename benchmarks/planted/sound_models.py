"""Models for the `checks` section. Each is sound, though many are unusual."""

from __future__ import annotations

import collections
import dataclasses
import functools
import itertools
import os
from collections.abc import Callable
from typing import Any

import numpy
import torch
from torch import Tensor, nn

Built = tuple[Any, ...]


def mlp(width: int = 64) -> Built:
    layers = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))
    return layers, torch.randn(32, width)


def heavy_mlp() -> Built:
    """Takes a few milliseconds, which is long against hashing its input or waking a thread."""
    return nn.Sequential(*(nn.Linear(512, 512) for _ in range(8))), torch.randn(32, 512)


def wide_softmax() -> Built:
    return nn.Softmax(-1), torch.rand(4, 32768)


def tiny_values() -> Built:
    return (lambda x: x.sin() * 1e-9), torch.randn(256)


def large_output() -> Built:
    return nn.Linear(64, 1024), torch.randn(512, 64)


def normalised() -> Built:
    """The first bias has a gradient of zero on paper."""
    return nn.Sequential(nn.Linear(16, 16), nn.BatchNorm1d(16)), torch.randn(64, 16)


def unequal_gradients() -> Built:
    big, small = nn.Linear(16, 16), nn.Linear(16, 16)
    model = nn.ModuleDict({"big": big, "small": small})
    model.forward = lambda x: big(x) + 1e-5 * small(x)
    return model, torch.randn(64, 16)


def two_inputs() -> Built:
    return (lambda a, b: a.sin() + b.cos()), (torch.randn(64), torch.randn(64))


def dropout() -> Built:
    return (lambda x: nn.functional.dropout(x, 0.5, training=True)), torch.randn(64, 64)


def through_numpy() -> Built:
    layers, x = mlp()
    return (lambda x: torch.from_numpy(layers(x).detach().numpy().clip(-1, 1)) * 2), x


def through_a_float() -> Built:
    return (lambda x: x / x.abs().max().item() + x.tolist()[0]), torch.randn(64)


def takes_an_array() -> Built:
    return (lambda array: torch.from_numpy(array).exp()), numpy.random.rand(64)


def branches() -> Built:
    """Other input values take the other branch."""
    first = torch.randn(64)
    total = float(first.sum())
    return (lambda x: x.sin() if (x.sum() - total).abs() < 1e-3 else x.cos()), first


def token_ids() -> Built:
    return nn.Embedding(1000, 8), torch.randint(1000, (1, 32))


def ids_of_two_tables() -> Built:
    small, large = nn.Embedding(5, 4), nn.Embedding(5000, 4)
    ids = torch.stack([torch.randint(5, (32,)), torch.randint(5000, (32,))], 1)
    return (lambda ids: small(ids[:, 0]) + large(ids[:, 1])), ids


def bags() -> Built:
    return nn.EmbeddingBag(100, 4), (torch.randint(100, (20,)), torch.tensor([0, 3, 4, 11]))


def probabilities() -> Built:
    def entropy(p: Tensor) -> Tensor:
        assert torch.allclose(p.sum(-1), torch.ones(8)) and p.min() >= 0
        return -(p * p.log()).sum(-1)

    return entropy, torch.randn(8, 10).softmax(-1)


def positive_definite() -> Built:
    root = torch.randn(16, 16)
    return torch.linalg.cholesky, root @ root.T + torch.eye(16)


def orthogonal() -> Built:
    """benchcell does not know this structure, so the new values must come from the factory."""

    def invert(q: Tensor) -> Tensor:
        assert torch.allclose(q @ q.T, torch.eye(8), atol=1e-4)
        return q.T.clone()

    return invert, torch.linalg.qr(torch.randn(8, 8)).Q.contiguous()


def ones() -> Built:
    return torch.exp, torch.ones(16)


def only_one_input() -> Built:
    """Accepts no input but its own."""

    def call(x: Tensor) -> Tensor:
        assert x.tolist() == [0.25, -1.5, 0.75]
        return x * 2

    return call, torch.tensor([0.25, -1.5, 0.75])


def sorts() -> Built:
    """The CPU's branch predictor makes this faster on values that it has seen."""
    return (lambda x: x.sort().values), torch.randn(1024)


def unseeded() -> Built:
    values = numpy.random.default_rng().standard_normal((32, 64), dtype="float32")
    return mlp()[0], torch.from_numpy(values)


def unseeded_number() -> Built:
    offset = int.from_bytes(os.urandom(3), "big") / 1000
    return (lambda x: x + offset), torch.randn(16)


def counts_calls() -> Built:
    calls = itertools.count()
    return (lambda x: x + next(calls)), torch.randn(16)


def changes_later() -> Built:
    calls = itertools.count()
    return (lambda x: x + (next(calls) > 20)), torch.randn(16)


def caches_by_itself() -> Built:
    layers, x = heavy_mlp()
    answers: dict[bytes, Tensor] = {}

    def call(x: Tensor) -> Tensor:
        key = x.numpy().tobytes()
        if key not in answers:
            answers[key] = layers(x)
        return answers[key]

    return call, x


def diverges() -> Built:
    layers = nn.Sequential(*(nn.Linear(128, 128) for _ in range(4)))
    return (lambda x: layers(x).sum(-1)), torch.rand(32, 128) * 255


def all_nan() -> Built:
    return (lambda x: (x - 10).sqrt()), torch.rand(16)


class Picture:
    """Shows its pixels only through the array interface, as an image of Pillow does."""

    def __init__(self, pixels: numpy.ndarray) -> None:
        self._read = lambda: pixels.__array_interface__

    @property
    def __array_interface__(self) -> Any:
        return self._read()


def picture() -> Built:
    return (lambda x: [Picture(x.sigmoid().mul(255).byte().numpy())]), torch.randn(8, 8, 3)


class Slotted:
    __slots__ = ("scores",)

    def __init__(self, scores: Tensor) -> None:
        self.scores = scores


def slotted_output() -> Built:
    return (lambda x: Slotted(x.exp())), torch.randn(16)


def dict_output() -> Built:
    return (lambda x: {"scores": x.exp()}), torch.randn(16)


def opaque_output() -> Built:
    return (lambda x: lambda: x.exp()), torch.randn(16)


def class_ids() -> Built:
    """One huge column ruins int4's scales, and only the winning class is returned."""
    layer, x = nn.Linear(32, 100), torch.randn(256, 32)
    layer.weight.data[:, 0], x[:, 0] = 50.0, 0.0
    return (lambda x: layer(x).argmax(-1)), x


def threshold() -> Built:
    return (lambda logits: logits.sigmoid() * 0.9 > 0.2), torch.randn(4096)


def tied_top2() -> Built:
    return (lambda scores: scores.topk(2)), torch.randint(8, (256, 128)).float()


def no_half_kernel() -> Built:
    def call(x: Tensor) -> Tensor:
        raise RuntimeError("\"my_kernel\" not implemented for 'Half'")

    return call, torch.randn(16)


def sparse(layout: str = "csr") -> Built:
    nodes = 4096 if layout.startswith("b") else 200_000  # torch is slow to make blocks
    edges = torch.stack([torch.arange(nodes), torch.randint(nodes, (nodes,))])
    matrix = torch.sparse_coo_tensor(edges, torch.rand(nodes), (nodes, nodes)).coalesce()
    blocks = {"blocksize": (2, 2)} if layout.startswith("b") else {}
    matrix = matrix.to_sparse(layout=getattr(torch, f"sparse_{layout}"), **blocks)
    wanted = matrix.layout

    def call(matrix: Tensor) -> Tensor:
        assert matrix.layout == wanted
        return matrix * 2

    return call, matrix


def layouts() -> Built:
    """Fails if a cast has changed the strides of an input, or separated two views."""
    table = torch.randn(64, 16)
    image = torch.randn(2, 3, 4, 4).contiguous(memory_format=torch.channels_last)

    def call(column: Tensor, row: Tensor, repeated: Tensor, image: Tensor) -> Tensor:
        assert (column.stride(), repeated.stride()) == ((16,), (0, 1))
        assert column.data_ptr() == row.data_ptr()
        assert image.is_contiguous(memory_format=torch.channels_last)
        return column.sum() + row.sum() + repeated.sum() + image.sum()

    return call, (table[:, 0], table[0], torch.randn(4).expand(8, 4), image)


@torch.inference_mode()
def served() -> Built:
    layers, x = mlp()
    call = torch.inference_mode()(lambda x, residual: layers(residual.add_(x)))
    return call, (x, torch.randn_like(x))


@dataclasses.dataclass
class Cache:
    layers: list[Tensor]
    recent: collections.deque[Tensor]
    steps: int = 0


def growing_dict() -> Built:
    def step(query: Tensor, cache: dict[str, Tensor]) -> Tensor:
        assert cache["keys"].shape[0] == 16, "the cache has grown"
        keys = cache["keys"] = torch.cat([cache["keys"], query])
        return (query @ keys.T).softmax(-1) @ keys

    return step, (torch.randn(1, 64), {"keys": torch.randn(16, 64)})


def growing_object() -> Built:
    def step(x: Tensor, cache: Cache) -> Tensor:
        assert (len(cache.layers), len(cache.recent), cache.steps) == (1, 0, 0)
        cache.layers.append(x * 2)
        cache.recent.append(x * 3)
        cache.steps += 1
        return torch.stack(cache.layers).sum(0)

    return step, {"x": torch.randn(8), "cache": Cache([torch.randn(8)], collections.deque())}


def writes_to_an_array() -> Built:
    def call(x: Tensor, count: numpy.ndarray) -> Tensor:
        assert count[0] == 0
        count += 1
        return x * 2

    return call, (torch.randn(8), numpy.zeros(2))


def reshapes_its_input() -> Built:
    def call(x: Tensor) -> Tensor:
        assert x.shape == (4, 8)
        return x.t_() * 2

    return call, torch.randn(4, 8)


def starts_writing_later() -> Built:
    calls = itertools.count()
    return (lambda x: x.add_(1) - 1 if next(calls) > 10 else x + 0), torch.randn(8)


def takes_a_generator() -> Built:
    def call(x: Tensor, generator: torch.Generator) -> Tensor:
        return x + torch.rand(8, generator=generator)

    return call, (torch.randn(8), torch.Generator().manual_seed(1))


def consumes_an_iterator() -> Built:
    return (lambda x, steps: x * next(steps)), (torch.randn(8), (n for n in itertools.count()))


def resets_its_state() -> Built:
    history: list[Tensor] = []

    def call(x: Tensor) -> Tensor:
        assert not history, "reset was not called"
        history.append(x)
        return x * 2

    return call, torch.randn(8), {"reset": history.clear}


def _holds(resource: Callable[[], Any]) -> Built:
    return functools.partial(lambda x, held: x * 2, held=resource()), torch.randn(8)


def locks_a_file() -> Built:
    """Only one process can build this at a time."""
    import fcntl

    def locked_file() -> int:
        descriptor = os.open(".", os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return descriptor

    return _holds(locked_file)
