"""The gates and `latency`, with real torch. No verdict here depends on how long anything takes."""

import pytest

NETS = """
import torch

CHANGED = {changed}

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


def compare(repo, gate, *flags, **benchmarks):
    """Compares the models before and after their change. Returns each one's entry for the gate."""
    entries = [{"model": f"nets.py:{name}", **settings} for name, settings in benchmarks.items()]
    manifest = {"fusers": "eager", "threshold": "10000%", "budget": 0, "benchmarks": entries}
    repo.write("bench.json", manifest)
    base = repo.commit(NETS.format(changed=False), library="nets.py")
    repo.commit(NETS.format(changed=True), library="nets.py")
    result = repo.benchcell("compare", "--base", base, *flags)
    assert result.code == 1, result.stdout + result.stderr
    return {name.split("/")[0]: line["metrics"][gate] for name, line in result.comparisons.items()}


@pytest.mark.slow
def test_memory_and_graph_breaks_are_gated(repo):
    memory = compare(repo, "memory", more_memory={})["more_memory"]
    assert memory["head"] - memory["base"] == pytest.approx(36e6, rel=0.1)
    breaks = compare(
        repo, "graph-breaks", "--gate=+graph-breaks", one_more_break={"fusers": "dynamo:eager"}
    )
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
