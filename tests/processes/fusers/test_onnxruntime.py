"""The fuser `onnxruntime`, with the real library."""

import importlib.util

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("onnxruntime"), reason="no onnxruntime"),
]

MODELS = """
import os
import torch

def nested():
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    layer = torch.nn.Linear(32, 32)
    def model(x, unused, scale):
        return {"y": layer(x).relu() * scale, "name": "text"}
    return model, {"x": torch.randn(4, 32), "unused": torch.randn(3), "scale": 2}

def branching():
    return lambda x: x * 2 if x.sum() > 0 else x - 1, torch.randn(8)

def plain():
    return torch.sin, torch.randn(8)

def half():
    return lambda x: (x.float() * 2).bfloat16(), torch.randn(8).bfloat16()
"""


def test_fastest_does_not_call_a_graph_int8_if_nothing_in_it_is(project):
    project.write("exported.py", MODELS)
    flags = ["--fusers", "eager,onnxruntime-int8", "--budget", "0s", "--out", "out"]
    record = project.call("fastest", "exported.py:plain", *flags)["plain/-/onnxruntime-int8"]
    assert record["status"] == "fallback" and "no weight matrix" in record["reason"]


@pytest.fixture(scope="module")
def run(shared_project):
    shared_project.write("exported.py", MODELS)
    int8 = {"name": "int8", "use": "onnxruntime", "quantize": "int8-dynamic", "threads": 2}
    benchmarks = [
        {"model": "exported.py:nested", "fusers": ["eager", "onnxruntime", int8]},
        {"model": "exported.py:branching"},
        {"model": "exported.py:half"},
        {"model": "mlp", "modes": "train"},
    ]
    return shared_project.run({"fusers": "onnxruntime", "benchmarks": benchmarks})


def test_it_is_checked_and_proves_its_provider(run):
    record = run["nested/-/onnxruntime"]
    assert (record["status"], record["accuracy"]["new_values"]) == ("ok", True)
    assert list(record["evidence"]["providers"]) == ["CPUExecutionProvider"]
    assert record["evidence"]["intra_op_threads"] == 1


def test_it_quantises_by_itself_and_keeps_to_the_cells_threads(run):
    record = run["nested/-/int8"]
    assert (record["status"], record["evidence"]["intra_op_threads"]) == ("ok", 2)
    assert record["evidence"]["quantized"] and 20 < record["accuracy"]["snr_db"] < 70


def test_a_model_that_cannot_be_exported_is_a_row_with_the_reason(run):
    record = run["branching/-/onnxruntime"]
    assert record["status"] == "error"
    assert "cannot be exported to ONNX" in record["reason"] and "data-depend" in record["reason"]


def test_it_passes_tensors_that_numpy_cannot_hold(run):
    assert run["half/-/onnxruntime"]["status"] == "ok"


def test_it_does_not_train(run):
    assert run["mlp/-/onnxruntime/mode=train"]["status"] == "skipped"
