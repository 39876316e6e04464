"""Twenty benchmarks for pytest-benchmark, from a microsecond to a millisecond a call."""

import copy

import pytest
import torch


@pytest.fixture(params=[4, 64])
def batch(request):
    return {f"key{i}": torch.randn(8, 8) for i in range(request.param)}


def test_copy(benchmark, batch):
    assert benchmark(copy.copy, batch).keys() == batch.keys()


def test_index(benchmark, batch):
    benchmark(lambda: {key: value[0] for key, value in batch.items()})


def test_stack(benchmark, batch):
    benchmark(torch.stack, list(batch.values()))


def test_zero(benchmark, batch):
    benchmark(torch._foreach_zero_, list(batch.values()))


def test_consume(benchmark, batch):
    def drain(items):
        while items:
            items.popitem()[1].sum()

    benchmark.pedantic(drain, setup=lambda: ((dict(batch),), {}), rounds=1000, warmup_rounds=10)


@pytest.mark.parametrize("width", [16, 64, 256])
@pytest.mark.parametrize("trains", [False, True])
def test_mlp(benchmark, width, trains):
    layers = [torch.nn.Linear(width, width), torch.nn.GELU(), torch.nn.Linear(width, 1)]
    model, x = torch.nn.Sequential(*layers), torch.randn(16, width)
    with torch.set_grad_enabled(trains):
        benchmark((lambda: model(x).sum().backward()) if trains else (lambda: model(x)))


@pytest.mark.parametrize("size", [16, 64])
@pytest.mark.parametrize("name", ["avg_pool2d", "max_pool2d"])
def test_pool(benchmark, name, size):
    benchmark(getattr(torch.nn.functional, name), torch.randn(1, 3, size, size), kernel_size=2)
