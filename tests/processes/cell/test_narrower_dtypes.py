"""Variants with their own dtype or bound, checked against real eager models."""

import pytest
from project import codes

MODELS = """
import torch

def drawn(dtype=torch.float32):
    torch.rand(dtype.itemsize)  # each dtype gets other values
    return torch.nn.Linear(32, 32, dtype=dtype), torch.randn(8, 32, dtype=dtype)

def double():
    return torch.nn.Linear(32, 32).double(), torch.randn(8, 32).double()

def masked():
    def scores(x):
        return x.sin().masked_fill(x < -1, torch.finfo(x.dtype).min)
    return scores, torch.randn(16, 16)

def off(model, inputs):
    return lambda x: model(x) * 1.01

def no_gradient(model, inputs):
    def call(x):
        y = model(x)
        return y.detach() + 0 * y
    return call
"""
HALF = {"name": "half", "use": "eager", "dtype": "bfloat16"}


@pytest.fixture(scope="module")
def run(shared_project):
    shared_project.write("narrow.py", MODELS)
    bounded = [
        "eager",
        HALF,
        {**HALF, "name": "strict", "min_snr_db": 70},
        {"name": "off", "use": "narrow.py:off", "tolerance": 1e-3},
        {"name": "allowed", "use": "narrow.py:off", "tolerance": 0.02},
    ]
    backward = ["eager", HALF, {**HALF, "name": "cut", "use": "narrow.py:no_gradient"}]
    benchmarks = [
        {"model": "narrow.py:drawn", "fusers": bounded},
        {"model": "narrow.py:drawn", "fusers": backward, "modes": "backward"},
        {"model": "narrow.py:double", "fusers": ["eager", {**HALF, "dtype": "float32"}]},
        {"model": "narrow.py:masked", "fusers": ["eager", {**HALF, "dtype": "float16"}]},
    ]
    return shared_project.run({"benchmarks": benchmarks})


@pytest.mark.parametrize(
    "cell, floor, ceiling",
    [
        ("drawn/-/half", 25, 60),
        ("drawn/-/half/mode=backward", 25, 60),
        ("double/-/half", 80, 160),
        ("masked/-/half", 40, 80),
    ],
)
def test_a_narrower_dtype_is_compared_with_the_baselines(run, cell, floor, ceiling):
    record = run[cell]
    assert (record["status"], codes(record), record["baseline_fuser"]) == ("ok", set(), "eager")
    assert floor == record["accuracy"]["min_snr_db"] < record["accuracy"]["snr_db"] < ceiling
    assert record["accuracy"]["new_values"]


def test_each_variant_has_its_own_bound(run):
    statuses = [run[f"drawn/-/{name}"]["status"] for name in ("strict", "off", "allowed")]
    assert statuses == ["wrong", "wrong", "ok"]


def test_the_signal_to_noise_check_looks_at_gradients(run):
    record = run["drawn/-/cut/mode=backward"]
    assert record["status"] == "wrong" and "gradients is 0 dB" in record["reason"]
