"""A fuser's call does no work that the same call in a plain script would not do."""

MODEL = """
import torch

def net():
    def forward(x):
        return torch.relu(x * 2 + 1).sin()

    return forward, torch.randn(8)
"""
BACKEND = """
import torch
from benchcell_child.compilers.dynamo_internals import keeps_shapes_static

original = torch.compile

def compile(*args, **keywords):
    assert "dynamic" not in keywords and keeps_shapes_static()
    return original(*args, **keywords)

torch.compile = compile
"""


def test_torchscript_keeps_no_profiling_nodes(project):
    project.write("net.py", MODEL)
    result = project.run({"fusers": "jit", "benchmarks": {"model": "net.py:net"}}, "--dump-code")
    (graph,) = result.out.glob("code/*/graph.txt")
    assert result.records[0]["status"] == "ok"
    assert "aten::sin" in graph.read_text() and "prim::profile" not in graph.read_text()


def test_shapes_are_static_without_a_setting_for_each_call(project):
    project.write("net.py", BACKEND + MODEL)
    (record,) = project.run({"fusers": "aot_eager", "benchmarks": {"model": "net.py:net"}}).records
    assert record["status"] == "ok", record["reason"]
