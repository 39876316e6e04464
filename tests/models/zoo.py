"""Model factories for the tests: ordinary ones, and ones with a single unusual habit."""

import collections
import dataclasses
import itertools
import os
import time
import unittest

import torch
from timed_turn import in_a_timed_turn
from torch import nn


def small(n=8):
    return nn.Sequential(nn.Linear(n, n), nn.ReLU(), nn.Linear(n, n)), torch.randn(4, n)


def chain(n=64):
    return (lambda x: torch.relu(x * 2 + 1) * x), torch.randn(n)


def nothing_to_fuse():
    return (lambda x: x @ x), torch.randn(8, 8)


def graph_break():
    def forward(x):
        y = x + 1
        print("between the graphs")
        return y * 2

    return forward, torch.randn(8)


class Changing(nn.Module):
    label = "a"

    def forward(self, x):
        self.label += "a"
        return x * 2 if self.label.startswith("a") else x


def changing_string():
    return Changing(), torch.randn(8)


def compiles_in_a_turn(every):
    """Recompiles in its first timed call, or in the first of every turn."""
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 500
    state, seen = {"label": "a"}, []

    @torch.compiler.disable
    def advance():
        if (turn := in_a_timed_turn()) and turn not in seen and (every or not seen):
            seen.append(turn)
            state["label"] += "a"

    def forward(x):
        advance()
        return x * 2 if state["label"].startswith("a") else x

    return forward, torch.randn(8)


def compiles_itself():
    return torch.compile(lambda x: x * 2 + 1, backend="eager"), torch.randn(8)


def resets_flags():
    model, inputs = chain()
    return (lambda x: (torch._C._jit_set_profiling_executor(True), model(x))[1]), inputs


def declines():
    raise unittest.SkipTest("needs a data set")


def raises():
    raise ValueError("no such layer")


def on_another_device():
    return nn.Linear(2, 2, device="meta"), torch.randn(2, device="meta")


def ignores_dtype(dtype):
    return small()


def takes_dtype(device, dtype=torch.float64):
    return torch.sin, torch.ones(4, device=device, dtype=dtype)


def declares_work():
    return torch.sin, torch.ones(1000), {"bytes": 8000, "flops": 1000}


@dataclasses.dataclass
class Prediction:
    logits: torch.Tensor
    labels: torch.Tensor
    extras: dict
    loss: torch.Tensor


Pair = collections.namedtuple("Pair", "left right")


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(10, 4)

    def forward(self, ids, parts, scale):
        logits = self.embed(ids) * scale + parts["pair"].left - parts["pair"].right
        extras = {"halves": [logits[0], (logits[1], None)], "count": 2}
        return Prediction(logits, logits.argmax(-1), extras, logits.square().mean())


def nested():
    parts = {"pair": Pair(torch.randn(4), torch.randn(4))}
    return Nested(), {"ids": torch.tensor([[1, 2], [3, 4]]), "parts": parts, "scale": 2.0}


def in_a_closure():
    layer, offset = nn.Linear(4, 4), torch.randn(4)
    return (lambda x: layer(x) + offset), torch.randn(2, 4)


class Pipeline:
    def __init__(self):
        self.drop = nn.Dropout()

    def infer(self, x):
        assert not self.drop.training
        return self.drop(x)


def in_a_plain_object():
    return Pipeline().infer, torch.ones(4)


def only_traces():
    def forward(x):
        assert torch.jit.is_tracing(), "no eager"
        return x + 1

    return forward, torch.ones(4)


def dropout():
    return (lambda x: nn.functional.dropout(x, 0.5, training=True)), torch.randn(64, 64)


def rand_like():
    return (lambda x: x + torch.rand_like(x)), torch.randn(64, 64)


def unseeded_weights():
    layer = nn.Linear(4, 4)
    nn.init.constant_(layer.weight, int.from_bytes(os.urandom(3), "big") / 2**24)
    return layer, torch.randn(2, 4)


def counts_calls():
    calls = itertools.count()
    return (lambda x: x + next(calls)), torch.randn(4)


def cancels():
    """Eager loses most digits here, so a more exact fuser is far from eager."""
    return (lambda x: (x + 1e5) - 1e5), torch.rand(2000)


def float32_only():
    model, x = cancels()

    def forward(x):
        assert x.dtype == torch.float32, "float32 only"
        return model(x)

    return forward, x


def spin_for(seconds):
    """Uses this much CPU time, however long other processes make that take."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def spins(seconds):
    return (lambda x: spin_for(seconds) or x), torch.ones(1)


def slow_start(calls):
    """Its first calls are thousands of times slower than the rest. It fails if one is timed."""
    count = itertools.count()

    def forward(x):
        if next(count) < calls:
            assert not in_a_timed_turn(), "a slow call was timed"
            time.sleep(0.01)
        return x

    return forward, torch.ones(1)


def mutates():
    """Writes to its input, and fails if the input is not restored before the next call."""

    def forward(x):
        assert x[0] == 1, "the input was not restored"
        return x.mul_(0.5)

    return forward, torch.ones(8)


def pure():
    """Fails if its input is restored, which a model that never writes to it does not need."""
    x = torch.ones(8)
    version = x._version

    def forward(x):
        assert x._version == version, "the input was copied into"
        return x * 0.5

    return forward, x


def denormal():
    layer = nn.Linear(16, 16)
    nn.init.constant_(layer.weight, 1e-40)
    return layer, torch.randn(4, 16)


def returns_nothing():
    def forward(x):
        x.sin()

    return forward, torch.ones(8)


def holds(mb):
    """Keeps this many megabytes in memory."""
    weight = torch.ones(mb * 250_000)
    return (lambda x: x + weight[0]), torch.ones(4)


def pollutes():
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(2)
    torch.backends.mkldnn.enabled = False
    os.environ["POLLUTED"] = "1"
    return chain()


def wants_defaults():
    assert torch.get_default_dtype() == torch.float32
    assert torch.get_num_threads() == 1
    assert torch.backends.mkldnn.enabled
    assert "POLLUTED" not in os.environ
    return chain()
