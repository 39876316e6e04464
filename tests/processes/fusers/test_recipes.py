"""What the recipes ask of their compilers."""

from types import SimpleNamespace

import pytest
import torch

from benchcell_child.compilers import dynamo_internals
from benchcell_child.contract.recipe_options import Options
from benchcell_child.recipes import dynamo, onnx, serving


def sizes_that_are_symbols(options, *inputs):
    """Calls a served model, and returns which sizes were symbols in each compiled graph."""
    graphs = []

    def backend(graph, examples):
        (x,) = (
            n.meta["example_value"]
            for n in graph.graph.nodes
            if n.op == "placeholder" and isinstance(n.meta["example_value"], torch.Tensor)
        )
        graphs.append([not isinstance(size, int) for size in x.shape])
        return graph

    torch._dynamo.reset()
    torch._dynamo.register_backend(backend, name=(name := f"watching{id(graphs)}"))
    call = serving.serve(
        lambda x: x.sin(),
        [torch.ones(4, 8)],
        options._replace(use=f"dynamo:{name}"),
        [dynamo.apply],
    )
    for x in inputs:
        call(x)
    return graphs


@pytest.mark.parametrize(
    ("options", "symbols"),
    [
        (Options(dynamic="batch", dynamic_dims={"input": [0]}), [True, False]),
        (Options(dynamic_dims={"input": [0]}), [True, True]),  # from samples of several sizes
    ],
)
def test_one_graph_serves_new_tensors_of_other_sizes(options, symbols):
    assert sizes_that_are_symbols(options, torch.ones(4, 8), torch.ones(6, 8)) == [symbols]


def test_dynamic_shapes_do_not_need_a_setting_that_older_torch_lacks(monkeypatch):
    def refuse(name, value):
        raise AttributeError(name)

    monkeypatch.setattr(dynamo_internals, "assign", refuse)
    options = Options(dynamic="batch", dynamic_dims={"input": [0]})
    assert sizes_that_are_symbols(options, torch.ones(4, 8)) == [[True, False]]


def test_the_profiler_does_not_need_a_name_that_torch_2_5_lacks(monkeypatch):
    from benchcell_child.compilers import dynamo_frames

    monkeypatch.delattr("torch._dynamo.eval_frame.set_eval_frame")
    assert dynamo_frames.hidden(lambda frame, event, arg: False)(None, "call", None) is False


def test_a_session_is_opened_on_the_cells_gpu_and_never_falls_back(monkeypatch):
    runtime, seen = pytest.importorskip("onnxruntime"), []

    def session(file, settings, providers):
        seen.extend(providers)
        return SimpleNamespace(disable_fallback=lambda: seen.append("no fallback"))

    monkeypatch.setattr(runtime, "InferenceSession", session)
    onnx.open_session("model.onnx", Options(device="cuda:1"))
    assert seen == [("CUDAExecutionProvider", {"device_id": 1, "use_tf32": 0}), "no fallback"]
