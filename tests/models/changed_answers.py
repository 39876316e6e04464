"""Models before and after a change, which alters their answers or only seems to."""

import collections
import os
import pathlib
import time
import uuid

import numpy
import torch
from torch import nn

CHANGED = False
Pair = collections.namedtuple("Pair", ["logits", "total"])


class Net(nn.Module):
    """Two layers of one shape. `finish` makes the output."""

    def __init__(self, finish=lambda y: y, names="ab", order=1, unused=False, dropout=0.0):
        super().__init__()
        if unused:
            self.unused = nn.Parameter(torch.randn(16))
        for name in names[::order]:
            self.add_module(name, nn.Linear(16, 16))
        self.names, self.finish, self.dropout = names, finish, nn.Dropout(dropout)

    def forward(self, x):
        first, second = (getattr(self, name) for name in self.names)
        return self.finish(second(self.dropout(first(x).tanh())))


def _net(*arguments, **options):
    return Net(*arguments, **options), torch.randn(32, 16)


def _scaled(y):
    return y * (1.01 if CHANGED else 1)


def _nan(y):
    return y * (torch.nan if CHANGED else 1)


def _noise(y):
    return y + torch.from_numpy(numpy.random.default_rng().normal(size=y.shape)).float() / 10


def _accidents(y):
    padded = torch.empty(2, *y.shape)
    torch.full_like(padded, 3.0 + CHANGED)  # leaves other values in the memory that is used next
    padded = torch.empty_like(padded)
    padded[0] = y
    token = [object() for _ in range(1 + 50 * CHANGED)][-1]
    return {
        "padded": padded,
        "numpy": numpy.empty(4096),
        "file": __file__,
        "path": pathlib.Path(__file__),
        "pid": os.getpid(),
        "time": time.time_ns(),
        "second": int(time.time()),
        "uuid": str(uuid.uuid4()),
        "address": id(token),
        "repr": repr(token),
        "data": y.data_ptr(),
    }


# Changed answers


def one_percent():
    return _net(_scaled)


def all_nan():
    return _net(_nan)


def other_shape():
    return _net(lambda y: y[:, : 8 if CHANGED else 16])


def changed_beside_an_unused_parameter():
    return _net(_scaled, unused=CHANGED)


def changed_and_renamed():
    return _net(_scaled, names="xy" if CHANGED else "ab", unused=CHANGED)


def changed_mask():
    net, x = _net(lambda y: y * net.mask, unused=CHANGED)
    net.register_buffer("mask", torch.ones(32, 16).tril(int(CHANGED)))
    return net, x


def changed_frozen_parameter():
    net, x = _net(lambda y: y / net.temperature)
    net.temperature = nn.Parameter(torch.tensor(14 if CHANGED else 0.07), requires_grad=False)
    return net, x


def changed_constant():
    scale = torch.tensor(3.0 if CHANGED else 2.0)
    return _net(lambda y: y * scale)


def changed_folded_weight():
    net, x = _net(lambda y: y @ net.folded)
    net.register_buffer("folded", net.a.weight.detach() * (1 + CHANGED))
    return net, x


def other_gradient():
    return _net(lambda y: y + (y.detach() if CHANGED else y))


def nan_from_the_initialisation():
    net, x = _net()
    net.a.bias.data = _nan(net.a.bias.data)
    return net, x


def removed_output():
    return _net(lambda y: {"y": y} if CHANGED else {"y": y, "total": y.sum()})


def changed_with_dropout():
    return _net(_scaled, dropout=0.5)


def nan_with_unseeded_noise():
    return _net(lambda y: _nan(_noise(y)))


def changed_with_unseeded_noise():
    return _net(lambda y: _noise(y) + CHANGED)


def changed_with_unseeded_weights():
    torch.seed()
    return _net(_scaled)


def changed_beside_accidents():
    return _net(lambda y: _accidents(_scaled(y)))


# The same answers


def unused_parameter():
    return _net(unused=CHANGED)


def reordered():
    return _net(order=-1 if CHANGED else 1)


def renamed():
    return _net(names="xy" if CHANGED else "ab", unused=CHANGED)


def inserted_layer():
    layers = [nn.Identity()] * CHANGED + [nn.Linear(16, 16) for _ in range(3)]
    return nn.Sequential(*layers), torch.randn(4, 16)


def other_initialisation():
    net, x = _net()
    if CHANGED:
        nn.init.orthogonal_(net.a.weight)
    return net, x


def shifted_random_tensors():
    torch.manual_seed(0)
    net, x = _net(lambda y: y @ net.features + offset, unused=CHANGED)
    net.register_buffer("features", torch.randn(16, 16))
    offset = torch.randn(16)
    return net, x


def batch_norm_beside_an_unused_parameter():
    net, x = _net(unused=CHANGED)
    return nn.Sequential(net, nn.BatchNorm1d(16)), x


def renamed_in_a_step():
    net, x = _net(names="xy" if CHANGED else "ab", unused=CHANGED)
    optimizer = torch.optim.Adam(net.parameters())

    def step(x):
        optimizer.zero_grad()
        net(x).square().mean().backward()
        optimizer.step()

    return step, x


def rounding():
    return _net(
        lambda y: (y * 1.1 + 1e4) - 1e4 if CHANGED else ((y + 1e4) - 1e4) * 1.1,
        names="xy" if CHANGED else "ab",
    )


def renamed_and_reordered():
    return _net(names="xy" if CHANGED else "ab", order=-1 if CHANGED else 1)


def frozen_and_reordered():
    net, x = _net(order=-1 if CHANGED else 1)
    return net.requires_grad_(False), x


def named_tuple():
    return _net(lambda y: Pair(y, y.sum()) if CHANGED else (y, y.sum()))


def added_output():
    return _net(lambda y: {"logits": y, "hidden": y * 2} if CHANGED else y)


def same_dropout():
    return _net(dropout=0.5, unused=CHANGED)


def unseeded_weights():
    torch.seed()
    return _net()


def accidents():
    return _net(_accidents)


# Neither can be shown


def other_draws():
    net, x = _net(dropout=0.5)
    return lambda x: net(x + 0 * torch.rand(1 + CHANGED).sum()), x


def unseeded_noise():
    return _net(_noise)


def joined_layers():
    layers = nn.ModuleList([nn.Linear(16, 16)] if CHANGED else [nn.Linear(16, 8), nn.Linear(16, 8)])
    return lambda x: torch.cat([layer(x) for layer in layers], 1), torch.randn(4, 16)
