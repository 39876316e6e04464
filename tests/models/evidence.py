"""Models and functions whose evidence, memory figure or error is easy to get wrong."""

import os
import sys
import tempfile

import numpy
import torch

MAPPED_BYTES = 32 << 20


def _branches(x):
    x = x.sin()
    if x.max() > 1e4:  # break: branch
        x = x / 10
    return x.cos()


def _prints_in_a_loop(x):
    for _ in range(2):
        x = x + 1
        print(end="")  # break: loop
    return x


def breaks():
    @torch.compiler.disable
    def uncompiled(x):
        return x + 1

    def call(x):
        x = _branches(x + 1) + _branches(x * 2)
        x = uncompiled(x)  # break: disable
        torch._dynamo.graph_break()  # break: explicit
        return _prints_in_a_loop(x) * 2

    return call, torch.randn(4)


def constant():
    return (lambda x: (torch.ones(4) * 2, x)), torch.randn(4)


def view():
    return (lambda x: x.t()), torch.randn(4, 4)


def mapped(kind):
    path = os.path.join(tempfile.gettempdir(), "weights")
    if kind == "torch":
        torch.save(torch.ones(MAPPED_BYTES // 4), path)
        weights = torch.load(path, mmap=True)
    else:
        numpy.ones(MAPPED_BYTES // 4, "float32").tofile(path)
        weights = numpy.memmap(path, "float32", "r")
    return (lambda x: x + float(weights.max())), torch.randn(4)


def imports_dynamo(already):
    assert ("torch._dynamo" in sys.modules) == already
    import torch._dynamo

    return torch.sum, torch.ones(4_000_000)


def loads_in_a_worker():
    loader = torch.utils.data.DataLoader(torch.ones(4, 4), batch_size=4, num_workers=1, timeout=60)
    return torch.sin, next(iter(loader))


def sine():
    return torch.sin, torch.randn(4)


def product():
    return torch.mul, (torch.randn(4), torch.randn(4))


def plain_sine(x):
    return x.sin()


def plain_product(x, y):
    return x.mul(y)
