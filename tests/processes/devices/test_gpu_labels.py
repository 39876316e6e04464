"""A cell on the simulated GPU gets a true label, and no figure that cannot be known."""

import os
import types

import pytest
import torch
from gpu_fixtures import sim

from benchcell.processes.machine import gpus, locks
from benchcell_child.compilers import dynamo_internals
from benchcell_child.compilers.names import lookup
from benchcell_child.contract.outcomes import Status
from benchcell_child.contract.recipe_options import Options
from benchcell_child.contract.workload import Fuser, Workload
from benchcell_child.failures import UnsupportedHere, failure_message
from benchcell_child.fusers import onnx, open_adapter, quantization
from benchcell_child.recipes import onnx as recipe
from benchcell_child.recipes.serving import Applied
from benchcell_child.roles import timed

MIB, ON_GPU = sim.MIB, Workload("mlp", device="cuda")


@pytest.fixture
def runtime(monkeypatch):
    module = pytest.importorskip("onnxruntime")
    monkeypatch.setattr(module, "InferenceSession", sim.OnnxSession)
    monkeypatch.setattr(module, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    return module


@pytest.mark.parametrize("precision", ["ieee", "tf32"])
def test_onnx_runtime_uses_tf32_only_if_torchs_products_do(runtime, monkeypatch, precision):
    flags = types.SimpleNamespace(fp32_precision=precision)
    monkeypatch.setattr(torch.backends.cuda, "matmul", flags)
    session = recipe.open_session("model.onnx", Options(device="cuda"))
    assert session.uses_tf32 == (precision == "tf32")


@pytest.mark.parametrize(
    ("operators", "blamed"),
    [
        (["Shape", "MatMul"], None),
        (["MatMulInteger", "Relu"], "MatMulInteger ran on the CPU"),
        (["Shape"], "every operator ran on the CPU"),
    ],
)
def test_work_that_onnx_runtime_leaves_to_the_cpu_is_a_fallback(runtime, operators, blamed):
    adapter = open_adapter(Fuser("onnxruntime", "onnxruntime"), ON_GPU)
    nodes = list(map(onnx._Node.of, sim.OnnxSession.profile(*operators)))
    vars(adapter).update(_session=None, _evidence=lambda _: {}, _nodes_that_run=lambda: nodes)
    vars(adapter).update(has_exported=True, specialised=False, fixed_dims={})
    proof = adapter.proof(None)
    assert proof.fallback.startswith(blamed) if blamed else proof.fallback is None
    assert proof.evidence["allow_tf32"] == {"matmul": False, "cudnn": False}


def test_an_onnx_runtime_without_dlpack_is_skipped(runtime, monkeypatch):
    adapter = open_adapter(Fuser("onnxruntime", "onnxruntime"), ON_GPU)
    session = types.SimpleNamespace(get_inputs=list, get_outputs=list)
    adapter.export = lambda *_: Applied(None, session, graph=types.SimpleNamespace(args=()))
    monkeypatch.setattr(runtime, "OrtValue", object)
    with pytest.raises(UnsupportedHere, match=r"onnxruntime 1\.26"):
        adapter.apply(None, [], adapter.options)


def test_a_full_arena_is_out_of_memory():
    assert failure_message(sim.OnnxSession.Fail(sim.OnnxSession.ARENA_FULL)).status is Status.OOM
    assert failure_message(sim.OnnxSession.Fail("bad node")).status is Status.ERROR


@pytest.mark.parametrize(("use", "expected"), [("eager", 2 * MIB), ("onnxruntime", None)])
def test_memory_leaves_out_scratch_space_and_is_null_if_hidden(runtime, gpu, device, use, expected):
    device.reserve_scratch(with_backward=True)
    gpu.allocate(2 * MIB)
    gpu.workspace.free()  # as recording a CUDA graph does
    device.reset_peak_memory()
    gpu.multiply()
    cell = types.SimpleNamespace(
        adapter=open_adapter(Fuser(use, use), ON_GPU),
        workload=ON_GPU,
        device=device,
        inputs=types.SimpleNamespace(bytes_of_copies=lambda _: 0),
    )
    assert timed._peak_memory(cell) == expected


@pytest.mark.parametrize(("graphs", "partitions"), [(1, 0), (2, 0), (1, 3)])
def test_a_partly_graphed_model_is_a_fallback(gpu, monkeypatch, graphs, partitions):
    adapter = open_adapter(Fuser("graphed", "inductor", {}, "reduce-overhead"), ON_GPU)
    adapter.apply(torch.nn.Linear(2, 2), [torch.ones(2)], adapter.options)
    counters = {"stats": {"unique_graphs": 10**6}, "inductor": {"cudagraph_partitions": partitions}}
    monkeypatch.setattr(dynamo_internals, "counter", lambda name: counters.get(name, {}))
    compiled, recorded = (
        lookup("torch._inductor.output_code:CompiledFxGraph"),
        gpu.CUDAGraph(gpu.launch),
    )
    monkeypatch.setattr(compiled, "__call__", lambda number, _: number or recorded.replay())
    step = types.SimpleNamespace(call=lambda: [compiled.__call__(n, []) for n in range(graphs)])
    assert bool(adapter.proof(step).fallback) == ((graphs, partitions) != (1, 0))


def test_the_backend_that_copies_weights_says_so(gpu):
    adapter = open_adapter(Fuser("cudagraphs", "cudagraphs"), ON_GPU)
    adapter.apply(torch.nn.Linear(2, 2), [torch.ones(2)], adapter.options)
    assert adapter.proof(types.SimpleNamespace(call=list)).evidence["copied_weight_bytes"] == 24


def test_the_int8_probe_has_the_layout_of_the_real_call(monkeypatch):
    seen = []
    monkeypatch.setattr(torch, "_int_mm", lambda _, weights: seen.append(weights.is_contiguous()))
    for is_eager in (True, False):
        quantization._require_int8_matmul(32, torch.ones(32, 64), is_eager)
    assert seen == [True, False]


def test_a_graphics_program_counts_as_another_user(gpu, device):
    gpu.drawing = [os.getpid(), 1]
    assert device.report().processes == 2


def test_runs_that_share_only_the_device_file_wait_for_each_other(tmp_path, monkeypatch):
    (tmp_path / "0000:01:00.0").mkdir()
    about = f"Model: \t\t A GPU\nGPU UUID: \t GPU-{sim.UUID}\nDevice Minor: \t 3\n"
    (tmp_path / "0000:01:00.0/information").write_text(about)
    (tmp_path / "nvidia3").touch()
    monkeypatch.setattr(gpus, "_DRIVER_FOLDER", tmp_path)
    monkeypatch.setattr(gpus, "_DEVICE_FILE", f"{tmp_path}/nvidia")
    file = gpus.device_file(f"cuda-GPU-{sim.UUID}")
    with locks.take_with_file(f"one-{os.getpid()}", file):  # each container has names of its own
        assert locks.take_with_file(f"other-{os.getpid()}", file) is None
    with locks.take_with_file(f"other-{os.getpid()}", file):
        assert gpus.device_file("cuda-0") is None
