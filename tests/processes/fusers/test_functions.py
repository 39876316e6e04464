"""Plain functions, which are timed in place of the model."""

import pytest

NORMS = """
import torch

IDENTITY = torch.nn.Linear(8, 8, bias=False).requires_grad_(False)
torch.nn.init.eye_(IDENTITY.weight)


def by_hand(x, weight):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * weight


def divided(x, weight, eps=1e-6):
    return IDENTITY(x) / (x.square().mean(-1, keepdim=True) + eps).sqrt() * weight


def detached(x, weight):
    return by_hand(x, weight.detach())


def unary(x):
    return x


def case():
    return by_hand, (torch.randn(4, 8), torch.randn(8))
"""


def run_norms(project, fusers, **settings):
    project.write("norms.py", NORMS)
    benchmarks = [{"model": "norms.py:case", **settings}]
    return project.run({"fusers": fusers, "benchmarks": benchmarks}).records


def test_a_variant_compiles_its_function_and_checks_it_against_the_model(project):
    fusers = [
        {"name": "traced", "function": "norms.py:divided", "use": "jit"},
        {"name": "loose", "function": "norms.py:divided", "options": {"eps": 0.5}},
        "fn:norms.py:unary",
    ]
    traced, loose, unary = run_norms(project, fusers, dtypes="float64")
    assert (traced["status"], traced["evidence"]["executor"]) == ("ok", "profiling")
    assert (loose["status"], loose["fuser_kind"]) == ("wrong", "function")
    assert "it is called as function(Tensor, Tensor)" in unary["reason"]


@pytest.mark.slow
def test_a_functions_gradients_are_checked(project):
    compiled = {"name": "compiled", "function": "norms.py:divided", "use": "aot_eager"}
    records = run_norms(project, ["eager", compiled, "fn:norms.py:detached"], modes="backward")
    assert [record["status"] for record in records] == ["ok", "ok", "wrong"]
    assert records[1]["evidence"]["graphs"] == 1
