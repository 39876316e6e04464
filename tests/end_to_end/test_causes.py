"""--profile on real models. Each planted line takes many times as long as the rest of its call."""

import json

import pytest

CELL = "net/-/eager"
BLUR = """import torch
kernel, sigma = torch.ones(1, 1, 3, 3), torch.rand(6, 6)

def check(condition, message):
    assert condition, message

def work(x):
    {}
    return torch.nn.functional.conv2d(x.expand(1, 1, 8, 8), kernel)
"""
LAYERS = """import torch
layer, mask = torch.nn.Linear(1, 16), torch.rand(64, 512) > 0.5

def work(x):
    for _ in range(3):
        y = layer(x)
        {}
    return y
"""
WHERE = "torch.where(mask, y[0], x)"


def compare(repo, base, head, **settings):
    repo.add_benchmark(budget="8s", **settings)
    repo.commit(base)
    repo.commit(head)
    result = repo.benchcell("compare", "--base", "HEAD~1", "--profile")
    (line,) = result.comparisons.values()
    return line["causes"]


def test_a_line_that_formats_a_tensor_is_blamed_first(repo):
    line = 'check(sigma.dim() == 2, f"sigma is {sigma}")'
    cause, *_ = compare(repo, BLUR.format(""), BLUR.format(line))
    assert (cause["kind"], cause["location"]) == ("python", "src/mylib/__init__.py:8")
    assert (cause["name"], "formats a tensor" in cause["detail"]) == (line, True)


def test_three_new_calls_of_where_are_blamed_first(repo):
    cause, *_ = compare(repo, LAYERS.format(""), LAYERS.format(WHERE))
    assert (cause["name"], cause["location"]) == ("aten::where", "src/mylib/__init__.py:7")
    assert (cause["base_calls"], cause["head_calls"]) == (0, 3)
    assert cause["head_shapes"].startswith("64x512")
    low, high = cause["delta_interval"]
    assert 0 < low < cause["delta_s"] < high


@pytest.mark.slow
def test_an_operator_that_is_called_more_often_has_its_calls_on_both_sides(repo):
    head = LAYERS.format(WHERE)
    first, *_ = compare(repo, head, head.replace("range(3)", "range(24)"))
    assert (first["name"], first["base_calls"], first["head_calls"]) == ("aten::where", 3, 24)


@pytest.mark.slow
def test_a_backward_operator_is_located_at_its_forward_line(repo):
    source = "import torch\n\ndef work(x):\n    y = x.expand(100_000)\n    return y{}\n"
    causes = compare(repo, source.format("[0]"), source.format(".lgamma()[0]"), modes="backward")
    located = {cause["name"]: cause["location"] for cause in causes}
    assert located["LgammaBackward0"] == "src/mylib/__init__.py:5"


@pytest.mark.slow
def test_a_cost_that_only_some_calls_pay_is_found(repo):
    source = (
        "import itertools, time\ncount = itertools.count()\n\ndef work(x):\n"
        "    time.sleep(0.0005)\n    if next(count) % 7 == 0:\n        {}\n    return x\n"
    )
    first, *_ = compare(repo, source.format("pass"), source.format("time.sleep(0.05)"))
    assert (first["kind"], first["location"]) == ("python", "src/mylib/__init__.py:7")


@pytest.mark.slow
def test_a_bisect_gives_the_causes_of_its_culprit(repo):
    repo.add_benchmark()
    good, culprit = repo.commit(LAYERS.format("")), repo.commit(LAYERS.format(WHERE))
    result = repo.benchcell("bisect", "--good", good, "--bad", repo.commit(a="b"), "--profile")
    causes = json.loads((result.out / "bisect.json").read_text())["causes"]
    assert causes[culprit][0]["name"] == "aten::where"


BREAKS = """import torch

def work(x):
    x = x.sin()
    print(end="")
    x = x.cos()
    if x.sum() > 0:
        x = x.exp()
    return x

def net():
    return work, torch.ones(4)
"""


@pytest.mark.slow
def test_a_compiled_model_that_loses_has_its_graph_breaks_and_its_overhead(project):
    project.write("breaks.py", BREAKS)
    manifest = {"fusers": ["eager", "aot_eager"], "benchmarks": {"model": "breaks.py:net"}}
    result = project.run(manifest, "--profile")
    found = {(cause["kind"], cause["location"]) for cause in result["net/-/aot_eager"]["causes"]}
    breaks = {("graph-break", "breaks.py:5"), ("graph-break", "breaks.py:7")}
    assert found >= {("overhead", "breaks.py:3"), *breaks}
