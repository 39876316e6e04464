"""The kernels that `make gpu-check` times. Run as a script, it prints do_bench's time for each."""

from __future__ import annotations

import json
import sys
from typing import Any

import torch


def kernel(name: str, device: torch.device) -> tuple[Any, ...]:
    """Builds a call of one kernel, which takes a few hundred microseconds on a recent GPU."""

    def values(*size: int) -> torch.Tensor:
        return torch.randn(size, device=device)

    if name == "add":
        return torch.add, (values(1 << 25), values(1 << 25))
    if name == "softmax":
        return lambda x: x.softmax(-1), values(16384, 4096)
    return torch.mm, (values(2048, 2048), values(2048, 2048))


def do_bench_seconds(name: str) -> float:
    from triton.testing import do_bench

    function, inputs = kernel(name, torch.device("cuda"))
    arguments = inputs if isinstance(inputs, tuple) else (inputs,)
    return do_bench(lambda: function(*arguments), warmup=200, rep=300, return_mode="median") / 1e3


if __name__ == "__main__":
    print(json.dumps({name: do_bench_seconds(name) for name in sys.argv[1:]}))
