"""Graph breaks, traces without work, and plain functions in place of a fuser."""

import pytest
from project import variant


@pytest.fixture(scope="module")
def run(shared_project):
    traces = ["jit", variant("frozen", "jit", freeze=True)]
    sines = ["evidence.py:plain_sine", "fn:evidence.py:plain_sine"]
    products = ["evidence.py:plain_product", "fn:evidence.py:plain_product"]
    benchmarks = [
        {"model": "evidence.py:breaks", "fusers": "dynamo:eager", "check": False},
        {"model": "evidence.py:constant", "fusers": traces, "check": False},
        {"model": "evidence.py:view", "fusers": traces, "check": False},
        {"model": "evidence.py:view", "name": "back", "fusers": "jit", "modes": "backward"},
        {"model": "evidence.py:sine", "fusers": sines},
        {"model": "evidence.py:product", "fusers": products},
        {"model": "evidence.py:view", "name": "other", "fusers": "fn:evidence.py:plain_sine"},
    ]
    return shared_project.run({"benchmarks": benchmarks})


def test_each_line_that_breaks_the_graph_is_counted_once(run, shared_project):
    lines = (shared_project.path / "evidence.py").read_text().splitlines()
    marked = [f"evidence.py:{n}" for n, line in enumerate(lines, 1) if "# break:" in line]
    evidence = run["breaks/-/dynamo:eager"]["evidence"]
    reasons = evidence["graph_break_reasons"]
    assert evidence["graph_breaks"] == len(marked) == 4
    assert sorted(reason.partition(": ")[0] for reason in reasons) == sorted(marked)
    assert "Data-dependent branching" in reasons[0]
    assert not any("0x" in reason for reason in reasons)
    assert f"graph break: {marked[0]}" in run.stdout


@pytest.mark.parametrize("fuser", ["jit", "frozen"])
def test_a_trace_without_work_is_a_fallback_but_a_view_is_work(run, fuser):
    record = run[f"constant/-/{fuser}"]
    assert record["status"] == "fallback"
    assert "no work left" in record["reason"]
    assert run[f"view/-/{fuser}"]["status"] == "ok"


def test_a_trace_with_gradients_is_work(run):
    assert run["back/-/jit/mode=backward"]["status"] == "ok"


@pytest.mark.parametrize("name", ["sine", "product"])
def test_a_plain_function_needs_fn_and_the_error_says_so(run, name):
    function = f"evidence.py:plain_{name}"
    record = run[f"{name}/-/{function}"]
    assert record["status"] == "error"
    assert "function(model, inputs)" in record["reason"]
    assert f"fn:{function}" in record["reason"]
    assert run[f"{name}/-/fn:{function}"]["status"] == "ok"


def test_a_function_is_checked_against_the_model_that_it_replaces(run):
    assert run["other/-/fn:evidence.py:plain_sine"]["status"] == "wrong"
