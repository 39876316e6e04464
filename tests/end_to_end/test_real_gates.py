"""The gates and `latency`, with real torch. No verdict here depends on how long anything takes."""

import pytest

NETS = """
import torch

CHANGED = {changed}

class Attention(torch.nn.Module):
    def __init__(self, causal=True, scale=1.0, name="qkv"):
        super().__init__()
        self.name, self.scale = name, scale
        self.add_module(name, torch.nn.Linear(8, 24))
        self.register_buffer("mask", torch.ones(6, 6).tril() if causal else torch.ones(6, 6))

    def forward(self, x):
        q, k, v = getattr(self, self.name)(x).split(8, -1)
        return (q @ k.T).masked_fill(self.mask == 0, -torch.inf).softmax(-1) @ v * self.scale

def leaks_the_future():
    return Attention(causal=not CHANGED), torch.randn(6, 8)

def one_percent():
    return Attention(scale=1.01 if CHANGED else 1.0), torch.randn(6, 8)

def renamed():
    return Attention(name="projection" if CHANGED else "qkv"), torch.randn(6, 8)

def other_weights():
    torch.manual_seed(int(CHANGED))
    return Attention(), torch.randn(6, 8)

def other_gradient():
    layer = torch.nn.Linear(4, 4)
    return lambda x: layer(x) + (layer(x).detach() if CHANGED else layer(x)), torch.randn(4)

def rounding():
    def forward(x):
        return (x * 1.1 + 1e4) - 1e4 if CHANGED else ((x + 1e4) - 1e4) * 1.1
    return forward, torch.randn(256)

def more_memory():
    table = torch.ones(10**7 if CHANGED else 10**6)
    return lambda x: x + table[0], torch.ones(4)

def one_more_break():
    def forward(x):
        x = x + 1
        if CHANGED:
            torch._dynamo.graph_break()
        return x * 2
    return forward, torch.ones(4)
"""


def compare(repo, gate, **benchmarks):
    """Compares the models before and after their change. Returns each one's entry for the gate."""
    entries = [{"model": f"nets.py:{name}", **settings} for name, settings in benchmarks.items()]
    manifest = {"fusers": "eager", "threshold": "10000%", "budget": 0, "benchmarks": entries}
    repo.write("bench.json", manifest)
    base = repo.commit(NETS.format(changed=False), library="nets.py")
    repo.commit(NETS.format(changed=True), library="nets.py")
    result = repo.benchcell("compare", "--base", base, "--gate", gate)
    assert result.code == 1, result.stdout + result.stderr
    return {name.split("/")[0]: line["metrics"][gate] for name, line in result.comparisons.items()}


def test_a_changed_attention_mask_fails_the_gate_on_outputs(repo):
    change = compare(repo, "output", leaks_the_future={})["leaks_the_future"]
    assert change["verdict"] == "worse"
    assert change["reason"].startswith("output differs from the base's")


@pytest.mark.slow
def test_changed_answers_are_told_from_harmless_changes(repo):
    changes = compare(
        repo,
        "output",
        one_percent={"check": False},
        other_gradient={"modes": "backward"},
        renamed={"modes": "backward"},
        rounding={},
        other_weights={},
    )
    assert {name: change["verdict"] for name, change in changes.items()} == {
        "one_percent": "worse",
        "other_gradient": "worse",
        "renamed": "same",
        "rounding": "same",
        "other_weights": "inconclusive",
    }
    assert changes["other_gradient"]["reason"].startswith("gradient of")
    assert "rounding" in changes["rounding"]["reason"]


@pytest.mark.slow
def test_memory_and_graph_breaks_are_gated(repo):
    memory = compare(repo, "memory", more_memory={})["more_memory"]
    assert memory["head"] - memory["base"] == pytest.approx(36e6, rel=0.1)
    breaks = compare(repo, "graph-breaks", one_more_break={"fusers": "dynamo:eager"})
    assert [breaks["one_more_break"][key] for key in ("verdict", "base", "head")] == ["worse", 0, 1]


SLEEPY = """
import itertools, time, torch

def net():
    calls = itertools.count(1)
    def forward(x):
        if next(calls) % 25 == 0:
            time.sleep(0.005)
        return x + 1
    return forward, torch.ones(1)
"""


def test_p99_shows_a_slow_call_that_the_median_hides(repo):
    repo.write("nets.py", SLEEPY)
    repo.write("bench.json", {"fusers": "eager", "benchmarks": [{"model": "nets.py:net"}]})
    (record,) = repo.benchcell("run", "--latency", "true", "--quick").records
    latency = record["latency"]
    assert latency["calls"] == 1000
    assert latency["p50_s"] < 0.004 < latency["p99_s"] <= latency["max_s"]
