"""Benchmarks as they are written for pytest-benchmark. Nothing here knows about benchcell."""

import pytest
from models import net


@pytest.mark.parametrize("width", [64, 256], ids=["narrow", "wide"])
def test_forward(benchmark, width):
    block, x = net(batch=8, width=width)
    assert benchmark(block, x).shape == x.shape
