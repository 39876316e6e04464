"""A small model with one regression for each metric that `compare` can gate.

gated_metrics.py commits this file twice, and sets `REGRESSED` in the second commit.
"""

import itertools
import time

import torch

from benchcell_child.import_log import library_imports

REGRESSED = False
_TABLE_MB, _REST_MB = 40, 1  # of the model whose memory grows


class Mlp(torch.nn.Module):
    def __init__(self, plant):
        super().__init__()
        self.first, self.second = torch.nn.Linear(64, 128), torch.nn.Linear(128, 64)
        self.breaks_graph = REGRESSED and plant == "graph-breaks"
        self.scale = 1.01 if REGRESSED and plant == "output" else 1.0
        if plant == "memory":
            size_mb = (_TABLE_MB + _REST_MB) * (1.15 if REGRESSED else 1) - _REST_MB
            self.register_buffer("table", torch.ones(int(size_mb * 1e6 / 4)))

    def forward(self, x):
        hidden = torch.relu(self.first(x))
        if self.breaks_graph:
            torch._dynamo.graph_break()
        return self.second(hidden) * self.scale


def mlp(plant=None):
    model, x = Mlp(plant), torch.randn(32, 64)
    if plant != "mean":
        return model, x
    calls = itertools.count(1)

    def with_upkeep(x):
        if next(calls) % 20 == 0 and REGRESSED:
            for _ in range(20):
                model(x)
        return model(x)

    return with_upkeep, x


def compile_with_aot_eager(model, inputs):
    """A fuser that really compiles. Once regressed, it then computes for 30% of that time."""
    started = _cpu_seconds()
    compiled = torch.compile(model, backend="aot_eager")
    compiled(inputs)
    compiled_at = _cpu_seconds()
    while REGRESSED and _cpu_seconds() < compiled_at + 0.3 * (compiled_at - started):
        pass
    return compiled


def _cpu_seconds():
    """Leaves out torch's own imports, as benchcell's compile time does."""
    return time.thread_time() - library_imports.SHARED.seconds


def memory_bound(kind):
    """Makes temporaries of 6 MB or 24 MB, so that the allocator decides its time and its memory."""
    if kind == "chain":
        return (lambda x: ((x * 0.5) * (x + 1) + (x - 1)).relu()), torch.randn(1536, 1024)
    return (lambda parts: [torch.full_like(x, 2) for x in parts]), ([torch.ones(6_000_000)] * 3,)
